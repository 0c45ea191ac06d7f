// The passes that make recurrent layers and decoders fast on an interpreter such as LiteRT's, which
// pays for each op and copies what a loop carries. Each returns whether it changed anything.
#pragma once

#include "mlir/IR/Operation.h"

namespace lathe {

/// Does for all steps at once, before or after a loop, the work that its state plays no part in.
bool batchLoopSteps(mlir::Operation *root);
/// The same for the products of a loop that was unrolled.
bool batchUnrolledSteps(mlir::Operation *root);

/// Unrolls a loop that takes its weights from the rows of a constant.
bool unrollStackedLayers(mlir::Operation *root);
/// Puts several steps into the body of a loop whose steps are cheap.
bool unrollLoopSteps(mlir::Operation *root);
/// Fills a large stack block by block in two nested loops, so that a step copies only a block.
bool tileLoopStacks(mlir::Operation *root);

/// Updates each layer's part of a stacked cache alone, and joins the parts at the end.
bool splitStackedCaches(mlir::Operation *root);
/// Makes a scatter of a few rows into updates of slices.
bool scatterBySlices(mlir::Operation *root);

/// Multiplies each group of query heads by its key or value head, instead of repeating that head.
bool groupQueryHeads(mlir::Operation *root);
/// Multiplies single rows by a cache in the layout that the cache has, instead of transposing it.
bool multiplyCachesInPlace(mlir::Operation *root);

} // namespace lathe
