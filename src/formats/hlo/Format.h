// XLA's formats: StableHLO, CHLO and MHLO text, VHLO bytecode, jax.export files and HLO.
#pragma once

#include "format/Source.h"

namespace lathe::hlo {

std::unique_ptr<Source> open(StringRef path);

/// Emits the main function of an XlaCallModule's `artifact` over `operands`. If `file` is
/// given, the artifact lies in it, and its weights are not copied.
Vals emitModuleCall(StringRef artifact, const FileRef &file, ArrayRef<Val> operands,
                    ArrayRef<StringRef> platforms);

/// `x` in the layout of a serialized OpSharding, which leaves the dimensions `open` undecided.
Val withSharding(Val x, StringRef serialized, IntsRef open);

/// Adds the dialects that are read, and their passes, to `lathe opt`.
void registerDialects(mlir::DialectRegistry &registry);
void registerPasses();

} // namespace lathe::hlo
