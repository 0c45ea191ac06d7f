// Which grid each tensor of a float program should have.
#pragma once

#include "quantize/Scheme.h"
#include "quantize/activations/LeastError.h"
#include "quantize/activations/Roles.h"

namespace lathe::quant {

class Ranges {
public:
  /// The `chosen` ops of `program` will have integer kernels.
  Ranges(mlir::ModuleOp program, const Layers &chosen, const Calibration &calibration,
         const Integers &integers);

  /// `Role::None` for an op that was not chosen.
  Role roleOf(mlir::Operation *op) const { return roles.lookup(op); }
  /// The grid that is best for a float32 tensor and its readers, if it has a range.
  std::optional<Grid> wanted(Val x) const;
  /// That of a quantize or dequantize op of the source, if it has the activations' type.
  std::optional<Grid> trained(mlir::Operation *op) const;
  /// The grid for a result of a loop or a condition, and for all that flows into it.
  std::optional<Grid> carried(mlir::Operation *op, unsigned position) const;
  /// The relative squared error in what the readers of `x` compute, if it is on `grid`.
  double noiseOn(const Grid &grid, Val x) const;

private:
  struct Choice {
    Demands demands;
    std::optional<Grid> grid;
    /// The grid of a join that the tensor reaches with its values unchanged.
    std::optional<Grid> joined;
  };

  void choose(Val x);
  const Choice &choiceOf(Val x) const;
  Demands demandsOf(Val x) const;
  SmallVector<Curve, 1> curvesOf(mlir::OpOperand &use) const;
  std::optional<Grid> joinedBy(mlir::OpOperand &use) const;
  std::optional<Grid> handedBack(mlir::OpOperand &use) const;

  const Calibration &calibration;
  const KernelRules &rules;
  DType dtype;
  llvm::DenseMap<mlir::Operation *, Role> roles;
  llvm::DenseMap<mlir::Value, Choice> choices;
};

} // namespace lathe::quant
