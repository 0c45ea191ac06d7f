// Finds recurrent cells in loop bodies, however their gates' products are split or joined.
#pragma once

#include "ir/dialect/CompositeOps.h"

namespace lathe::raising {

struct FoundCell {
  /// With its weights, and no input or state.
  RecurrentLayer layer;
  /// The rows that the weights multiply, side by side.
  Vals inputs;
  /// The body's arguments for the state and any memory, and what the cell makes of them.
  Vals states, results;
};

/// The cell whose state is `argument` of a loop's body. Its weights are emitted as constants.
std::optional<FoundCell> findCell(Val argument);

} // namespace lathe::raising
