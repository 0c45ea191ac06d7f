// Loops over blocks of steps. bench/recurrent.py measures what the limits here rest on.
#include "ir/rewrite/Fold.h"
#include "passes/loops/Batched.h"
#include "passes/loops/CountedLoop.h"
#include "passes/loops/Sequences.h"
#include "passes/loops/StepCost.h"

namespace lathe {
namespace {

/// More steps in a body than this save nothing more, and a step of more work hides the loop's cost.
constexpr int64_t kMaxStepsInBody = 8, kMaxWorkOfStep = 300'000;
/// Each copy of a step finds the processor's cache cold once, which so many trips make up for.
constexpr int64_t kMinTrips = 16;
/// Entering a loop takes as long as copying this many bytes.
constexpr double kBytesPerEntry = 256 << 10;
/// Blocks are sized for this many steps if their number is unknown.
constexpr int64_t kUsualSteps = 256;

/// The next state, and then the row of each stack.
Vals givenByStep(CountedLoop &counted) {
  Vals values = counted.nextState();
  for (const CountedLoop::Stack &stack : counted.stacks)
    values.push_back(stack.row);
  return values;
}

Vals blanksFor(CountedLoop &counted, const Sizes &lead) {
  return llvm::map_to_vector(counted.stacks, [&](const CountedLoop::Stack &stack) {
    return counted.blankFor(lead, stack.row);
  });
}

/// `x` with its first two axes as one.
Val mergeBlocks(Val x) { return reshape(x, join(Sizes{x.size(0) * x.size(1)}, x.sizes().sub(2))); }

/// Emits `count` steps from step `first` on, one after the other. `sequences` hold just their rows.
/// Returns the state after them, and then their rows for each stack.
Vals emitSteps(CountedLoop &counted, Val first, int64_t count, ArrayRef<Val> before,
               ArrayRef<Val> sequences) {
  Vals state(before), wanted = givenByStep(counted);
  SmallVector<Vals> rows(counted.stacks.size());
  for (int64_t step = 0; step < count; ++step) {
    Vals given = counted.emitStep(first + step, state, wanted, [&](Val x) {
      const auto *read = counted.reads.find(x.getDefiningOp());
      return read == counted.reads.end() ? Val()
                                         : pickAt(sequences[read - counted.reads.begin()], 0, step);
    });
    state.assign(given.begin(), given.begin() + state.size());
    for (auto [list, row] : llvm::zip(rows, llvm::drop_begin(given, state.size())))
      list.push_back(row);
  }
  for (auto [list, blank] : llvm::zip(rows, blanksFor(counted, {1}))) {
    for (Val &row : list)
      row = reshape(row, blank.sizes());
    state.push_back(concat(list, 0));
  }
  return state;
}

/// A loop with `size` steps in its body, followed by those that are left over.
Vals unrolledBy(CountedLoop &counted, int64_t size) {
  int64_t count = counted.count.value(), blocks = size == count ? 0 : count / size;
  int64_t done = blocks * size;
  Vals state = counted.firstState(), inBlocks, leftOver;
  for (mlir::Operation *read : llvm::make_first_range(counted.reads)) {
    Val all = counted.sequenceOf(read);
    leftOver.push_back(sliceAxis(all, 0, done, count - done));
    inBlocks.push_back(
        reshape(sliceAxis(all, 0, 0, done), join(Sizes{blocks, size}, all.sizes().sub(1))));
  }
  SmallVector<Vals> parts(counted.stacks.size());
  auto take = [&](ArrayRef<Val> ends, function_ref<Val(Val)> asRows) {
    state.assign(ends.begin(), ends.begin() + state.size());
    for (auto [list, rows] : llvm::zip(parts, ends.drop_front(state.size())))
      list.push_back(asRows(rows));
  };
  auto emitBlock = [&](Val block, ArrayRef<Val> now) {
    return emitSteps(counted, block * size, size, now,
                     llvm::map_to_vector(inBlocks, [&](Val x) { return gather(x, block); }));
  };
  if (blocks > 0)
    take(stackingLoop(blocks, state, blanksFor(counted, {blocks, size}), emitBlock), mergeBlocks);
  if (done < count)
    take(emitSteps(counted, scalarOf(DType::I32, done), count - done, state, leftOver),
         [](Val rows) { return rows; });
  return counted.results(
      state, llvm::map_to_vector(parts, [](const Vals &list) { return concat(list, 0); }));
}

/// The bytes of weights that are rows of a constant. XNNPACK rearranges those anew in each step.
int64_t stackedWeightBytes(CountedLoop &counted) {
  llvm::DenseSet<mlir::Value> fixed;
  int64_t bytes = 0;
  for (mlir::Operation &op : counted.body().without_terminator()) {
    auto isFixed = [&](Val x) { return fixed.contains(x); };
    const auto *read = counted.reads.find(&op);
    if (read != counted.reads.end()
            ? static_cast<bool>(constantValue(read->second.whole, kMaxOpsOfWeights))
            : llvm::any_of(op.getOperands(), isFixed) &&
                  llvm::all_of(op.getOperands(), [&](Val x) { return isFixed(x) || x.constant(); }))
      fixed.insert_range(op.getResults());
    else if (op.hasTrait<SumsProducts>() && isFixed(op.getOperand(1)))
      bytes += leastElements(op.getOperand(1)) * byteWidth(Val(op.getOperand(1)).dtype());
  }
  return bytes;
}

bool canUnroll(CountedLoop &counted) {
  return counted.count.isStatic() && mlir::isMemoryEffectFree(counted.loop);
}

Replacement unrollLayers(CountedLoop &counted) {
  StepCost cost(counted.loop);
  if (!canUnroll(counted) || stackedWeightBytes(counted) <= cost.weightBytes ||
      cost.ops > kMaxOpsForShapes / counted.count.value())
    return {};
  return unrolledBy(counted, counted.count.value());
}

Replacement unrollSteps(CountedLoop &counted) {
  if (!canUnroll(counted))
    return {};
  int64_t count = counted.count.value();
  StepCost cost(counted.loop);
  int64_t most = std::min({kMaxStepsInBody, cost.mostCopies(kMaxBytesInBody), count / kMinTrips});
  if (most < 2 || cost.work > kMaxWorkOfStep || cost.hasRegions)
    return {};
  for (int64_t size = most; size * 2 > most; --size)
    if (count % size == 0)
      return unrolledBy(counted, size);
  // The steps that are left over are copies too.
  int64_t size = most;
  while (size + count % size > cost.mostCopies(kMaxBytesInBody))
    --size;
  return size > 1 ? Replacement(unrolledBy(counted, size)) : Replacement();
}

/// LiteRT copies what a loop carries twice in each step. With n steps in blocks of m rows, that is
/// 2 n m rows in the inner loop, and 2 n n / m rows and n / m entries in the outer one.
Replacement tileStacks(CountedLoop &counted) {
  double row = 0;
  for (const CountedLoop::Stack &stack : counted.stacks)
    row += static_cast<double>(leastElements(stack.row) * byteWidth(stack.row.dtype()));
  const Size &count = counted.count;
  auto n = static_cast<double>(count.isStatic() ? count.value() : kUsualSteps);
  double perBlock = kBytesPerEntry + 2 * n * row, best = std::sqrt(perBlock / (2 * row));
  if (row == 0 || 2 * best * row + perBlock / best > n * row)
    return {};
  Size size = static_cast<int64_t>(best), blocks = ceilDiv(count, size);
  if (blocks.isStatic())
    size = ceilDiv(count, blocks);

  Vals state = counted.firstState(), wanted = givenByStep(counted);
  Vals blank = blanksFor(counted, {size});
  Vals ends = stackingLoop(
      blocks, state, blanksFor(counted, {blocks, size}), [&](Val block, ArrayRef<Val> before) {
        Val first = block * size.value();
        Size steps = blocks * size == count ? size : smaller(size, count - Size(first));
        return stackingLoop(steps, before, blank, [&](Val step, ArrayRef<Val> now) {
          return counted.emitStep(first + step, now, wanted, [](Val) { return Val(); });
        });
      });
  return counted.results(
      ends, llvm::map_to_vector(llvm::drop_begin(ends, state.size()),
                                [&](Val x) { return sliceAxis(mergeBlocks(x), 0, 0, count); }));
}

} // namespace

bool unrollStackedLayers(mlir::Operation *root) { return replaceCountedLoops(root, unrollLayers); }

bool unrollLoopSteps(mlir::Operation *root) { return replaceCountedLoops(root, unrollSteps); }

bool tileLoopStacks(mlir::Operation *root) { return replaceCountedLoops(root, tileStacks); }

} // namespace lathe
