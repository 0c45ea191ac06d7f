#include "format/read/Outlines.h"
#include "formats/hlo/Decode.h"
#include "formats/hlo/form/Diagnostics.h"
#include "formats/hlo/form/Dialects.h"
#include "formats/hlo/form/Normalize.h"
#include "formats/hlo/text/HexConstants.h"
#include "ir/dialect/MlirText.h"
#include "mlir/Parser/Parser.h"
#include "support/Refusal.h"

namespace lathe::hlo {
namespace {

constexpr StringRef kByteOrderMark = "\xef\xbb\xbf";

/// Today's spelling of `word`, which `rest` follows.
StringRef modernize(StringRef word, StringRef rest) {
  if (word == "func" || word == "builtin.func") {
    StringRef next = takeSignificant(rest);
    if (next.starts_with("@") || next == "private" || next == "public")
      return "func.func";
  }
  if (word == "constant" || word == "std.constant" || word == "arith.constant")
    if (rest.starts_with(" dense"))
      return "stablehlo.constant";
  if (word == "\"std.return\"" && rest.starts_with("("))
    return "\"func.return\"";
  return word;
}

/// The text line for line, with old spellings replaced, and with large constants as references into
/// `digits`.
struct PreparedText {
  explicit PreparedText(const Encoded &encoded) {
    StringRef rest = encoded.bytes;
    rest.consume_front(kByteOrderMark);
    while (!rest.empty())
      if (StringRef token = takeToken(rest);
          token != "dense" || !encoded.file || !setAside(rest, *encoded.file))
        text += modernize(token, rest);
  }

  /// Takes the `<"0x...">` of a large constant op.
  bool setAside(StringRef &rest, const MappedFile &file) {
    StringRef before = text;
    bool isValue = before.ends_with("constant ") || before.ends_with("constant\"() <{value = ") ||
                   before.ends_with("constant\"() {value = ");
    StringRef hex = isValue ? takeLargeHex(rest) : "";
    if (hex.empty())
      return false;
    text += format("#stablehlo<digits {0}>", digits.size());
    digits.push_back(hex);
    file.evict(hex);
    return true;
  }

  std::string text;
  std::vector<StringRef> digits;
};

} // namespace

bool isText(StringRef bytes) {
  bytes.consume_front(kByteOrderMark);
  StringRef rest = bytes, first = takeSignificant(rest).trim('"');
  bool isAlias = first.size() > 1 && (first[0] == '#' || first[0] == '!');
  if (isAlias ? takeSignificant(rest) != "="
              : !llvm::is_contained({"module", "func", "builtin", "sdy"}, first.split('.').first))
    return false;
  // Other dialects are written in the same syntax. The first op that has a dialect decides.
  bool isResult = false;
  while (!rest.empty()) {
    StringRef token = takeSignificant(rest);
    if (token == "=" && isResult) {
      auto [dialect, op] = takeSignificant(rest).trim('"').split('.');
      if (llvm::is_contained({"stablehlo", "mhlo", "chlo", "sdy"}, dialect))
        return true;
      if (!op.empty() && (dialect.starts_with("tf") || dialect == "lathe"))
        return false;
    }
    isResult = token.starts_with("%") ||
               (isResult && !token.empty() && (token == ":" || llvm::isDigit(token.front())));
  }
  return !bytes.contains("tf.entry_function") && !bytes.contains("\"tf.") &&
         !bytes.contains("tf_executor.") && !bytes.contains("lathe.");
}

static Module parse(const PreparedText &prepared, const Encoded &encoded,
                    mlir::MLIRContext *context) {
  loadDialects(context);
  if (encoded.file)
    encoded.file->evict(encoded.bytes);
  requireSafeText(prepared.text);
  Module module;
  refuseOnFailure(context, [&] {
    module = mlir::parseSourceString<mlir::ModuleOp>(
        prepared.text, mlir::ParserConfig(context, /*verifyAfterParse=*/false),
        encoded.file ? encoded.file->path() : "module");
    return mlir::success(module.get() != nullptr);
  });
  return module;
}

Outline outlineText(const Encoded &encoded) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  Module module = parse(PreparedText(encoded), encoded, &context);
  SmallVector<Function> functions;
  module->walk([&](Function function) { functions.push_back(function); });
  return outlineOf(functions);
}

Module decodeText(const Encoded &encoded, mlir::MLIRContext *context) {
  PreparedText prepared(encoded);
  Module module = parse(prepared, encoded, context);
  normalize(*module);
  SmallVector<std::pair<mlir::Operation *, mlir::OpaqueAttr>> references;
  module->walk([&](mlir::Operation *op) {
    if (auto reference = op->getAttrOfType<mlir::OpaqueAttr>("value"))
      references.emplace_back(op, reference);
  });
  for (auto [op, reference] : references) {
    size_t index = 0;
    if (StringRef data = reference.getAttrData(); data.consume_front("digits ") &&
                                                  !data.getAsInteger(10, index) &&
                                                  index < prepared.digits.size())
      op->setAttr("value", hexAttribute(reference.getType(),
                                        std::exchange(prepared.digits[index], {}), encoded.file));
  }
  return module;
}

} // namespace lathe::hlo
