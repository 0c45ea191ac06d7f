// Finds LSTM and GRU cells in loop bodies, however their gates' products are split or joined.
#pragma once

#include "ir/dialect/Ops.h"

namespace lathe::ncnn {

/// The kinds of the custom ops that stand for ncnn's layers. One takes rows [steps, inputs] and
/// each state [1, units], and gives rows [steps, units] and each last state. Its options are the
/// layer's three weights, and then whether it goes backwards.
constexpr StringRef kLstm = "LSTM", kGru = "GRU";

/// Replaces each cell in the loop's body by such an op of one step.
void raiseCells(WhileOp loop);

/// `x` before any reshapes.
Val unshaped(Val x);

} // namespace lathe::ncnn
