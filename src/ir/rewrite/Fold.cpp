#include "ir/rewrite/Fold.h"

#include "ir/analysis/Work.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/dialect/MeshOps.h"
#include "ir/ops/Kernels.h"
#include "ir/rewrite/Account.h"

namespace lathe {
namespace {

/// A folded tensor may be a quarter larger than what it is made from, or this large.
constexpr int64_t kBudget = 64 << 10;
/// Results of up to this many elements are computed at once, and larger ones are recipes.
constexpr int64_t kEagerElements = 16 << 10;
/// How many unfolded ops `fold` looks through, so that a shrinking op after them still folds.
constexpr int64_t kLookThrough = 8;
/// Any fold may take this many steps, and this many more for each stored byte that it reads.
constexpr double kFreeSteps = 1 << 16, kStepsPerByte = 16;
/// The steps beyond those for one fold, and for one `constantValue`. An Account limits their sum.
constexpr double kMaxStepsOfFold = 1 << 24, kMaxStepsOfValue = 1 << 26;
constexpr int64_t kAnySize = std::numeric_limits<int64_t>::max();

int64_t sourceBytes(ArrayRef<Tensor> operands) {
  int64_t bytes = 0;
  for (auto [index, operand] : llvm::enumerate(operands))
    if (index == 0 || !operand.isSameView(operands[index - 1]))
      bytes += operand.sourceBytes();
  return bytes;
}

/// The results of `op`, or none if they would take more than `maxBytes`.
Tensors evaluateLazily(Computation op, ArrayRef<Tensor> operands, int64_t maxBytes) {
  auto specs = llvm::map_to_vector<4>(operands, [](const Tensor &t) { return Spec::of(t); });
  Specs results = op.inferResults(specs);
  Spec result = results.front();
  if (!result.isStatic() || llvm::is_contained(result.shape, 0))
    return evaluate(op, operands);
  if (op->hasTrait<GivesView>()) {
    Tensor view = evaluate(op, operands).front();
    return view.withoutRepeats().byteSize() <= maxBytes ? Tensors{view} : Tensors();
  }
  int64_t count = elementCount(result.sizes());
  if (count * byteWidth(result.dtype) > maxBytes)
    return {};
  if (results.size() > 1 || count <= kEagerElements)
    return evaluate(op, operands);
  if (op->hasTrait<Pointwise>()) {
    auto recipe = [kernel = op.getKernel(), dtype = result.dtype](ArrayRef<Tensor> parts) {
      return kernel(parts, Spec::of(dtype, parts.front().shape())).front();
    };
    return {Tensor::deferredByElement(result.dtype, result.sizes(), operands, recipe)};
  }
  auto recipe = [kernel = op.getKernel(), result](ArrayRef<Tensor> sources) {
    return kernel(sources, result).front();
  };
  return {Tensor::deferred(result.dtype, result.sizes(), operands, recipe)};
}

/// An op, and the unfolded ops and constants behind it. It tells from types alone what they cost.
class Cone {
public:
  Cone(int64_t maxOps, bool dequantizes) : opsLeft(maxOps), dequantizes(dequantizes) {}

  /// Whether all behind `op` can be computed. Most ops fail this, which makes no tensors.
  bool add(mlir::Operation *op) {
    for (Val operand : op->getOperands()) {
      mlir::Operation *source = operand.getDefiningOp();
      if (llvm::isa_and_present<ConstantOp>(source))
        constants.push_back(operand);
      else if (!source || opsLeft-- <= 0 || !add(source) || !operand.isStatic())
        return false;
    }
    ops.push_back(op);
    return isa<Computation>(op) && !isa<RandomOp>(op) && !op->hasTrait<Composite>() &&
           (dequantizes || !isa<DequantizeOp>(op)) &&
           (Val(op->getResult(0)).isStatic() || op->hasTrait<SizesFromData>());
  }

  int64_t storedBytes() const {
    return sourceBytes(llvm::map_to_vector<4>(constants, [](Val x) { return x.constant(); }));
  }

  /// The steps beyond the free ones, with `further` ones that the caller will take.
  double excessSteps(double further = 0) const {
    double steps = further - kFreeSteps;
    // A constant may be a recipe, of which a part takes as long as the whole.
    for (Val x : constants)
      steps += elementsIn(x.shape());
    for (mlir::Operation *op : ops) {
      auto specs = llvm::map_to_vector<4>(op->getOperands(),
                                          [](Val x) { return Spec::of(x.dtype(), x.shape()); });
      steps += stepsToEvaluate(op, specs, Spec::of(op->getResult(0).getType()));
    }
    return steps > 0 ? steps - kStepsPerByte * static_cast<double>(storedBytes()) : steps;
  }

private:
  int64_t opsLeft;
  bool dequantizes;
  SmallVector<mlir::Operation *> ops;
  SmallVector<Val, 4> constants;
};

Tensor tensorOf(Val value);

/// For an op of a Cone.
SmallVector<Tensor> operandsOf(mlir::Operation *op) {
  return llvm::map_to_vector(op->getOperands(), tensorOf);
}

Tensor tensorOf(Val value) {
  auto op = value.getDefiningOp<Computation>();
  if (!op)
    return value.constant();
  unsigned number = llvm::cast<mlir::OpResult>(value).getResultNumber();
  return evaluateLazily(op, operandsOf(op), kAnySize)[number];
}

/// The result where its type alone decides it.
Val foldByType(Val result) {
  if (result.isStatic() && llvm::is_contained(result.shape(), 0))
    return constant(Tensor::empty(result.dtype(), result.shape()));
  if (std::optional<Ints> values = result.ints())
    return constant(Tensor::of<int64_t>(*values, result.shape()).cast(result.dtype()));
  return {};
}

/// Whether the point of `op` is to unpack something small, or it follows such an op.
bool unpacks(mlir::Operation *op) {
  auto isFolded = [](mlir::Value operand) { return operand.getDefiningOp<ConstantOp>(); };
  if (isa<CastOp>(op) && isFloat(Val(op->getOperand(0)).dtype()))
    return true;
  return isa<TileOp>(op) || !llvm::all_of(op->getOperands(), isFolded);
}

} // namespace

Replacement fold(Computation op) {
  if (isa<RandomOp>(op))
    return {};
  Val first = op->getResult(0);
  if (op->getNumResults() == 1)
    if (Val known = foldByType(first))
      return known;
  // The layout of a weight must reach the partitioner.
  if (isa<DequantizeOp>(op) || (isa<LayoutOp>(op) && isFloat(first.dtype()) && first.rank() > 0))
    return {};
  if (isa<BroadcastOp>(op) && !(first.isStatic() && isSpelledOut(first.dtype(), first.shape())))
    return {};
  Cone cone(kLookThrough, false);
  if (!cone.add(op))
    return {};

  auto maxBytes = [budget = unpacks(op) ? kMaxRepeatedBytes : kBudget](int64_t stored) {
    return std::max(budget, stored * 5 / 4);
  };
  double excess = cone.excessSteps();
  if (excess > 0) {
    int64_t bytes = first.isStatic() ? elementCount(first.shape()) * byteWidth(first.dtype()) : 0;
    if (excess > kMaxStepsOfFold || bytes > maxBytes(cone.storedBytes()) ||
        !Account::of(op->getContext()).foldingSteps.pay(excess))
      return {};
  }
  Tensors results;
  try {
    SmallVector<Tensor> operands = operandsOf(op);
    results = evaluateLazily(op, operands, maxBytes(sourceBytes(operands)));
    // Each reader of a recipe would take those steps again.
    if (excess > 0)
      for (Tensor &result : results)
        result = result.resident();
  } catch (const Refusal &) {
    return {}; // An index out of range, say, is an error only if the op ever runs.
  }
  if (results.empty())
    return {};
  return Vals(llvm::map_to_vector<2>(results, constant));
}

Tensor constantValue(mlir::Value value, int64_t maxOps) {
  Val x = value;
  mlir::Operation *op = x.getDefiningOp();
  if (!op)
    return {};
  if (isa<ConstantOp>(op))
    return x.constant();
  Cone cone(maxOps - 1, true);
  if (!cone.add(op))
    return {};
  // A large result is a recipe, which a caller that only asks whether it is known never runs.
  double size = elementsIn(x.shape()), excess = cone.excessSteps(size);
  if (excess > kMaxStepsOfValue || (excess > 0 && size <= kEagerElements &&
                                    !Account::of(op->getContext()).foldingSteps.pay(excess)))
    return {};
  return tensorOf(x);
}

} // namespace lathe
