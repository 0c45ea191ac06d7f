// Complex functions in real arithmetic.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

struct Parts {
  Val re, im;
};

Val magnitude(const Parts &z);
/// For the functions whose result is complex.
Parts complexUnary(Unary function, const Parts &z);
Parts complexBinary(Binary function, const Parts &a, const Parts &b);

} // namespace lathe
