#pragma once

#include "ir/build/Val.h"
#include "run/Interpreter.h"

namespace lathe::quant {

/// How many times larger than their types say the tensors of a call are, where sizes are unknown.
double stretchOf(Function function, ArrayRef<Tensor> inputs);
double bytesOf(Val x, double stretch);

/// Cuts the body of `function` into runs of ops, for `samples` that all finish one before any
/// starts the next. Memory then holds the weights of one stage, and what each sample carries over a
/// cut. Early layers tend to have large results and late ones large weights, so both can be small.
std::vector<Interpreter::Ops> findStages(Function function, int64_t samples, double stretch,
                                         bool isRough);

} // namespace lathe::quant
