// A loop that takes a row of the sequence in each of its steps carries its state from call to call.
#include "passes/loops/Loops.h"
#include "ir/analysis/Contains.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/loops/CountedLoop.h"
#include "passes/stream/Step.h"

namespace lathe::stream {

/// Rounding a stack again after each row changes only that row.
static Replacement updateLevels(mlir::Operation *op) {
  auto rounding = dyn_cast<QuantizeOp>(op);
  auto update = rounding ? rounding.getInput().getDefiningOp<UpdateSliceOp>() : nullptr;
  auto old = update ? update.getInput().getDefiningOp<DequantizeOp>() : nullptr;
  auto isSame = [](Val a, Val b) {
    return a.dtype() == b.dtype() && a.splat() && a.splat() == b.splat();
  };
  if (!old || !isSame(old.getScale(), rounding.getScale()) ||
      !isSame(old.getZeroPoint(), rounding.getZeroPoint()))
    return {};
  Val row = reemit(op, {update.getUpdate(), rounding.getScale(), rounding.getZeroPoint()})[0];
  return reemit(update, {old.getInput(), row, update.getStarts()});
}

void prepareLoops(Function function) {
  if (!contains<WhileOp>(function))
    return;
  rewrite(function, updateLevels);
  hoistLoopInvariants(function);
}

bool Step::followLoop(WhileOp op) {
  constexpr int64_t kMostUnrolled = 4;
  std::optional<CountedLoop> loop = CountedLoop::match(op);
  if (!loop || !loop->count.isStatic())
    return false;
  std::optional<Track> track;
  mlir::Operation *blamed = nullptr;
  for (const auto &[read, source] : loop->reads) {
    const Flow *flow = flowOf(source.whole);
    if (!flow)
      continue;
    if (!flow->now || flow->tracks.empty() || flow->tracks[0].axis != source.axis ||
        flow->tracks[0].outer != 1)
      return false;
    if (source.backwards || source.first > 0)
      refuseAhead(op, "it does not start with the first row");
    int64_t lead = std::min(flow->tracks[0].lead, track ? track->lead : 0);
    LATHE_REQUIRE(!track || track->rows == flow->tracks[0].rows,
                  "it takes sequences at different rates");
    track = {{}, loop->count.value(), flow->tracks[0].rows, lead};
    blamed = blamed ? blamed : flow->blamed;
  }
  bool readsMore = false;
  op->walk([&](mlir::Operation *inner) {
    for (mlir::OpOperand &use : inner->getOpOperands())
      readsMore |=
          flowOf(use.get()) && !(loop->reads.contains(inner) && use.getOperandNumber() == 0);
  });
  if (!track || readsMore)
    return false;

  Rows *now = rowsOf(Rows::Now, *track);
  llvm::DenseMap<mlir::Operation *, Val> sequences;
  for (const auto &[read, source] : loop->reads)
    sequences[read] =
        moveAxis(flowOf(source.whole) ? at(source.whole, {{{source.axis}, now}})
                                      : gathered(loop->sequenceOf(read), {{{0}, now}}),
                 flowOf(source.whole) ? source.axis : 0, 0);
  Vals wanted = loop->nextState(), blanks, stacked;
  for (const CountedLoop::Stack &stack : loop->stacks) {
    LATHE_REQUIRE(!stack.rows.backwards && stack.rows.whole.dim(stack.rows.axis) == track->length,
                  "it does not write a row in each step, from the first on");
    wanted.push_back(stack.row);
    blanks.push_back(zeros(stack.row.dtype(), join(Sizes{track->rows}, stack.row.sizes())));
  }
  auto step = [&](Val row, ArrayRef<Val> state) {
    Val number = firstOf(*track) + row, counter = min(max(number, 0), track->length - 1);
    Vals next = loop->emitStep(counter, state, wanted, [&](Val x) {
      Val all = sequences.lookup(x.getDefiningOp());
      return all ? reshape(pickAt(all, 0, Size(row)), x.sizes()) : Val();
    });
    now->areCounted |= !counter.use_empty();
    if (track->lead < 0)
      for (auto [x, old] : llvm::zip(next, state))
        x = select(less(number, 0), old, x);
    return next;
  };
  Vals last = memory.carry("state", loop->firstState(), [&](ArrayRef<Val> old) {
    Vals all = join(old, blanks);
    if (track->rows > kMostUnrolled)
      all = stackingLoop(track->rows, old, blanks, step);
    SmallVector<Vals> parts(blanks.size());
    for (int64_t row : range(track->rows > kMostUnrolled ? 0 : track->rows)) {
      all = step(scalarOf(DType::I32, row), ArrayRef<Val>(all).take_front(old.size()));
      for (auto [part, x] : llvm::zip(parts, llvm::drop_begin(all, old.size())))
        part.push_back(x);
    }
    for (auto [part, x] : llvm::zip(parts, llvm::drop_begin(all, old.size())))
      stacked.push_back(part.empty() ? x : stack(part, 0));
    all.resize(old.size());
    return all;
  });

  for (auto [written, x] : llvm::zip(loop->stacks, stacked)) {
    track->axis = written.rows.axis;
    Sizes shape = written.rows.whole.sizes();
    shape.erase(shape.begin() + track->axis);
    define(op.getResult(written.slot),
           {{*track},
            moveAxis(reshape(x, join(Sizes{track->rows}, shape)), 0, track->axis),
            {},
            blamed});
  }
  for (auto [argument, x] : llvm::zip(loop->stateArguments(), last)) {
    mlir::Value y = op.getResult(llvm::cast<mlir::BlockArgument>(argument).getArgNumber());
    LATHE_REQUIRE(y.use_empty() || track->lead + track->rows * plan.length / rows == track->length,
                  "its last state is not that of the input's last row");
    define(y, {.now = x, .blamed = op});
  }
  for (mlir::Value y : op.getResults())
    LATHE_REQUIRE(flowOf(y) || y.use_empty(), "the model reads its counter");
  return true;
}

} // namespace lathe::stream
