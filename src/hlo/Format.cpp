#include "hlo/Format.h"

#include "support/Refusal.h"

namespace lathe::hlo {

// TODO: no StableHLO reader is built yet.
std::unique_ptr<Source> open(StringRef path) { return nullptr; }
Vals emitModuleCall(StringRef artifact, ArrayRef<Val> operands, ArrayRef<StringRef> platforms) {
  refuse("the StableHLO reader is not built yet");
}
void registerDialects(mlir::DialectRegistry &registry) {}
void registerPasses() {}

} // namespace lathe::hlo
