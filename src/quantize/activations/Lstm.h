#pragma once

#include "ir/dialect/CompositeOps.h"
#include "quantize/activations/Grid.h"

namespace lathe::quant {

/// Emits the outputs of a textbook LSTM with int8 weights and state, and int16 memory that holds
/// magnitudes up to `peakMemory`.
Val quantizedLstm(RecurrentOp op, const Grid &input, const Grid &state, double peakMemory);

} // namespace lathe::quant
