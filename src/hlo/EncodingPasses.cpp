#include "hlo/EncodingPasses.h"

#include "hlo/Decode.h"
#include "hlo/Encode.h"
#include "hlo/form/Dialects.h"
#include "hlo/form/Normalize.h"
#include "support/Names.h"
#include "support/OutputFiles.h"
#include "support/Refusal.h"

namespace lathe::hlo {
namespace {

/// A pass over a module and the file in its option `path`.
template <typename Derived>
struct FilePass : mlir::PassWrapper<Derived, mlir::OperationPass<mlir::ModuleOp>> {
  FilePass() = default;
  FilePass(const FilePass &other) : FilePass::PassWrapper(other) {}

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    addDialects(registry);
  }
  void runOnOperation() override {
    try {
      Derived::apply(this->getOperation(), path);
    } catch (const Refusal &refusal) {
      mlir::emitError(this->getOperation().getLoc(), refusal.what());
      this->signalPassFailure();
    }
  }

  mlir::Pass::Option<std::string> path{*this, "path", llvm::cl::desc("The file")};
};

struct DecodePass : FilePass<DecodePass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(DecodePass)
  StringRef getArgument() const override { return "hlo-decode"; }
  StringRef getDescription() const override {
    return "Replace the module by the StableHLO, jax.export file or HLO proto at `path`";
  }

  static void apply(mlir::ModuleOp module, StringRef path) {
    FileRef file = MappedFile::open(path);
    const Decoder *decoder = findDecoder(file->bytes());
    LATHE_REQUIRE(decoder, "{0} holds no StableHLO and no HLO", quoted(path));
    Module decoded = decoder->decode({file->bytes(), file}, module.getContext());
    module.getBodyRegion().takeBody(decoded->getBodyRegion());
    module->setAttrs(decoded.get()->getAttrDictionary());
  }
};

struct EncodePass : FilePass<EncodePass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(EncodePass)
  StringRef getArgument() const override { return "hlo-encode"; }
  StringRef getDescription() const override {
    return "Write StableHLO to `path`: an artifact for .mlirbc, a proto for .pb, or else text";
  }

  static void apply(mlir::ModuleOp module, StringRef path) {
    auto *encode = path.ends_with(".mlirbc") ? encodeBytecode
                   : path.ends_with(".pb")   ? encodeProto
                                             : encodeText;
    normalize(module);
    OutputFiles files;
    encode(module, files.create(path));
    files.commit();
  }
};

} // namespace

void registerEncodingPasses() {
  mlir::PassRegistration<DecodePass>();
  mlir::PassRegistration<EncodePass>();
}

} // namespace lathe::hlo
