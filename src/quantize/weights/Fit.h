#pragma once

#include "quantize/Options.h"
#include "quantize/calibrate/Moments.h"

#include <memory>

namespace mlir {
class Operation;
} // namespace mlir

namespace lathe::quant {

/// A dense layer and what it reads, or a gather and null.
struct MatrixReader {
  mlir::Operation *op;
  const Moments *input;
};

class FittedMatrix;

/// Quantizes the one matrix that all `readers` have, for the least error in their results. At least
/// one of them is a dense layer.
std::shared_ptr<const FittedMatrix> fitMatrix(ArrayRef<MatrixReader> readers, Mode mode);

/// Gives the uses of the result of `reader` one that is computed from `matrix`.
void replaceReader(const MatrixReader &reader, const FittedMatrix &matrix);

} // namespace lathe::quant
