// A sweep backwards finds the part of each value that its readers want. A sweep forwards then
// narrows each op that gains by it, and all that lies between such an op and the slices.
#include "ir/analysis/Work.h"
#include "ir/dialect/Ops.h"
#include "passes/speed/Narrowing.h"
#include "passes/speed/Speed.h"

namespace lathe {
namespace {

/// Whether cutting `x` down to `part` would store weights twice, or unpack them.
bool resistsCut(Val x, const Part &part) {
  constexpr int64_t kFewElements = 1 << 16;
  if (part.isWhole())
    return false;
  if (Tensor stored = x.constant())
    return !x.hasOneUse() && static_cast<double>(stored.size()) * part.share() > kFewElements;
  mlir::Operation *source = x.getDefiningOp();
  return llvm::isa_and_present<DequantizeOp, CastOp>(source) &&
         Val(source->getOperand(0)).constant();
}

/// Whether narrowing `op` saves more than it costs to cut its operands.
bool pays(mlir::Operation *op, const Narrowing &narrowing) {
  constexpr double kLargestShare = 7.0 / 8, kCostOfOp = 256, kCostOfElement = 4;
  double share = narrowing.result.share(), cost = 0;
  if (share > kLargestShare || isa<ReshapeOp, SliceOp>(op))
    return false;
  for (auto [operand, part] : llvm::zip(Vals(op->getOperands()), narrowing.operands)) {
    if (part.isWhole() || operand.constant())
      continue;
    Ints shape = part.shape;
    llvm::erase(shape, kUnknown);
    cost += kCostOfOp + kCostOfElement * part.share() * static_cast<double>(elementCount(shape));
  }
  return workOf(op) * (1 - share) > cost;
}

int64_t countPositions(const Narrowing &narrowing) {
  int64_t count = 0;
  for (const Part &part : llvm::concat<const Part>(ArrayRef(narrowing.result), narrowing.operands))
    for (const Ints &positions : part)
      count += std::ssize(positions);
  return count;
}

class SlicePusher {
  /// Plans list at most this many positions in all, so that they take about as much as the ops do.
  static constexpr int64_t kSparePositions = 1 << 21, kPositionsPerOp = 256;

public:
  explicit SlicePusher(mlir::Block &block) : block(block) {}

  /// Whether anything may have changed.
  bool run() {
    for (mlir::Operation &op : llvm::reverse(block))
      plan(&op);
    SmallVector<mlir::Operation *> ops(llvm::make_pointer_range(block));
    for (mlir::Operation *op : ops)
      if (auto found = plans.find(op); found != plans.end())
        apply(op, *found->second);
    return !plans.empty();
  }

private:
  /// The least part that holds what each reader wants.
  Part wantedOf(Val x) const {
    Part wanted(x);
    SmallVector<const Part *> parts;
    for (mlir::OpOperand &use : x.getUses()) {
      auto found = plans.find(use.getOwner());
      if (found == plans.end())
        return wanted;
      parts.push_back(&found->second->operands[use.getOperandNumber()]);
    }
    for (int64_t axis : range(x.rank())) {
      if (llvm::any_of(parts, [&](const Part *part) { return (*part)[axis].empty(); }))
        continue;
      Ints all;
      for (const Part *part : parts)
        all.append((*part)[axis]);
      wanted.set(axis, std::move(all));
      if (wanted[axis].size() > Part::kMostPositions)
        wanted[axis].clear();
    }
    return wanted;
  }

  void plan(mlir::Operation *op) {
    positionsLeft += kPositionsPerOp;
    if (positionsLeft < 0 || !isa<Computation>(op) || op->getNumResults() != 1)
      return;
    std::optional<Narrowing> found = narrow(op, wantedOf(op->getResult(0)));
    int64_t listed = found ? countPositions(*found) : 0;
    if (listed == 0)
      return;
    positionsLeft -= listed;
    for (auto [operand, part] : llvm::zip(op->getOperands(), found->operands))
      if (resistsCut(operand, part))
        return;
    plans[op] = std::make_unique<Narrowing>(std::move(*found));
  }

  /// `part` of `x`, out of as much of it as is computed.
  Val take(Val x, Part part) const {
    if (Val small = narrowed.lookup(x)) {
      const Part &held = plans.at(x.getDefiningOp())->result;
      for (auto [positions, within] : llvm::zip(part, held))
        positions = within.empty() ? positions : placesAmong(positions, within);
      x = small;
    }
    for (auto [axis, positions] : llvm::enumerate(part)) {
      if (positions.empty())
        continue;
      int64_t step = commonStep(positions), count = std::ssize(positions);
      x = positions.back() - positions.front() == (count - 1) * step
              ? sliceAxis(x, axis, positions.front(), count, step)
              : gather(x, intsConstant(positions), axis);
    }
    return x;
  }

  void apply(mlir::Operation *op, const Narrowing &narrowing) {
    if (llvm::none_of(op->getOperands(), [&](mlir::Value x) { return narrowed.contains(x); }) &&
        !pays(op, narrowing))
      return;
    Emitter before(op);
    Vals parts;
    for (auto [operand, part] : llvm::zip(op->getOperands(), narrowing.operands))
      parts.push_back(take(operand, part));
    Val small = narrowing.emit(parts);
    if (narrowing.result.isWhole())
      op->getResult(0).replaceAllUsesWith(small);
    else
      narrowed[op->getResult(0)] = small;
  }

  mlir::Block &block;
  int64_t positionsLeft = kSparePositions;
  llvm::DenseMap<mlir::Operation *, std::unique_ptr<Narrowing>> plans;
  /// For an old value, the part of it that is computed in its place.
  llvm::DenseMap<mlir::Value, Val> narrowed;
};

} // namespace

bool pushSlices(mlir::Operation *root) {
  bool mayHaveChanged = false;
  root->walk([&](mlir::Block *block) { mayHaveChanged |= SlicePusher(*block).run(); });
  return mayHaveChanged;
}

} // namespace lathe
