#pragma once

#include "ir/dialect/Program.h"

namespace lathe::ncnn {

/// XLA orders floats by integers that are made of their bits, which no layer reads. This has sorts
/// take floats of the same order, and refuses those that may be NaN, whose sign would count.
void sortByFloats(Function function);

} // namespace lathe::ncnn
