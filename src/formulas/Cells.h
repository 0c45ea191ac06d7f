// One step of each kind of recurrent cell, and the loop that takes such steps.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

struct CellFunctions {
  using Function = std::function<Val(Val)>;
  Function gate = sigmoid, candidate = tanh;
  /// What an LSTM applies to its memory: before it keeps it, and before it shows it.
  Function limit = std::identity(), memory = tanh;
};

struct LstmStep {
  Val input, forget, candidate, output, memory, squashed, hidden;
};
/// `sumFor` gives the sum of the gate "input", "forget", "cell" or "output", which may peep at the
/// memory. With a null one for "input", that gate is one minus the forget gate.
LstmStep lstmStep(function_ref<Val(StringRef gate, Val memory)> sumFor, Val memory,
                  const CellFunctions &functions = {});

struct GruStep {
  Val reset, update, candidate, hidden;
};
/// `candidateSum` takes the reset gate.
GruStep gruStep(Val resetSum, Val updateSum, function_ref<Val(Val)> candidateSum, Val hidden,
                const CellFunctions &functions = {});

/// The part for `gate` of sums that lie side by side along the last axis, in the order of `gates`.
Val gateOf(Val sums, ArrayRef<StringRef> gates, StringRef gate);

/// Emits a loop of `count` steps. `step` gives the next state and then a row for each of `blanks`.
/// Returns the last state, and then `blanks` with those rows written along their first axis. If
/// `backwards`, the steps go from the last row to the first.
Vals stackingLoop(const Size &count, ArrayRef<Val> state, ArrayRef<Val> blanks,
                  function_ref<Vals(Val row, ArrayRef<Val> state)> step, bool backwards = false);

} // namespace lathe
