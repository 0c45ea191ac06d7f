// A loop seen as a recurrence: each step reads a row of some sequences, changes a state, and adds a
// row to some stacks.
#pragma once

#include "formulas/Cells.h"
#include "passes/loops/Progressions.h"

namespace lathe {

class CountedLoop {
public:
  /// The rows along `axis` of a tensor from outside, one for each step, the lowest being `first`.
  struct Rows {
    Val whole;
    int64_t axis, first;
    bool backwards;
  };
  /// One of the loop's values that the body only writes a row to.
  struct Stack {
    unsigned slot;
    Rows rows;
    Val row;
  };
  /// Gives a value of the body that is not to be computed, or else null.
  using Given = function_ref<Val(Val)>;

  /// It needs an Emitter before the loop. The number of steps must be static, or else the number
  /// of rows of all sequences and stacks.
  static std::optional<CountedLoop> match(WhileOp loop);

  mlir::Block &body() { return loop.getBody().front(); }
  bool isOuter(Val value) const;
  bool mayHaveNoSteps() const { return !count.isStatic(); }
  /// Whether tensors from outside have all these sizes, which `sizesOf` then emits.
  bool knows(ArrayRef<Dim> dims) const;
  Sizes sizesOf(ArrayRef<Dim> dims) const;

  /// Zeros of the shape `lead` and then that of `row`, less its sizes of 1.
  Val blankFor(const Sizes &lead, Val row) const;

  Vals firstState();
  Vals stateArguments();
  Vals nextState();
  /// What `read` gives in all steps, along a new first axis.
  Val sequenceOf(mlir::Operation *read) const;
  /// Emits the body's effects and the values `wanted` for step `index`, and returns those.
  Vals emitStep(Val index, ArrayRef<Val> state, ArrayRef<Val> wanted, Given given);
  /// The loop's results, from its last state and from the rows of each stack in all steps.
  Vals results(ArrayRef<Val> state, ArrayRef<Val> stacked);

  WhileOp loop;
  Size count = 0;
  llvm::MapVector<mlir::Operation *, Rows> reads;
  SmallVector<Stack> stacks;

private:
  explicit CountedLoop(WhileOp loop) : loop(loop), progressions(loop) {}

  std::optional<Rows> rowsAt(Val whole, int64_t axis, const Progression &index) const;
  std::optional<Rows> rowsAt(Val whole, Val starts, Val part) const;
  std::optional<Rows> readBy(mlir::Operation *op) const;
  std::optional<Stack> stackIn(unsigned slot);
  Val counterAt(unsigned slot, Val index);

  Progressions progressions;
  SmallVector<unsigned> stateSlots;
  /// Tensors from outside, to take unknown sizes from.
  Vals outer;
};

/// Offers each counted loop under `root` to `rule` once, inner ones first, with an Emitter before
/// it. Returns whether any was replaced.
bool replaceCountedLoops(mlir::Operation *root, function_ref<Replacement(CountedLoop &)> rule);

/// The number of elements if each unknown size is 1.
int64_t leastElements(Val x);

} // namespace lathe
