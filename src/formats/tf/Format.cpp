#include "formats/tf/Format.h"

#include "format/Format.h"
#include "formats/tf/Bridge.h"
#include "formats/tf/dialect/Executor.h"
#include "formats/tf/dialect/GlobalShapes.h"
#include "formats/tf/dialect/KnownOps.h"
#include "formats/tf/lower/Lower.h"
#include "formats/tf/read/Sources.h"

namespace lathe::tf {

static std::unique_ptr<Source> open(StringRef path) {
  std::unique_ptr<Source> source = openSavedModel(path);
  if (source || llvm::sys::fs::is_directory(path))
    return source;
  FileRef file = MappedFile::open(path);
  source = openGraphDef(file);
  return source ? std::move(source) : openText(file);
}

void registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<TfDialect, TypeDialect, DTensorDialect, ExecutorDialect, SavedModelDialect>();
  registry.addExtension(addKnownOps);
}

static void registerPasses() {
  registerFlattenIslands();
  registerAnnotateShapes();
  registerLowering();
  registerHoisting();
}

} // namespace lathe::tf

namespace lathe {
extern const Format tfFormat = {.open = tf::open,
                                .suffixes = {".pb", ".pbtxt"},
                                .key = "tensorflow",
                                .title = "TensorFlow",
                                .supportedOps = tf::supportedOps,
                                .remarksOnOps = tf::bridgeCoverage,
                                .registerDialects = tf::registerDialects,
                                .registerPasses = tf::registerPasses,
                                .modernizeText = tf::modernizeText};
} // namespace lathe
