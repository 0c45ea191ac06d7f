// The passes over the lathe dialect, which know no format.
#pragma once

#include "mlir/Pass/PassManager.h"

namespace lathe {

/// Adds the passes that every route runs between reading and legalizing.
void buildOptimizer(mlir::OpPassManager &passes);

/// The same, with what makes loops and caches fast on LiteRT.
void buildOptimizerForLiteRt(mlir::OpPassManager &passes, bool keepsFileSmall = false);

/// The first and the passes that lower the work, with none that trades bytes for speed.
void buildOptimizerThatKeepsSize(mlir::OpPassManager &passes);

/// The same as the first, but contractions stay as they are: a matmul would merge axes that a mesh
/// may divide.
void buildOptimizerBeforePartitioning(mlir::OpPassManager &passes);

/// Merges equal ops and drops dead ones, with no rewrite that could make a legal op illegal.
void mergeEqualOps(mlir::Operation *root);

/// Makes each pass known to `lathe opt`.
void registerPasses();

} // namespace lathe
