#pragma once

#include "ir/dialect/CompositeOps.h"

namespace lathe::ncnn {

/// A recurrent layer, and the order of its gates in the weights. A GRU's biases have one more row,
/// for the product that is reset.
struct CellLayer {
  Cell cell;
  StringRef type;
  SmallVector<StringRef, 4> gates;
};

inline const CellLayer kCellLayers[] = {{Cell::Rnn, "RNN", {"cell"}},
                                        {Cell::Lstm, "LSTM", {"input", "forget", "output", "cell"}},
                                        {Cell::Gru, "GRU", {"reset", "update", "cell"}}};

} // namespace lathe::ncnn
