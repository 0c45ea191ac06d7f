#pragma once

#include "run/Interpreter.h"

namespace lathe {

/// Two right programs differ in the last bits of their floats, so they round a value that lies
/// halfway between two levels differently, and a deep model spreads that to all its outputs. This
/// records how one program rounded, and makes another settle its ties in the same way.
class Roundings {
public:
  void record(mlir::Value value, const Tensor &tensor);

  /// Makes each quantize op and each `round` of `program` hand its result to `settle`.
  static void prepare(mlir::ModuleOp program);
  /// For `Interpreter::runOther`. It gives the recorded levels that are a right rounding too, if
  /// there are any.
  Tensors settle(mlir::Operation *op, ArrayRef<Tensor> operands);

  /// The first tensor that is the only one of its shape and scale, that the other program has too,
  /// and that has other levels there. An output may hide that, if it saturates.
  std::optional<std::string> firstMismatch() const;

private:
  struct Recorded {
    /// As int32.
    Tensor levels;
    DType dtype;
    std::optional<double> scale;
    std::string name;
    bool wasMet = false, wasMatched = false;

    bool isLike(const Tensor &other, DType type, std::optional<double> step) const;
  };

  std::vector<Recorded> recorded;
  /// The positions in `recorded`, by the number of elements.
  std::map<int64_t, std::vector<size_t>> bySize;
};

} // namespace lathe
