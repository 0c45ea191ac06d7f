#include "formats/hlo/Format.h"

#include "format/read/Outlines.h"
#include "formats/hlo/Decode.h"
#include "formats/hlo/form/Dialects.h"
#include "formats/hlo/jax/CallingConvention.h"
#include "formats/hlo/lower/Lower.h"
#include "formats/hlo/lower/Shardings.h"
#include "formats/hlo/proto/Attributes.h"
#include "ir/build/Emitter.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::hlo {
namespace {

class HloSource : public Source {
public:
  HloSource(FileRef file, const Decoder &decoder) : file(std::move(file)), decoder(decoder) {}

  std::string kind() const override { return decoder.kind.str(); }

  Program read(const Selection &selection, mlir::MLIRContext *context) override {
    Module module = decoder.decode({file->bytes(), file}, context);
    return lowerToLathe(*module, selection);
  }

  Outline outline(const Selection &) override {
    if (decoder.outline)
      return decoder.outline({file->bytes(), file});
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    Module module = decoder.decode({file->bytes(), file}, &context);
    return outlineOf(llvm::to_vector(module->getOps<Function>()));
  }

private:
  FileRef file;
  const Decoder &decoder;
};

} // namespace

const Decoder *findDecoder(StringRef bytes) {
  static constexpr Decoder kDecoders[] = {
      {"StableHLO artifact", isBytecode, decodeBytecode},
      {"StableHLO text", isText, decodeText, outlineText},
      {"jax.export file", isExport, decodeExport},
      {"HLO text", isHloText, decodeHloText, outlineHloText},
      {"HLO proto", isProto, decodeProto, outlineProto},
  };
  for (const Decoder &decoder : kDecoders)
    if (decoder.recognizes(bytes))
      return &decoder;
  return nullptr;
}

std::unique_ptr<Source> open(StringRef path) {
  if (llvm::sys::fs::is_directory(path))
    return nullptr;
  FileRef file = MappedFile::open(path);
  const Decoder *decoder = findDecoder(file->bytes());
  return decoder ? std::make_unique<HloSource>(file, *decoder) : nullptr;
}

Vals emitModuleCall(StringRef artifact, const FileRef &file, ArrayRef<Val> operands,
                    ArrayRef<StringRef> platforms) {
  auto *decode = isBytecode(artifact) ? decodeBytecode : decodeText;
  Module module = decode({artifact, file}, Emitter::current().context());
  choosePlatform(*module, platforms);
  return emitMain(*module, operands);
}

Val withSharding(Val x, StringRef serialized, IntsRef open) {
  proto::Sharding sharding;
  if (serialized.empty() || !sharding.ParseFromString(serialized.str()))
    return x;
  return applyTiling(x, shardingText(sharding), open);
}

void registerDialects(mlir::DialectRegistry &registry) { addDialects(registry); }

} // namespace lathe::hlo
