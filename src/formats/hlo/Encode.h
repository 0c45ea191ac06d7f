// Writes a module of the form in form/Form.h. Constants are streamed, one at a time.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/raw_ostream.h"

namespace lathe::hlo {

/// Gives the stream. An encoder calls it as late as it can, so that a rehearsal meets its refusals.
using Opener = llvm::function_ref<llvm::raw_ostream &()>;

/// StableHLO text. An argument whose location is a name gets `loc("name")`.
void encodeText(mlir::ModuleOp module, Opener open);

/// A portable artifact. It refuses ops outside StableHLO, CHLO's among them.
void encodeBytecode(mlir::ModuleOp module, Opener open);

/// An HloModuleProto. It refuses ops outside StableHLO, unknown sizes, and a module past 2 GB.
/// Values that a region uses from outside become its parameters, or copies if they are constants.
void encodeProto(mlir::ModuleOp module, Opener open);

} // namespace lathe::hlo
