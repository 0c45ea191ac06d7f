// The passes over the lathe dialect, which know no format.
#pragma once

#include "mlir/Pass/PassManager.h"

namespace lathe {

/// Adds the passes that every route runs between reading and legalizing.
void buildOptimizer(mlir::OpPassManager &passes);

/// The same, and then the passes of speed/. Unless it `unrolls`, loops and heads keep their form.
void buildOptimizerThatSavesWork(mlir::OpPassManager &passes, bool staysFloat, bool unrolls = true);

/// The same as the first, with what makes loops and caches fast on an interpreter.
void buildOptimizerForSequences(mlir::OpPassManager &passes, bool keepsFileSmall);

/// The same as the first, but contractions stay as they are: a matmul would merge axes that a mesh
/// may divide.
void buildOptimizerBeforePartitioning(mlir::OpPassManager &passes);

/// The same as the first, but loops stay loops, which hold only their recurrences, and no key or
/// value is repeated.
void buildOptimizerBeforeStreaming(mlir::OpPassManager &passes);

/// Merges equal ops and drops dead ones, with no rewrite that could make a legal op illegal.
void mergeEqualOps(mlir::Operation *root);

/// Makes each pass known to `lathe opt`.
void registerPasses();

} // namespace lathe
