#include "formats/tflite/legalize/Updates.h"

#include "ir/build/Build.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/legalize/Ranges.h"
#include "passes/loops/Progressions.h"

namespace lathe::tflite::writer {
namespace {

bool runsOnGpu(UpdateSliceOp op) {
  Val x = op.getInput();
  return x.rank() <= 4 && x.dtype() != DType::I64 && !Val(op.getStarts()).constant();
}

bool isMisplaced(mlir::Operation *op) {
  auto update = dyn_cast_if_present<UpdateSliceOp>(op);
  if (!update || !runsOnGpu(update))
    return false;
  Val x = update.getInput();
  return x.rank() < 4 && x.dim(0) != Val(update.getUpdate()).dim(0) &&
         Val(update.getStarts()).spec().elements()[0] != 0;
}

/// Whether nothing but updates reads the value in `slot`, in inner loops too. Adds each state of it
/// to `states`, and the loop's result last.
bool followStack(WhileOp loop, unsigned slot, Vals &states) {
  Val tested = loop.getCondition().getArgument(slot);
  states.append({tested, loop.getBody().getArgument(slot)});
  while (tested.use_empty() && states.back().hasOneUse()) {
    mlir::Operation *user = *states.back().user_begin();
    unsigned position = states.back().use_begin()->getOperandNumber();
    if (user == loop.getBody().front().getTerminator()) {
      states.push_back(loop.getResult(slot));
      return position == slot;
    }
    if (isa<UpdateSliceOp>(user) && position == 0)
      states.push_back(user->getResult(0));
    else if (!isa<WhileOp>(user) || !followStack(llvm::cast<WhileOp>(user), position, states))
      break;
  }
  return false;
}

/// A blank is made in its new shape, which spares a copy.
Val withLeadingAxis(Val x) {
  auto blank = x.getDefiningOp<BroadcastOp>();
  return blank ? broadcast(blank.getInput(), join(Sizes{1}, x.sizes())) : expandAxes(x, {0});
}

void addLeadingAxis(ArrayRef<Val> states) {
  for (Val x : states) {
    x.setType(Spec(x.dtype(), join(Dims{1}, x.dims())).toType(x.getContext()));
    if (auto op = x.getDefiningOp<UpdateSliceOp>()) {
      Emitter before(op);
      op.getUpdateMutable().set(expandAxes(op.getUpdate(), {0}));
      op.getStartsMutable().set(Sizes(join(Sizes{0}, Sizes(Val(op.getStarts())))).vector());
    }
  }
  auto result = llvm::cast<mlir::OpResult>(mlir::Value(states.back()));
  mlir::OpOperand &init = result.getOwner()->getOpOperand(result.getResultNumber());
  // A blank that lies outside an outer loop stays there.
  mlir::Operation *maker = init.get().getDefiningOp();
  Emitter before(maker ? maker->getNextNode() : result.getOwner());
  init.set(withLeadingAxis(init.get()));
  auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  Emitter after(result.getOwner()->getNextNode());
  Val plain = squeeze(result, {0});
  for (mlir::OpOperand *use : uses)
    use->set(plain);
}

/// Returns whether any start could be negative.
bool clampStarts(mlir::ModuleOp program) {
  Ranges ranges;
  std::map<mlir::Operation *, Progressions> loops;
  program.walk<mlir::WalkOrder::PreOrder>([&](WhileOp loop) {
    const Progressions &steps = loops.try_emplace(loop, loop).first->second;
    for (auto [slot, init] : llvm::enumerate(loop.getInits()))
      if (steps.incrementOf(slot) == 1 && Val(init).splat() == 0)
        ranges.limit(loop.getBody().getArgument(slot), {0, INT32_MAX});
  });
  llvm::DenseMap<std::pair<mlir::Block *, mlir::Value>, Val> clamped;
  program.walk([&](UpdateSliceOp op) {
    Val starts = op.getStarts();
    if (!runsOnGpu(op) || op->hasAttr(kWideStarts) || ranges.of(starts).low >= 0)
      return;
    if (auto loop = op->getParentOfType<WhileOp>()) {
      const Progressions &steps = loops.at(loop);
      SmallVector<Progression> each = steps.of(starts);
      if (!each.empty() && llvm::all_of(each, [&](auto &x) { return steps.isNeverNegative(x); }))
        return;
    }
    Emitter before(op);
    Val &own = clamped[{op->getBlock(), starts}];
    op.getStartsMutable().set(own = own ? own : max(starts, 0));
  });
  return !clamped.empty();
}

} // namespace

bool avoidMisplacedUpdates(mlir::ModuleOp program) {
  std::vector<Vals> stacks;
  llvm::DenseSet<mlir::Value> taken;
  program.walk<mlir::WalkOrder::PreOrder>([&](WhileOp loop) {
    for (mlir::OpResult result : loop.getResults())
      if (Vals states; !taken.contains(result) &&
                       followStack(loop, result.getResultNumber(), states) &&
                       llvm::any_of(states, [](Val x) { return isMisplaced(x.getDefiningOp()); })) {
        taken.insert(states.begin(), states.end());
        stacks.push_back(states);
      }
  });
  program.walk([&](UpdateSliceOp op) {
    if (isMisplaced(op) && !taken.contains(op.getResult()))
      op->setAttr(kWideStarts, mlir::UnitAttr::get(op.getContext()));
  });
  // An inner loop comes first, so that its block goes into the outer stack without a reshape.
  for (const Vals &states : llvm::reverse(stacks))
    addLeadingAxis(states);
  if (!stacks.empty())
    eraseDeadOps(program);
  return clampStarts(program) || !stacks.empty();
}

} // namespace lathe::tflite::writer
