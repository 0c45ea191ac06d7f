// XLA compiles only static shapes. Its bounded types would hide the padding, but a client such as
// jaxlib returns them padded and without their sizes, so the padding and the masks are spelled out.
#pragma once

#include "ir/dialect/Program.h"

namespace lathe::hlo {

using Reasons = llvm::DenseMap<mlir::Operation *, std::string>;

/// Pads each tensor whose sizes depend on the data to the most that they can be. The inputs must be
/// static. See PaddedOutputs.h for the outputs. If some ops cannot be made so, it gives those with
/// the reasons, and the function computes what it did.
Reasons padToBounds(Function function);

} // namespace lathe::hlo
