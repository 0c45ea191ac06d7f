#include "formats/tf/Format.h"

#include "formats/tf/dialect/Executor.h"
#include "formats/tf/dialect/GlobalShapes.h"
#include "formats/tf/lower/Lower.h"
#include "formats/tf/read/Sources.h"

namespace lathe::tf {

std::unique_ptr<Source> open(StringRef path) {
  std::unique_ptr<Source> source = openSavedModel(path);
  if (source || llvm::sys::fs::is_directory(path))
    return source;
  FileRef file = MappedFile::open(path);
  source = openGraphDef(file);
  return source ? std::move(source) : openText(file);
}

void registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<TfDialect, TypeDialect, DTensorDialect, ExecutorDialect, SavedModelDialect>();
}

void registerPasses() {
  registerFlattenIslands();
  registerAnnotateShapes();
  registerLowering();
  registerHoisting();
}

} // namespace lathe::tf
