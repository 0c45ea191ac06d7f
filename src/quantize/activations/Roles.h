// What a runtime's integer kernels ask of each op.
#pragma once

#include "ir/analysis/Match.h"
#include "quantize/activations/Grid.h"

namespace lathe::quant {

enum class Role : uint8_t {
  /// It has no integer kernel.
  None,
  /// It picks elements of its first operand, and keeps that one's grid.
  Moves,
  /// It picks elements of all its activations, which take the result's grid.
  Joins,
  /// It mixes elements of its first operand, and keeps that one's grid.
  Averages,
  Clamps,
  /// Its result may have any grid.
  Computes,
  /// Its result has the grid that `fixedGrid` gives.
  Fixed,
  /// Its operands are an input, constant weights, and perhaps a constant bias.
  Weighted,
  /// A textbook LSTM whose state starts from zero, and of which only the outputs are read.
  Recurs,
};

/// A target's answers. `dtype` is that of the activations.
class KernelRules {
public:
  virtual ~KernelRules() = default;

  virtual Role roleOf(mlir::Operation *op, DType dtype) const = 0;
  virtual Grid fixedGrid(mlir::Operation *op, DType dtype) const = 0;
  /// The finest step that a kernel with a fixed grid can read.
  virtual float finestScore() const = 0;
  /// The finest step that the kernel of `op` can write from these inputs, or a layer's from its
  /// accumulator.
  virtual float finestStep(mlir::Operation *op, ArrayRef<Grid> inputs) const = 0;
  /// Whether the writer makes `clamp` the activation of `op`.
  virtual bool takesActivation(mlir::Operation *op, mlir::Operation *clamp) const = 0;
  /// If not, the clamp is dropped where rounding does its work.
  virtual bool hasKernel(mlir::Operation *clamp) const = 0;
  /// Whether a kernel is faster if the int8 grid of `use` has its zero in the middle.
  virtual bool wantsCentered(mlir::OpOperand &use) const = 0;
  /// Whether elementwise ops cost about as much in float as in integers, and layers can be dynamic.
  virtual bool hasFastFloats() const { return true; }
  /// Whether `op` is then much faster in float.
  virtual bool prefersFloat(mlir::Operation *op) const { return false; }
  virtual bool hasDynamicConvolutions() const { return false; }
};

/// The kernels for activations of one type.
struct Integers {
  Role roleOf(mlir::Operation *op) const { return rules.roleOf(op, dtype); }
  Grid fixedGrid(mlir::Operation *op) const { return rules.fixedGrid(op, dtype); }
  /// Whether floats may stand in for kernels that lose much or are slow. Sixteen bits lose little.
  bool mayMix() const { return dtype == DType::I8 && rules.hasFastFloats(); }

  const KernelRules &rules;
  DType dtype;
};

/// Whether `op` is a float32 layer over two axes at most, with constant weights and bias.
bool isLayer(mlir::Operation *op);
/// The operands that are activations.
MutableArrayRef<mlir::OpOperand> activationsOf(mlir::Operation *op, Role role);
/// The bounds, if all that `op` does is to hold a tensor between two numbers.
std::optional<std::pair<double, double>> boundsOf(mlir::Operation *op);

/// The number that `op` adds to its first operand or multiplies it by, as `function` says.
std::optional<double> numberOf(mlir::Operation *op, Binary function);

/// The operand of a layer or gather that holds its weights.
mlir::OpOperand &weightsOperand(mlir::Operation *op);
/// The tensor behind an operand that is constant and not vastly unpacked, or a null one.
Tensor weightsOf(mlir::Value operand);

} // namespace lathe::quant
