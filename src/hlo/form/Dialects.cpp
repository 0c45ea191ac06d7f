#include "hlo/form/Dialects.h"

#include "hlo/Encode.h"
#include "support/Refusal.h"

namespace lathe::hlo {

// TODO: no encoding is built yet.
void addDialects(mlir::DialectRegistry &registry) {}
void loadDialects(mlir::MLIRContext *context) { refuse("StableHLO is not built yet"); }
void encodeText(mlir::ModuleOp, llvm::raw_ostream &) { refuse("not built yet"); }
void encodeBytecode(mlir::ModuleOp, llvm::raw_ostream &) { refuse("not built yet"); }
void encodeProto(mlir::ModuleOp, llvm::raw_ostream &) { refuse("not built yet"); }

} // namespace lathe::hlo
