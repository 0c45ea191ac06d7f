#include "tf/Format.h"

#include "tf/dialect/Executor.h"

namespace lathe::tf {

// TODO: open the sources of read/, which need lowerToLathe.
std::unique_ptr<Source> open(StringRef path) { return nullptr; }

void registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<TfDialect, TypeDialect, DTensorDialect, ExecutorDialect, SavedModelDialect>();
}

void registerPasses() { registerFlattenIslands(); }

} // namespace lathe::tf
