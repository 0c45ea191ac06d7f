// A value that a loop only appends to can have its final size from the start, and be written in
// place. It grows by concat(value, piece), or by update_slice(pad(value), piece). One that a loop
// only cuts from its end, as the gradient of a loop does with its stacks, can keep its first size.
#include "ir/rewrite/Rewrite.h"
#include "passes/loops/Loops.h"
#include "passes/loops/Rehearsal.h"

namespace lathe {
namespace {

/// One of a loop's values.
struct Slot {
  Val init() { return loop.getInits()[index]; }
  Val argument() { return mlir::Value(loop.getBody().getArgument(index)); }
  mlir::OpOperand &next() { return loop.getBody().front().getTerminator()->getOpOperand(index); }

  /// The sizes that it ends with, if they are static and `check` holds in each iteration.
  std::optional<Ints> finalSizes(mlir::ValueRange watched,
                                 function_ref<bool(const Rehearsal &)> check) {
    Rehearsal rehearsal(loop, watched);
    if (rehearsal.finish([&] { return check(rehearsal); }).value_or(0) == 0)
      return std::nullopt;
    Spec last = rehearsal.factOf(next().get()).spec;
    return last.isStatic() ? std::optional(last.sizes()) : std::nullopt;
  }

  void padInit(IntsRef sizes, Val fill) {
    Sizes high;
    for (auto [size, first] : llvm::zip(sizes, init().shape()))
      high.push_back(size - first);
    loop->setOperand(index, pad(init(), Ints(sizes.size(), 0), high, fill));
  }

  WhileOp loop;
  unsigned index;
};

/// Whether all that `value` is used for is to be padded by `padding`, and to tell by how much.
bool isOnlyPadded(Val value, PadOp padding) {
  llvm::SetVector<mlir::Operation *> users;
  users.insert_range(value.getUsers());
  if (llvm::any_of(users, [&](mlir::Operation *op) { return op != padding && !isa<ShapeOp>(op); }))
    return false;
  for (size_t next = 0; next < users.size(); ++next) {
    if (!isa<Computation>(users[next]))
      return false;
    if (users[next] != padding)
      users.insert_range(users[next]->getUsers());
  }
  return true;
}

bool preallocateUpdated(Slot slot, UpdateSliceOp update) {
  auto padding = update.getInput().getDefiningOp<PadOp>();
  if (!padding || padding.getInput() != slot.argument() || !padding->hasOneUse() ||
      padding.getMode() != PadMode::Constant || Val(padding.getLow()).splat() != 0 ||
      !isOnlyPadded(slot.argument(), padding))
    return false;
  Tensor fill = Val(padding.getFill()).constant();
  // A start that is clamped would be clamped elsewhere in a larger tensor.
  auto fitsUnclamped = [&](const Rehearsal &now) {
    Tensor starts = now.factOf(update.getStarts()).tensor;
    Spec piece = now.factOf(update.getUpdate()).spec, whole = now.factOf(padding).spec;
    if (!starts || !piece.isStatic() || !whole.isStatic())
      return false;
    for (auto [start, size, room] :
         llvm::zip(starts.toVector<int64_t>(), piece.sizes(), whole.sizes()))
      if (start < 0 || start + size > room)
        return false;
    return true;
  };
  std::optional<Ints> sizes =
      fill ? slot.finalSizes(update.getResult(), fitsUnclamped) : std::nullopt;
  if (!sizes)
    return false;
  Emitter before(slot.loop);
  slot.padInit(*sizes, constant(fill));
  update.getInputMutable().set(slot.argument());
  return true;
}

/// Replaces `loop` by one with a further value, which starts as `init`, and has no next value yet.
Val addValue(WhileOp &loop, Val init) {
  mlir::OpBuilder builder(loop);
  mlir::Type type = Spec(init.dtype(), init.dims()).toPlainType(loop.getContext());
  auto wider = WhileOp::create(builder, loop.getLoc(),
                               join(loop->getResultTypes(), ArrayRef<mlir::Type>(type)),
                               join(loop->getOperands(), ArrayRef<mlir::Value>(init)));
  for (auto [region, old] : llvm::zip(wider->getRegions(), loop->getRegions())) {
    region.takeBody(old);
    region.addArgument(type, loop.getLoc());
  }
  loop->replaceAllUsesWith(wider.getResults().drop_back());
  std::exchange(loop, wider).erase();
  return mlir::Value(loop.getBody().getArguments().back());
}

bool preallocateJoined(Slot &slot, ConcatOp joined) {
  if (joined.getInputs().size() != 2 || joined.getInputs()[0] != slot.argument() ||
      !slot.argument().hasOneUse())
    return false;
  std::optional<Ints> sizes =
      slot.finalSizes(joined.getResult(), [](const Rehearsal &) { return true; });
  if (!sizes)
    return false;
  int64_t axis = joined.getAxis();
  Emitter before(slot.loop);
  Val length = slot.init().size(axis).val();
  slot.padInit(*sizes, scalarOf(slot.init().dtype(), 0));
  Val written = addValue(slot.loop, length);

  Emitter inside(joined);
  Size offset(written);
  Val piece = joined.getInputs()[1];
  slot.next().set(
      updateSlice(slot.argument(), piece, Sizes(Ints(piece.rank(), 0)).with(axis, offset)));
  mlir::Operation *yield = slot.next().getOwner();
  yield->insertOperands(yield->getNumOperands(), (offset + piece.size(axis)).val());
  joined.erase();
  return true;
}

/// The loop carries the number of rows that are left, and its result is cut once.
bool keepWhole(Slot &slot, SliceOp cut) {
  Val rows = slot.argument();
  if (cut.getInput() != rows || rows.rank() == 0 || Val(cut.getStarts()).splat() != 0 ||
      llvm::any_of(cut.getStrides(), [](int64_t stride) { return stride != 1; }))
    return false;
  Dims sizes = Val(cut.getSizes()).spec().elements();
  for (int64_t axis = 1; axis < rows.rank(); ++axis)
    if (sizes[axis] != -1 && sizes[axis] != rows.dim(axis))
      return false;
  // A gather's indices are in range, so it never sees the rows that are gone.
  auto ignoresEnd = [&](mlir::OpOperand &use) {
    auto pick = dyn_cast<GatherOp>(use.getOwner());
    return use.getOperandNumber() == 0 &&
           (use.getOwner() == cut || isa<ShapeOp>(use.getOwner()) || (pick && pick.getAxis() == 0));
  };
  if (!llvm::all_of(rows.getUses(), ignoresEnd))
    return false;

  Emitter before(slot.loop);
  Val left = addValue(slot.loop, slot.init().size(0).val());
  for (mlir::Operation *user : llvm::to_vector(rows.getUsers()))
    if (isa<ShapeOp>(user)) {
      Emitter inside(user);
      user->getResult(0).replaceAllUsesWith(rows.sizes().with(0, Size(left)).vector());
    }
  Emitter inside(cut);
  Val asked = pickAt(cut.getSizes(), 0, 0);
  mlir::Operation *yield = slot.next().getOwner();
  yield->insertOperands(yield->getNumOperands(), select(less(asked, 0), left, asked));
  slot.next().set(rows);
  cut.erase();

  Emitter after(slot.loop->getNextNode());
  Val whole = slot.loop.getResult(slot.index);
  whole.replaceAllUsesWith(sliceAxis(slot.init(), 0, 0, Size(Val(slot.loop.getResults().back()))));
  return true;
}

bool preallocate(Slot &slot) {
  Val next = slot.next().get();
  if (auto cut = next.getDefiningOp<SliceOp>())
    return next.hasOneUse() && slot.loop.getCondition().getArgument(slot.index).use_empty() &&
           keepWhole(slot, cut);
  if (!slot.init().isStatic() || slot.argument().isStatic() || !next.hasOneUse() ||
      !slot.loop.getCondition().getArgument(slot.index).use_empty())
    return false;
  if (auto update = next.getDefiningOp<UpdateSliceOp>())
    return preallocateUpdated(slot, update);
  auto joined = next.getDefiningOp<ConcatOp>();
  return joined && preallocateJoined(slot, joined);
}

} // namespace

bool preallocateGrowingValues(mlir::Operation *root) {
  bool changed = false;
  root->walk([&](WhileOp loop) {
    for (Slot slot{loop, 0}; slot.index < slot.loop.getNumResults(); ++slot.index)
      changed |= preallocate(slot);
  });
  if (changed) {
    eraseDeadOps(root);
    inferShapes(root);
  }
  return changed;
}

} // namespace lathe
