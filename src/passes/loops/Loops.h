// The passes over loops and branches. Each takes a program or a function, and returns whether it
// changed anything.
#pragma once

#include "mlir/Pass/PassManager.h"

namespace lathe {

/// Uses a loop's first value where it never changes, and a value that both branches give. Then
/// drops the values of loops and branches that nothing needs.
bool dropLoopValues(mlir::Operation *root);

/// Moves work that is the same in each iteration before its loop. Ops with effects stay, and so do
/// those that could fail, unless the loop is sure to run.
bool hoistLoopInvariants(mlir::Operation *root);
/// The same for one loop of any dialect, whose regions are a condition and a body. `mayMove` is
/// told whether an op is in the condition, which runs at least once.
bool hoistInvariants(mlir::Operation *loop,
                     llvm::function_ref<bool(mlir::Operation *, bool)> mayMove);

/// Replaces an `if` on a constant by its branch, and a short loop over constants by its results.
bool foldControlFlow(mlir::Operation *root);
/// Computes both branches of each `if`, and selects between them, for a target that has no state.
bool flattenBranches(mlir::Operation *root);

/// Gives a value that a loop of known trip count only appends to its final size from the start.
/// One that a loop only cuts from its end keeps its first size.
bool preallocateGrowingValues(mlir::Operation *root);

/// Unrolls loops of known trip count that are small, or whose shapes become static that way.
bool unrollSmallLoops(mlir::Operation *root);
/// Unrolls only those whose shapes become static.
bool unrollChangingLoops(mlir::Operation *root);
/// Unrolls every loop of known trip count, for a target that has no loops.
bool unrollAllLoops(mlir::Operation *root);
std::unique_ptr<mlir::Pass> createSimplifyLoopsPass(bool unrolls);

std::unique_ptr<mlir::Pass> createBatchLoopStepsPass();

/// Adds the passes of Sequences.h, but for `multiplyCachesInPlace`, which has to follow
/// quantization. `keepsFileSmall` leaves out `unrollLoopSteps`.
void addSequencePasses(mlir::OpPassManager &passes, bool keepsFileSmall);

/// Adds those of them that save work on any runtime, and leave loops as they are.
void addCachePasses(mlir::OpPassManager &passes);

/// Makes each of them known to `lathe opt`.
void registerLoopPasses();

} // namespace lathe
