#include "hlo/Decode.h"
#include "hlo/Encode.h"
#include "support/Refusal.h"

namespace lathe::hlo {

// TODO: the binary encodings are not built yet.
bool isBytecode(StringRef) { return false; }
bool isExport(StringRef) { return false; }
bool isProto(StringRef) { return false; }
Module decodeBytecode(const Encoded &, mlir::MLIRContext *) { refuse("not built yet"); }
Module decodeExport(const Encoded &, mlir::MLIRContext *) { refuse("not built yet"); }
Module decodeProto(const Encoded &, mlir::MLIRContext *) { refuse("not built yet"); }
void encodeBytecode(mlir::ModuleOp, llvm::raw_ostream &) { refuse("not built yet"); }
void encodeProto(mlir::ModuleOp, llvm::raw_ostream &) { refuse("not built yet"); }

} // namespace lathe::hlo
