#pragma once

#include "ir/dialect/Program.h"

namespace lathe::ncnn {

/// XLA orders floats by integers that are made of their bits, which no layer reads. Where there is
/// no NaN, whose sign would count, this has sorts take floats of the same order.
void sortByFloats(Function function);

} // namespace lathe::ncnn
