// How passes change a program.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// Looks at an op, with an Emitter set before it. What it emits is dropped if it replaces nothing.
using Rule = function_ref<Replacement(mlir::Operation *)>;

/// Goes once through the ops under `root` in program order. It brings each op's types up to date,
/// folds or simplifies it, or else offers it to `rule`. Ops that a replacement emits are visited
/// next, and those that it leaves unused are erased. Returns whether any op was replaced.
bool rewrite(mlir::Operation *root, Rule rule);

/// Erases the ops under `root` whose results are unused and that have no effect.
void eraseDeadOps(mlir::Operation *root);

/// Derives all symbols under `root` anew, through loops too. Sizes that were static stay so.
void inferShapes(mlir::Operation *root);

/// Takes the symbols out of all types under `root`, so that equal ops have equal types.
void forgetSymbols(mlir::Operation *root);

} // namespace lathe
