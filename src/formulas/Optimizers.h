// The rules by which optimizers change a weight.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

struct OptimizerStep {
  /// The weight, and then what the optimizer keeps for it.
  Vals state;
  Val gradient;
  /// Scalars of the weight's type.
  Vals settings;
  /// Whether the rule's `variant` is chosen.
  bool isVariant = false;
};

struct Optimizer {
  /// The name, the order of `state` and that of `settings` are TensorFlow's.
  StringRef name;
  int64_t state, settings;
  /// How many settings TensorFlow puts before the gradient.
  int64_t leading;
  /// Gives the next state.
  Vals (*step)(const OptimizerStep &);
  /// The flag that chooses another form of the rule, if there is one, and its usual value.
  StringRef variant;
  bool usually = false;
};

ArrayRef<Optimizer> optimizers();

/// The next state, where the gradient has a row for each of `rows`. A row that is named several
/// times takes a step for each, in order.
Vals stepOnRows(const Optimizer &optimizer, const OptimizerStep &step, Val rows);

} // namespace lathe
