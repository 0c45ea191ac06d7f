#pragma once

#include "lathe/Compare.h"
#include "verify/Subject.h"

namespace lathe {

/// Runs both on the inputs of `options`, and judges them by its bounds. The paths stay empty, and
/// the kinds of ops are the hub's.
Difference compareSubjects(Subject &a, Subject &b, const CompareOptions &options);

} // namespace lathe
