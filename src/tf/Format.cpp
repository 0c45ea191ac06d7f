#include "tf/Format.h"

#include "tf/dialect/Dialect.h"

namespace lathe::tf {

// TODO: no TensorFlow reader is built yet.
std::unique_ptr<Source> open(StringRef path) { return nullptr; }
void registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<TfDialect, TypeDialect, DTensorDialect>();
}
void registerPasses() {}
std::string modernizeText(StringRef text) { return text.str(); }

} // namespace lathe::tf
