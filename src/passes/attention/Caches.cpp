// LiteRT updates a tensor in place only if nothing else reads it, and copies all of it otherwise.
#include "ir/dialect/Ops.h"
#include "passes/Passes.h"
#include "passes/loops/ReplaceEach.h"
#include "passes/loops/Sequences.h"

namespace lathe {
namespace {

/// Each row takes a few ops of its own.
constexpr int64_t kMaxScatteredRows = 4;

/// The one position along the first axis that `part` has in `whole`, if that is static.
std::optional<int64_t> layerOf(Val whole, Val part, Val starts) {
  if (whole.rank() == 0 || !whole.dim(0).isStatic() || part.dim(0) != 1)
    return std::nullopt;
  Dim start = starts.spec().elements().front();
  bool isInside = start.isStatic() && start.value() >= 0 && start.value() < whole.shape()[0];
  return isInside ? std::optional(start.value()) : std::nullopt;
}

std::optional<int64_t> layerOf(mlir::Operation *op) {
  if (auto cut = dyn_cast<SliceOp>(op))
    return layerOf(cut.getInput(), cut.getResult(), cut.getStarts());
  auto update = dyn_cast<UpdateSliceOp>(op);
  return update ? layerOf(update.getInput(), update.getUpdate(), update.getStarts()) : std::nullopt;
}

bool touchesOneLayer(mlir::OpOperand &use) {
  return use.getOperandNumber() == 0 && layerOf(use.getOwner()) &&
         use.getOwner()->getBlock() == use.get().getParentBlock();
}

/// The update that follows `op`, if all else that reads its result are slices of one layer.
UpdateSliceOp nextUpdate(UpdateSliceOp op) {
  auto updates = llvm::make_filter_range(op->getUsers(), llvm::IsaPred<UpdateSliceOp>);
  return llvm::all_of(op->getUses(), touchesOneLayer) && llvm::hasSingleElement(updates)
             ? llvm::cast<UpdateSliceOp>(*updates.begin())
             : nullptr;
}

void splitCache(ArrayRef<UpdateSliceOp> chain) {
  Val before = UpdateSliceOp(chain.front()).getInput();
  std::map<int64_t, Val> layers;
  auto inLayer = [&](mlir::Operation *op, unsigned startsOperand) {
    Emitter here(op);
    Vals operands(op->getOperands());
    int64_t layer = layerOf(op).value();
    operands[0] = layers.contains(layer) ? layers[layer] : sliceAxis(before, 0, layer, 1);
    Val starts = operands[startsOperand];
    operands[startsOperand] =
        concat({intsConstant(0), sliceAxis(starts, 0, 1, before.rank() - 1)}, 0);
    return reemit(op, operands).front();
  };
  for (UpdateSliceOp update : chain) {
    Val updated = inLayer(update, 2);
    layers[layerOf(update).value()] = updated;
    for (mlir::OpOperand &use : update->getUses())
      if (isa<SliceOp>(use.getOwner()) && touchesOneLayer(use))
        use.getOwner()->getResult(0).replaceAllUsesWith(inLayer(use.getOwner(), 1));
  }
  Emitter last(chain.back());
  Vals parts;
  int64_t end = 0;
  for (auto [layer, part] : layers) {
    parts.append({sliceAxis(before, 0, end, layer - end), part});
    end = layer + 1;
  }
  parts.push_back(sliceAxis(before, 0, end, before.shape()[0] - end));
  chain.back()->getResult(0).replaceAllUsesWith(concat(parts, 0));
}

/// The rows are written in order, and one that is out of range is written as it was.
Replacement scatterFewRows(ScatterOp op) {
  Val x = op.getInput(), indices = op.getIndices();
  int64_t depth = indices.shape().back();
  if (op.getCombiner() != Combiner::Replace || !indices.isStatic() || depth == 0 ||
      !llvm::all_of(x.shape().take_front(depth), [](int64_t size) { return size > 0; }))
    return {};
  int64_t count = elementCount(indices.shape().drop_back());
  if (count == 0 || count > kMaxScatteredRows)
    return {};
  // A transposition that only brings the indexed axes to the front is left out.
  Ints perm = range(x.rank());
  Sizes shape = join(Sizes(Ints(depth, 1)), x.sizes().sub(depth));
  Val places = reshape(indices, {count, depth}), inside = places;
  if (!op.getInRange())
    inside = min(max(places, 0), intsConstant(x.shape().take_front(depth), indices.dtype()) - 1);
  if (auto moved = x.getDefiningOp<TransposeOp>()) {
    perm.assign(moved.getPerm().begin(), moved.getPerm().end());
    x = moved.getInput();
  }
  Ints back = inversePermutation(perm);
  Val updates = reshape(op.getUpdates(), shape.with(0, count));
  for (int64_t row = 0; row < count; ++row) {
    Val place = pickAt(inside, 0, row), update = transpose(sliceAxis(updates, 0, row, 1), back);
    Sizes starts(cast(place, DType::I32));
    starts.append(x.rank() - depth, 0);
    starts = pick(starts, back);
    if (!op.getInRange())
      update = select(reduce(Combiner::Min, equal(place, pickAt(places, 0, row)), 0), update,
                      slice(x, starts, pick(shape, back)));
    x = updateSlice(x, update, starts);
  }
  return transpose(x, perm);
}

} // namespace

bool splitStackedCaches(mlir::Operation *root) {
  llvm::DenseSet<mlir::Operation *> taken;
  SmallVector<SmallVector<UpdateSliceOp>> chains;
  root->walk([&](UpdateSliceOp first) {
    if (taken.contains(first) || !layerOf(first))
      return;
    SmallVector<UpdateSliceOp> chain;
    for (UpdateSliceOp op = first; op; op = nextUpdate(op))
      taken.insert(chain.emplace_back(op));
    if (llvm::any_of(chain,
                     [&](UpdateSliceOp op) { return op != chain.back() && !op->hasOneUse(); }))
      chains.push_back(std::move(chain));
  });
  for (ArrayRef<UpdateSliceOp> chain : chains)
    splitCache(chain);
  if (!chains.empty())
    mergeEqualOps(root);
  return !chains.empty();
}

bool scatterBySlices(mlir::Operation *root) { return replaceEach(root, scatterFewRows); }

} // namespace lathe
