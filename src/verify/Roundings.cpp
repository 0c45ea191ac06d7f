#include "verify/Roundings.h"

#include "ir/analysis/Match.h"
#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"

namespace lathe {

constexpr StringRef kSettle = "lathe.settle";

/// A layout pass may have moved the axes of `levels`. Null if no order of them with `shape` holds.
static Tensor firstArrangement(const Tensor &levels, IntsRef shape,
                               function_ref<bool(const Tensor &)> holds) {
  constexpr int64_t kMostAxes = 5;
  if (holds(levels))
    return levels.reshape(shape);
  Ints from(levels.shape()), to(shape);
  llvm::erase(from, 1), llvm::erase(to, 1);
  Ints order = range(std::ssize(from));
  while (from.size() <= kMostAxes && std::next_permutation(order.begin(), order.end()))
    if (pick(from, order) == to)
      if (Tensor moved = levels.reshape(from).transpose(order).dense(); holds(moved))
        return moved.reshape(shape);
  return {};
}

bool Roundings::Recorded::isLike(const Tensor &other, DType type,
                                 std::optional<double> step) const {
  // A format may store the reciprocal of a scale.
  return dtype == type && scale && step && std::abs(*scale - *step) <= 1e-6 * *scale &&
         levels.shape() == other.shape();
}

static bool rounds(mlir::Operation *op) {
  return llvm::isa_and_present<QuantizeOp>(op) ||
         (computes(op, Unary::Round) && Val(op->getResult(0)).dtype() == DType::F32);
}

static std::optional<double> scaleOf(mlir::Operation *op) {
  auto store = dyn_cast<QuantizeOp>(op);
  return store ? Val(store.getScale()).splat() : std::nullopt;
}

static bool fitsInt32(const Tensor &levels) {
  return !isFloat(levels.dtype()) ||
         llvm::all_of(levels.toVector<float>(), [](float x) { return std::abs(x) < 0x1p31F; });
}

void Roundings::record(mlir::Value value, const Tensor &tensor) {
  if (mlir::Operation *op = value.getDefiningOp(); rounds(op) && fitsInt32(tensor)) {
    bySize[tensor.size()].push_back(recorded.size());
    recorded.push_back(
        {tensor.cast(DType::I32).dense(), tensor.dtype(), scaleOf(op), sourceName(op->getLoc())});
  }
}

void Roundings::prepare(mlir::ModuleOp program) {
  SmallVector<mlir::Operation *> all;
  program.walk([&](mlir::Operation *op) {
    if (rounds(op))
      all.push_back(op);
  });
  for (mlir::Operation *op : all) {
    Emitter after(op->getNextNode());
    after.location = op->getLoc();
    Val levels = op->getResult(0), exact = op->getOperand(0);
    if (auto store = dyn_cast<QuantizeOp>(op))
      exact = exact / store.getScale() + cast(store.getZeroPoint(), DType::F32);
    Val settled =
        custom(kSettle, {levels, exact}, levels.spec(), after.builder.getDictionaryAttr({}))
            .front();
    levels.replaceAllUsesExcept(settled, settled.getDefiningOp());
  }
}

Tensors Roundings::settle(mlir::Operation *op, ArrayRef<Tensor> operands) {
  auto marker = dyn_cast<CustomOp>(op);
  LATHE_REQUIRE(marker && marker.getKind() == kSettle, "the interpreter has no kernel for it");
  if (!fitsInt32(operands[0]))
    return {operands[0]};
  DType dtype = operands[0].dtype();
  Tensor own = operands[0].cast(DType::I32).dense(), exact = operands[1].dense(), result = own;
  // In steps. Sums of floats are far more exact than one of 8 bits, but not than one of 16.
  float reach = bitWidth(dtype) <= 8 || isFloat(dtype) ? 0.52F : 2.5F;
  auto isRight = [&](const Tensor &levels) {
    ArrayRef<int32_t> theirs = levels.values<int32_t>(), ours = own.values<int32_t>();
    ArrayRef<float> wanted = exact.values<float>();
    for (size_t i = 0; i < ours.size(); ++i)
      if (theirs[i] != ours[i] && !(std::abs(wanted[i] - static_cast<float>(theirs[i])) <= reach))
        return false;
    return true;
  };
  std::optional<double> scale = scaleOf(op->getOperand(0).getDefiningOp());
  bool isSettled = false;
  // Other tensors may have nearly the same levels by chance, so the most alike is tried first.
  SmallVector<std::tuple<bool, bool, size_t>> candidates;
  for (size_t position : bySize[own.size()])
    candidates.emplace_back(!recorded[position].isLike(own, dtype, scale),
                            recorded[position].levels.bytes() != own.bytes(), position);
  llvm::sort(candidates);
  for (auto [isUnlike, differs, position] : candidates) {
    Recorded &other = recorded[position];
    other.wasMet |= other.isLike(own, dtype, scale);
    if (other.dtype != dtype || (isSettled && other.wasMatched))
      continue;
    Tensor levels = firstArrangement(other.levels, own.shape(), isRight);
    if (!levels)
      continue;
    result = isSettled ? result : levels;
    isSettled = other.wasMatched = true;
  }
  // A float that needs no settling keeps the sign of its zero.
  return {result.bytes() == own.bytes() ? operands[0] : result.cast(dtype)};
}

std::optional<std::string> Roundings::firstMismatch() const {
  for (const Recorded &one : recorded)
    if (one.wasMet && !one.wasMatched &&
        llvm::none_of(bySize.at(one.levels.size()), [&](size_t position) {
          const Recorded &other = recorded[position];
          return &other != &one && other.isLike(one.levels, one.dtype, one.scale);
        }))
      return one.name;
  return std::nullopt;
}

} // namespace lathe
