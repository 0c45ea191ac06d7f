// The passes of `lathe opt` that work on StableHLO.
#include "formats/hlo/Decode.h"
#include "formats/hlo/Encode.h"
#include "formats/hlo/Format.h"
#include "formats/hlo/form/Dialects.h"
#include "formats/hlo/form/Normalize.h"
#include "formats/hlo/lower/Lower.h"
#include "formats/hlo/lower/RandomMarkers.h"
#include "mlir/Pass/Pass.h"
#include "support/Names.h"
#include "support/OutputFiles.h"
#include "support/Refusal.h"

namespace lathe::hlo {
namespace {

void replace(mlir::ModuleOp module, Module other) {
  module.getBodyRegion().takeBody(other->getBodyRegion());
  module->setAttrs(other.get()->getAttrDictionary());
}

void decode(mlir::ModuleOp module, StringRef path) {
  FileRef file = MappedFile::open(path);
  const Decoder *decoder = findDecoder(file->bytes());
  LATHE_REQUIRE(decoder, "{0} holds no StableHLO and no HLO", quoted(path));
  replace(module, decoder->decode({file->bytes(), file}, module.getContext()));
}

void encode(mlir::ModuleOp module, StringRef path) {
  auto *write = path.ends_with(".mlirbc") ? encodeBytecode
                : path.ends_with(".pb")   ? encodeProto
                                          : encodeText;
  normalize(module);
  OutputFiles files;
  write(module, [&]() -> llvm::raw_ostream & { return files.create(path); });
  files.commit();
}

void legalizeRandom(mlir::ModuleOp module, StringRef) {
  normalize(module);
  legalizeRandomMarkers(module);
}

void lower(mlir::ModuleOp module, StringRef) {
  normalize(module);
  replace(module, lowerToLathe(module, {}));
}

struct PassRow {
  StringRef flag, summary;
  void (*run)(mlir::ModuleOp, StringRef path);
  bool takesPath = false;
};

constexpr PassRow kPasses[] = {
    {"hlo-decode", "Replace the module by the StableHLO, jax.export file or HLO proto at `path`",
     decode, true},
    {"hlo-encode",
     "Write StableHLO to `path`: an artifact for .mlirbc, a proto for .pb, or else text", encode,
     true},
    {"legalize-jax-random", "Give JAX's marked random functions the runtime's generator",
     legalizeRandom},
    {"hlo-to-lathe", "Lower a module of StableHLO to the lathe dialect", lower},
};

/// Unlike a pass of `createProgramPass`, it needs StableHLO's dialects and may have an option.
class ModulePass : public mlir::PassWrapper<ModulePass, mlir::OperationPass<mlir::ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ModulePass)

  explicit ModulePass(const PassRow &row) : row(row) {
    if (row.takesPath)
      path.emplace(*this, "path", llvm::cl::desc("The file"));
  }
  ModulePass(const ModulePass &other) : ModulePass(other.row) {}

  StringRef getArgument() const override { return row.flag; }
  StringRef getDescription() const override { return row.summary; }
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    addDialects(registry);
  }

  void runOnOperation() override {
    try {
      row.run(getOperation(), path ? StringRef(path->getValue()) : "");
    } catch (const std::exception &error) {
      mlir::emitError(getOperation().getLoc(), error.what());
      signalPassFailure();
    }
  }

private:
  const PassRow &row;
  std::optional<Option<std::string>> path;
};

} // namespace

void registerPasses() {
  for (const PassRow &row : kPasses)
    mlir::registerPass([&row] { return std::make_unique<ModulePass>(row); });
}

} // namespace lathe::hlo
