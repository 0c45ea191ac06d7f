#pragma once

#include "lathe/Report.h"
#include "passes/stream/Stream.h"

namespace lathe {

/// Feeds a sequence to the steps of `streamed`, and refuses unless they give what `whole` does.
std::vector<Comparison> verifyStream(mlir::ModuleOp whole, mlir::ModuleOp streamed,
                                     const stream::Outcome &outcome, const VerifyOptions &options);

/// For each function of `streamed`, the first rows of `inputs`, which are those of the whole model.
std::vector<Tensors> firstRows(ArrayRef<Tensor> inputs, mlir::ModuleOp streamed,
                               const stream::Outcome &outcome);

} // namespace lathe
