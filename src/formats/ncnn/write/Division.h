// ncnn is compiled to divide by multiplying with a reciprocal, which x86 only estimates. So 10 / 10
// may be 0.99999994, and a division by zero or by infinity may be NaN.
#pragma once

#include "formats/ncnn/write/Term.h"

namespace lathe::ncnn {

/// The quotient, or nothing if BinaryOp's own is good enough.
std::optional<Term> divide(BinaryOp op, const Terms &terms);

} // namespace lathe::ncnn
