#include "ir/Fold.h"

#include "ir/MeshOps.h"
#include "ir/ops/Kernels.h"

namespace lathe {
namespace {

/// A folded tensor may be a quarter larger than what it is made from, or this large.
constexpr int64_t kBudget = 64 << 10;
/// Results of up to this many elements are computed at once, and larger ones are recipes.
constexpr int64_t kEagerElements = 16 << 10;
/// Nothing larger is computed on the way to a folded result, unless it is stored that large.
constexpr int64_t kMaxIntermediate = int64_t{1} << 30;
/// How many unfolded ops `fold` looks through, so that a shrinking op after them still folds.
constexpr int64_t kLookThrough = 8;

bool isView(mlir::Operation *op) {
  return isa<ReshapeOp, TransposeOp, BroadcastOp, SliceOp, ReverseOp>(op);
}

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
  if (!result.isStatic())
    return evaluate(op, operands);
  if (isView(op)) {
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

/// Whether no input of the program and at most `opsLeft` unfolded ops lie behind `op`. Most ops
/// fail this, which makes no tensors.
bool followsConstants(mlir::Operation *op, int64_t &opsLeft) {
  return llvm::all_of(op->getOperands(), [&](mlir::Value operand) {
    mlir::Operation *source = operand.getDefiningOp();
    return source &&
           (isa<ConstantOp>(source) || (opsLeft-- > 0 && followsConstants(source, opsLeft)));
  });
}

/// Finds the tensors behind values, through a limited number of unfolded ops.
struct Search {
  std::optional<SmallVector<Tensor>> operandsOf(mlir::Operation *op) {
    SmallVector<Tensor> tensors;
    for (mlir::Value operand : op->getOperands())
      if (!tensors.emplace_back(find(operand)))
        return std::nullopt;
    return tensors;
  }

  Tensor find(Val value) {
    if (Tensor tensor = value.constant())
      return tensor;
    auto op = value.getDefiningOp<Computation>();
    if (!op || opsLeft-- <= 0 || isa<RandomOp>(op) || (isa<DequantizeOp>(op) && !dequantizes))
      return {};
    auto operands = operandsOf(op);
    if (!operands)
      return {};
    int64_t maxBytes = std::max(kMaxIntermediate, 8 * sourceBytes(*operands));
    Tensors results = evaluateLazily(op, *operands, maxBytes);
    return results.empty() ? Tensor()
                           : results[llvm::cast<mlir::OpResult>(value).getResultNumber()];
  }

  int64_t opsLeft;
  bool dequantizes;
};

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
  if (int64_t opsLeft = kLookThrough; !followsConstants(op, opsLeft))
    return {};

  Tensors results;
  try {
    auto operands = Search{kLookThrough, false}.operandsOf(op);
    if (!operands)
      return {};
    int64_t budget = unpacks(op) ? kMaxRepeatedBytes : kBudget;
    results = evaluateLazily(op, *operands, std::max(budget, sourceBytes(*operands) * 5 / 4));
  } catch (const Refusal &) {
    // An index out of range, say, is an error only if the op ever runs.
  }
  if (results.empty())
    return {};
  return Vals(llvm::map_to_vector<2>(results, constant));
}

Tensor constantValue(mlir::Value value, int64_t maxOps) { return Search{maxOps, true}.find(value); }

} // namespace lathe
