// A loop around a cell becomes three things: a loop that collects the cell's inputs, a recurrent
// layer, and a loop for the rest of the body. Usually both loops then fold away.
#include "formulas/Cells.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/loops/CountedLoop.h"
#include "passes/loops/Loops.h"
#include "passes/loops/Sequences.h"
#include "passes/raise/Cells.h"
#include "passes/raise/Layers.h"

namespace lathe {
namespace {

bool needsState(CountedLoop &counted, ArrayRef<Val> values) {
  Vals state = counted.stateArguments();
  llvm::DenseSet<mlir::Value> reached(state.begin(), state.end());
  for (mlir::Operation &op : counted.body())
    op.walk([&](mlir::Operation *inner) {
      if (llvm::any_of(inner->getOperands(), [&](Val x) { return reached.contains(x); }))
        reached.insert_range(op.getResults());
    });
  return llvm::any_of(values, [&](Val x) { return reached.contains(x); });
}

Replacement takeOut(CountedLoop &counted, raising::FoundCell cell, const Wanted &wanted) {
  const Size &count = counted.count;
  Vals arguments = counted.stateArguments(), state = counted.firstState();
  auto placeOf = [&](Val argument) { return llvm::find(arguments, argument) - arguments.begin(); };
  Val first = state[placeOf(cell.states[0])];
  Size batch = first.count(range(first.rank() - 1));

  Vals blanks = llvm::map_to_vector(
      cell.inputs, [&](Val x) { return zeros(x.dtype(), {count, batch, x.shape().back()}); });
  Vals inputs = stackingLoop(count, {}, blanks, [&](Val index, ArrayRef<Val>) {
    return counted.emitStep(index, {}, cell.inputs, [](Val) { return Val(); });
  });
  cell.layer.timeAxis = 0;
  cell.layer.add("input", concat(inputs, 2));
  for (auto [role, argument] : llvm::zip(kStateRoles, cell.states))
    cell.layer.add(role, reshape(state[placeOf(argument)], {batch, argument.shape().back()}));
  Vals layer = recurrent(cell.layer);
  if (!wanted(layer[0].getDefiningOp()))
    return {};

  Vals given = counted.nextState();
  blanks.clear();
  for (const CountedLoop::Stack &stack : counted.stacks) {
    given.push_back(stack.row);
    blanks.push_back(counted.blankFor({count}, stack.row));
  }
  Vals ends = stackingLoop(count, state, blanks, [&](Val index, ArrayRef<Val> now) {
    return counted.emitStep(index, now, given, [&](Val x) {
      if (!llvm::is_contained(cell.results, x))
        return Val();
      // Nothing reads the memory any more.
      return reshape(x == cell.results[0] ? gather(layer[0], index) : now[placeOf(cell.states[1])],
                     counted.sizesOf(x.dims()));
    });
  });
  for (auto [argument, last] : llvm::zip(cell.states, llvm::drop_begin(layer)))
    ends[placeOf(argument)] = reshape(last, state[placeOf(argument)].sizes());
  // A loop may keep the last output in a value of its own too.
  for (auto [end, start, next] : llvm::zip(ends, state, given)) {
    auto shaped = next.getDefiningOp<ReshapeOp>();
    if ((shaped ? Val(shaped.getInput()) : next) == cell.results[0] &&
        start.dims() == next.dims() &&
        (count.value() > 0 || (start.splat() && start.splat() == first.splat())))
      end = reshape(layer[1], start.sizes());
  }
  return counted.results(ends, ArrayRef<Val>(ends).drop_front(state.size()));
}

Replacement takeOutOneCell(CountedLoop &counted, const Wanted &wanted) {
  auto isSized = [&](Val x) { return counted.knows(x.dims()); };
  Vals arguments = counted.stateArguments();
  if (!mlir::isMemoryEffectFree(counted.loop) ||
      !llvm::all_of(counted.stacks, [&](const auto &stack) { return isSized(stack.row); }))
    return {};
  for (Val argument : arguments)
    if (std::optional<raising::FoundCell> cell = raising::findCell(argument);
        cell && !needsState(counted, cell->inputs) && llvm::all_of(cell->results, isSized) &&
        llvm::all_of(cell->states, [&](Val x) {
          return counted.loop.getCondition()
              .getArgument(llvm::cast<mlir::BlockArgument>(x).getArgNumber())
              .use_empty();
        }))
      if (Replacement results = takeOut(counted, *cell, wanted))
        return results;
  return {};
}

/// Whether `op` picks the places n - 1, n - 2, ..., 0, as the reversal of an unknown length does.
bool reverses(GatherOp op, int64_t axis) {
  BinaryOp places = definedBy(op.getIndices(), Binary::Sub);
  Dim length = Val(op.getInput()).dim(op.getAxis());
  return places && op.getAxis() == axis && places.getRhs().getDefiningOp<IotaOp>() &&
         Val(op.getIndices()).dims() == Dims{length} &&
         Val(places.getLhs()).spec().values == Dims{length - 1};
}

/// The tensor that gives `x` if it is reversed along `axis`, where that saves a reversal.
Val unreversed(Val x, int64_t axis) {
  auto op = x.getDefiningOp<Computation>();
  if (auto reversal = x.getDefiningOp<ReverseOp>(); reversal && reversal.getAxes() == IntsRef(axis))
    return reversal.getInput();
  if (auto lookup = x.getDefiningOp<GatherOp>(); lookup && reverses(lookup, axis))
    return lookup.getInput();
  if (!op || !isa<ReshapeOp, TransposeOp>(op.getOperation()))
    return {};
  Factors factors = op.getFactors();
  const auto *same = llvm::find(factors.operands[0], factors.results[0][axis]);
  Vals operands(op->getOperands());
  if (same == factors.operands[0].end() || !factors.isParallel(*same) || same->empty())
    return {};
  operands[0] = unreversed(operands[0], same - factors.operands[0].begin());
  return operands[0] ? reemit(op, operands).front() : Val();
}

/// A layer between two reversals is one that runs backwards.
Replacement turnAround(mlir::Operation *op) {
  if (auto reversal = dyn_cast<ReverseOp>(op); reversal && reversal.getAxes().size() == 1)
    return unreversed(reversal.getInput(), reversal.getAxes()[0]);
  auto own = dyn_cast<RecurrentOp>(op);
  if (!own)
    return {};
  RecurrentLayer layer = RecurrentLayer::of(own);
  if (!layer.timeAxis || !layer.isPlain() || layer.isBidirectional() || layer["lengths"])
    return {};
  Val input = unreversed(layer["input"], *layer.timeAxis);
  if (!input)
    return {};
  layer.add("input", input);
  layer.backwards = !layer.backwards;
  Vals results = recurrent(layer);
  results[0] = reverse(results[0], *layer.timeAxis);
  return results;
}

} // namespace

void raiseRecurrentLayers(mlir::Operation *root, const Wanted &wanted) {
  auto rule = [&](CountedLoop &counted) { return takeOutOneCell(counted, wanted); };
  if (!replaceCountedLoops(root, rule))
    return;
  while (replaceCountedLoops(root, rule)) {
  }
  batchLoopSteps(root);
  rewrite(root, turnAround);
}

} // namespace lathe
