#include "hlo/Decode.h"
#include "hlo/form/Diagnostics.h"
#include "hlo/form/Dialects.h"
#include "hlo/form/Extent.h"
#include "hlo/form/Normalize.h"
#include "hlo/text/HexConstants.h"
#include "mlir/Parser/Parser.h"
#include "support/Limits.h"
#include "support/Refusal.h"

namespace lathe::hlo {
namespace {

constexpr StringRef kByteOrderMark = "\xef\xbb\xbf";

bool isWordPart(char c) { return llvm::isAlnum(c) || c == '_' || c == '.' || c == '$'; }

/// Takes a comment, a string, a word with any sigil, or one character.
StringRef takeToken(StringRef &text) {
  size_t length = 1;
  if (text.starts_with("//")) {
    length = text.find('\n');
  } else if (text.front() == '"') {
    auto isEscaped = [&](size_t at) { return (at - text.take_front(at).rtrim('\\').size()) % 2; };
    length = text.find('"', 1);
    while (length != StringRef::npos && isEscaped(length))
      length = text.find('"', length + 1);
    length += length != StringRef::npos;
  } else if (text.starts_with("->")) {
    length = 2;
  } else if (isWordPart(text.front()) || StringRef("%@#!^").contains(text.front())) {
    length += text.drop_front().take_while(isWordPart).size();
  }
  StringRef token = text.take_front(length);
  text = text.drop_front(token.size());
  return token;
}

/// The next token that is no space and no comment.
StringRef takeSignificant(StringRef &text) {
  while (!(text = text.ltrim()).empty())
    if (StringRef token = takeToken(text); !token.starts_with("//"))
      return token;
  return {};
}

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

/// Text that MLIR's parser can take, line for line: old spellings are replaced, brackets are not
/// nested so deep as to overflow its stack, and large constants are references into `digits`.
struct PreparedText {
  explicit PreparedText(const Encoded &encoded) {
    StringRef rest = encoded.bytes;
    rest.consume_front(kByteOrderMark);
    int64_t depth = 0;
    while (!rest.empty()) {
      StringRef token = takeToken(rest);
      if (token == "dense" && encoded.file && setAside(rest, *encoded.file))
        continue;
      if (StringRef("([{<").contains(token.front()))
        LATHE_REQUIRE(++depth <= 4 * limits::kNesting, "brackets are nested more than {0} deep",
                      4 * limits::kNesting);
      else if (StringRef(")]}>").contains(token.front()) && depth > 0)
        --depth;
      measureAliases(token, rest, depth);
      text += modernize(token, rest);
    }
  }

  /// Follows `#name = ...` and `!name = ...`, whose definitions may use earlier ones.
  void measureAliases(StringRef token, StringRef rest, int64_t depth) {
    if (token.front() != '#' && token.front() != '!') {
      if (depth == 0 && (token.contains("module") || token.contains("func")))
        alias = nullptr;
    } else if (depth == 0 && takeSignificant(rest) == "=") {
      alias = &aliases[token];
    } else if (alias && aliases.contains(token)) {
      alias->include(aliases.lookup(token));
    }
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
  llvm::StringMap<Extent> aliases;
  /// The one that is being defined.
  Extent *alias = nullptr;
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

Module decodeText(const Encoded &encoded, mlir::MLIRContext *context) {
  loadDialects(context);
  PreparedText prepared(encoded);
  if (encoded.file)
    encoded.file->evict(encoded.bytes);
  Module module;
  refuseOnFailure(context, [&] {
    module = mlir::parseSourceString<mlir::ModuleOp>(
        prepared.text, mlir::ParserConfig(context), encoded.file ? encoded.file->path() : "module");
    return mlir::success(module.get() != nullptr);
  });
  normalize(*module);
  module->walk([&](mlir::Operation *op) {
    auto reference = op->getAttrOfType<mlir::OpaqueAttr>("value");
    StringRef data = reference ? reference.getAttrData() : "";
    size_t index = 0;
    if (data.consume_front("digits ") && !data.getAsInteger(10, index) &&
        index < prepared.digits.size())
      op->setAttr("value", hexAttribute(reference.getType(), prepared.digits[index], encoded.file));
  });
  return module;
}

} // namespace lathe::hlo
