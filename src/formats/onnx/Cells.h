#pragma once

#include "ir/dialect/CompositeOps.h"

namespace lathe::onnx {

/// A recurrent op, and the order of its gates in the weights.
struct CellOp {
  Cell cell;
  StringRef name;
  SmallVector<StringRef, 4> gates;
};

inline const CellOp kCellOps[] = {{Cell::Rnn, "RNN", {"cell"}},
                                  {Cell::Lstm, "LSTM", {"input", "output", "forget", "cell"}},
                                  {Cell::Gru, "GRU", {"update", "reset", "cell"}}};

} // namespace lathe::onnx
