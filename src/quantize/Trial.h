#pragma once

#include "ir/Program.h"

namespace lathe::quant {

/// Some samples, and what the float program makes of them.
class Trial {
public:
  Trial(mlir::ModuleOp program, std::vector<Tensors> samples);

  /// For each output, the root of its squared error over its squared values. An output that is a
  /// concatenation has the error of its worst part, so that large parts do not hide small ones.
  std::vector<double> errorsOf(mlir::ModuleOp quantized) const;
  double worstErrorOf(mlir::ModuleOp quantized) const;

private:
  std::vector<Tensors> run(mlir::ModuleOp program) const;

  Vals outputs;
  std::vector<Tensors> samples, expected;
};

} // namespace lathe::quant
