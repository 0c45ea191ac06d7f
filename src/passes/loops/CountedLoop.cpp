#include "passes/loops/CountedLoop.h"

#include "passes/Passes.h"
#include "passes/loops/Loops.h"

namespace lathe {

std::optional<CountedLoop> CountedLoop::match(WhileOp loop) {
  CountedLoop counted(loop);
  const Dim &count = counted.progressions.count;
  if (count.isUnknown() || !llvm::all_of(loop.getCondition().front(), [](mlir::Operation &op) {
        return mlir::isMemoryEffectFree(&op);
      }))
    return std::nullopt;
  counted.outer = loop.getInits();
  for (mlir::Operation &op : counted.body())
    if (std::optional<Rows> rows = counted.readBy(&op)) {
      counted.reads.insert({&op, *rows});
      counted.outer.push_back(rows->whole);
    }
  for (unsigned slot = 0; slot < loop.getNumResults(); ++slot)
    if (std::optional<Stack> stack = counted.stackIn(slot))
      counted.stacks.push_back(*stack);
    else if (!counted.progressions.incrementOf(slot))
      counted.stateSlots.push_back(slot);
  // Only as the size of a tensor is an unknown count sure not to be negative.
  if (!counted.knows(count))
    return std::nullopt;
  counted.count = counted.sizesOf(count).front();
  return counted;
}

bool CountedLoop::isOuter(Val value) const {
  return !loop->isAncestor(value.getParentBlock()->getParentOp());
}

bool CountedLoop::knows(ArrayRef<Dim> dims) const {
  return llvm::all_of(dims, [&](const Dim &dim) {
    return dim.isStatic() ||
           llvm::any_of(outer, [&](Val x) { return llvm::is_contained(x.dims(), dim); });
  });
}

Sizes CountedLoop::sizesOf(ArrayRef<Dim> dims) const {
  Sizes sizes;
  for (const Dim &dim : dims) {
    if (dim.isStatic()) {
      sizes.push_back(dim.value());
      continue;
    }
    Val source = *llvm::find_if(outer, [&](Val x) { return llvm::is_contained(x.dims(), dim); });
    Dims own = source.dims();
    sizes.push_back(source.size(llvm::find(own, dim) - own.begin()));
  }
  return sizes;
}

std::optional<CountedLoop::Rows> CountedLoop::rowsAt(Val whole, int64_t axis,
                                                     const Progression &index) const {
  const Dim &steps = progressions.count;
  bool backwards = index.slope < 0;
  Dim first = backwards ? index.at(steps - 1) : index.first, rest = whole.dim(axis) - first - steps;
  if (!isOuter(whole) || std::abs(index.slope) != 1 || !first.isStatic() || !rest.isStatic())
    return std::nullopt;
  bool isInside =
      steps.isStatic() ? first.value() >= 0 && rest.value() >= 0 : first == 0 && rest == 0;
  return isInside ? std::optional(Rows{whole, axis, first.value(), backwards}) : std::nullopt;
}

/// For a `part` of `whole` that is one row along one axis, and all of each other axis.
std::optional<CountedLoop::Rows> CountedLoop::rowsAt(Val whole, Val starts, Val part) const {
  Ints cut = range(whole.rank());
  llvm::erase_if(cut, [&](int64_t axis) { return whole.dim(axis) == part.dim(axis); });
  SmallVector<Progression> indices = progressions.of(starts);
  if (cut.size() != 1 || part.dim(cut[0]) != 1 || indices.size() != whole.rank())
    return std::nullopt;
  return rowsAt(whole, cut[0], indices[cut[0]]);
}

std::optional<CountedLoop::Rows> CountedLoop::readBy(mlir::Operation *op) const {
  if (auto cut = dyn_cast<SliceOp>(op))
    return rowsAt(cut.getInput(), cut.getStarts(), cut.getResult());
  auto lookup = dyn_cast<GatherOp>(op);
  if (!lookup || lookup.getBatchAxes() != 0)
    return std::nullopt;
  SmallVector<Progression> indices = progressions.of(lookup.getIndices());
  return indices.size() == 1 ? rowsAt(lookup.getInput(), lookup.getAxis(), indices[0])
                             : std::nullopt;
}

std::optional<CountedLoop::Stack> CountedLoop::stackIn(unsigned slot) {
  mlir::Value before = body().getArgument(slot);
  auto write = body().back().getOperand(slot).getDefiningOp<UpdateSliceOp>();
  if (!write || write.getInput() != before || !before.hasOneUse() || !write->hasOneUse() ||
      !loop.getCondition().getArgument(slot).use_empty())
    return std::nullopt;
  std::optional<Rows> rows = rowsAt(loop.getInits()[slot], write.getStarts(), write.getUpdate());
  return rows ? std::optional(Stack{slot, *rows, write.getUpdate()}) : std::nullopt;
}

Val CountedLoop::blankFor(const Sizes &lead, Val row) const {
  Dims dims = row.dims();
  llvm::erase(dims, Dim(1));
  return zeros(row.dtype(), join(lead, sizesOf(dims)));
}

Vals CountedLoop::firstState() {
  return llvm::map_to_vector(stateSlots, [&](unsigned slot) { return Val(loop.getInits()[slot]); });
}

Vals CountedLoop::stateArguments() {
  return llvm::map_to_vector(stateSlots,
                             [&](unsigned slot) { return Val(body().getArgument(slot)); });
}

Vals CountedLoop::nextState() {
  return llvm::map_to_vector(stateSlots,
                             [&](unsigned slot) { return Val(body().back().getOperand(slot)); });
}

Val CountedLoop::sequenceOf(mlir::Operation *read) const {
  const Rows &rows = reads.find(read)->second;
  Val x = moveAxis(sliceAxis(rows.whole, rows.axis, rows.first, count), rows.axis, 0);
  // LiteRT can crash on reversing no rows.
  if (rows.backwards)
    x = mayHaveNoSteps() ? gather(x, (count - 1).val() - iota(count)) : reverse(x, 0);
  return reshape(x, join(Sizes{count}, sizesOf(Val(read->getResult(0)).dims())));
}

Val CountedLoop::counterAt(unsigned slot, Val index) {
  Val first = loop.getInits()[slot];
  return cast(index, first.dtype()) * progressions.incrementOf(slot).value() + first;
}

Vals CountedLoop::emitStep(Val index, ArrayRef<Val> state, ArrayRef<Val> wanted, Given given) {
  mlir::IRMapping mapping;
  llvm::DenseSet<mlir::Value> needed(wanted.begin(), wanted.end());
  SmallVector<mlir::Operation *> ops;
  for (mlir::Operation &op : llvm::reverse(body().without_terminator())) {
    if (mlir::isMemoryEffectFree(&op) &&
        llvm::none_of(op.getResults(), [&](mlir::Value y) { return needed.contains(y); }))
      continue;
    if (Val ready = op.getNumResults() == 1 ? given(op.getResult(0)) : Val()) {
      mapping.map(op.getResult(0), ready);
      continue;
    }
    ops.push_back(&op);
    op.walk([&](mlir::Operation *inner) { needed.insert_range(inner->getOperands()); });
  }
  for (auto [slot, argument] : llvm::enumerate(body().getArguments()))
    if (needed.contains(argument) && progressions.incrementOf(slot))
      mapping.map(argument, counterAt(slot, index));
  for (auto [slot, value] : llvm::zip(stateSlots, state))
    mapping.map(body().getArgument(slot), value);

  auto lookUp = [&](ArrayRef<Val> values) -> Vals {
    return llvm::map_to_vector(values,
                               [&](mlir::Value x) { return Val(mapping.lookupOrDefault(x)); });
  };
  for (mlir::Operation *op : llvm::reverse(ops)) {
    Emitter located(op->getLoc());
    mapping.map(op->getResults(), reemit(op, lookUp(Vals(op->getOperands())), mapping));
  }
  return lookUp(wanted);
}

Vals CountedLoop::results(ArrayRef<Val> state, ArrayRef<Val> stacked) {
  Vals all(loop.getNumResults());
  for (auto [slot, value] : llvm::zip(stateSlots, state))
    all[slot] = value;
  for (auto [stack, written] : llvm::zip(stacks, stacked)) {
    auto [whole, axis, first, backwards] = stack.rows;
    Dims row = whole.dims();
    row.erase(row.begin() + axis);
    Val x = reshape(written, join(Sizes{count}, sizesOf(row)));
    x = moveAxis(backwards ? reverse(x, 0) : x, 0, axis);
    bool isWhole = whole.dim(axis) == progressions.count;
    all[stack.slot] =
        isWhole ? x : updateSlice(whole, x, Sizes(Ints(x.rank(), 0)).with(axis, first));
  }
  for (auto [slot, value] : llvm::enumerate(all))
    value = value ? value : counterAt(slot, count.val());
  return all;
}

bool replaceCountedLoops(mlir::Operation *root, function_ref<Replacement(CountedLoop &)> rule) {
  SmallVector<WhileOp> loops;
  root->walk([&](WhileOp loop) { loops.push_back(loop); });
  if (loops.empty())
    return false;
  hoistLoopInvariants(root);
  bool changed = false;
  for (WhileOp loop : loops) {
    Emitter before(loop);
    std::optional<CountedLoop> counted = CountedLoop::match(loop);
    if (Replacement results = counted ? rule(*counted) : Replacement()) {
      loop->replaceAllUsesWith(results->values());
      loop.erase();
      changed = true;
    }
  }
  if (changed) {
    dropLoopValues(root);
    hoistLoopInvariants(root);
  }
  mergeEqualOps(root);
  return changed;
}

int64_t leastElements(Val x) {
  Ints sizes(x.shape());
  llvm::erase(sizes, kUnknown);
  return elementCount(sizes);
}

} // namespace lathe
