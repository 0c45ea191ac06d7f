#include "formats/hlo/form/OpTable.h"
#include "formats/hlo/text/Parse.h"

namespace lathe::hlo {
namespace {

using Delimiter = mlir::AsmParser::Delimiter;
using mlir::failure;
using mlir::ParseResult;
using mlir::success;

ParseResult parseFields(mlir::AsmParser &parser, mlir::Attribute &value) {
  mlir::NamedAttrList fields;
  StringRef name;
  while (succeeded(parser.parseOptionalKeyword(&name))) {
    if (parser.parseEqual() || parseValue(parser, value))
      return failure();
    fields.set(name, value);
    (void)parser.parseOptionalComma();
  }
  value = fields.getDictionary(parser.getContext());
  return success();
}

/// One tensor's `[b, 0, 1, f]`. `fields` are those of its two letters and of its digits.
ParseResult parseLayout(mlir::AsmParser &parser, ArrayRef<Field> fields, mlir::NamedAttrList &out) {
  mlir::Builder &builder = parser.getBuilder();
  mlir::Attribute list;
  if (parseValue(parser, list))
    return failure();
  auto labels = dyn_cast<mlir::ArrayAttr>(list);
  SmallVector<mlir::Attribute> wanted = {builder.getStringAttr(fields[0].keyword),
                                         builder.getStringAttr(fields[1].keyword)};
  while (labels && wanted.size() < labels.size())
    wanted.push_back(builder.getI64IntegerAttr(wanted.size() - 2));
  Ints positions;
  for (mlir::Attribute label : wanted) {
    if (!labels || !llvm::is_contained(labels, label))
      return parser.emitError(parser.getCurrentLocation(), "the dimensions lack ") << label;
    positions.push_back(llvm::find(labels, label) - labels.begin());
  }
  out.set(fields[0].name, builder.getI64IntegerAttr(positions[0]));
  out.set(fields[1].name, builder.getI64IntegerAttr(positions[1]));
  out.set(fields[2].name, builder.getDenseI64ArrayAttr(IntsRef(positions).drop_front(2)));
  return success();
}

/// Passes over one token of Shardy's syntax, and counts the brackets that are open.
bool skipToken(mlir::AsmParser &parser, int64_t &depth) {
  if (!parser.parseOptionalLess() || !parser.parseOptionalLSquare() ||
      !parser.parseOptionalLBrace() || !parser.parseOptionalLParen())
    return ++depth, true;
  if (!parser.parseOptionalGreater() || !parser.parseOptionalRSquare() ||
      !parser.parseOptionalRBrace() || !parser.parseOptionalRParen())
    return --depth, true;
  std::string text;
  mlir::StringAttr symbol;
  int64_t number = 0;
  if (!parser.parseOptionalComma() || !parser.parseOptionalEqual() ||
      !parser.parseOptionalColon() || !parser.parseOptionalQuestion() ||
      !parser.parseOptionalArrow() || !parser.parseOptionalKeywordOrString(&text) ||
      !parser.parseOptionalSymbolName(symbol))
    return true;
  return !parser.parseInteger(number);
}

} // namespace

ParseResult parseValue(mlir::AsmParser &parser, mlir::Attribute &value) {
  mlir::Builder &builder = parser.getBuilder();
  if (peek(parser) == '[') {
    SmallVector<mlir::Attribute> elements;
    if (parser.parseCommaSeparatedList(Delimiter::Square,
                                       [&] { return parseValue(parser, elements.emplace_back()); }))
      return failure();
    value = builder.getArrayAttr(elements);
    return success();
  }
  if (succeeded(parser.parseOptionalLess()))
    return failure(parseFields(parser, value) || parser.parseGreater());

  // MLIR's own parser would take the op's type for that of an integer or a string before it.
  int64_t integer = 0;
  if (!llvm::isAlpha(peek(parser)))
    if (mlir::OptionalParseResult parsed = parser.parseOptionalInteger(integer); parsed.has_value())
      return value = builder.getI64IntegerAttr(integer), *parsed;
  if (peek(parser) != '"')
    if (mlir::OptionalParseResult parsed = parser.parseOptionalAttribute(value); parsed.has_value())
      return *parsed;
  std::string word;
  if (parser.parseKeywordOrString(&word))
    return failure();
  value = builder.getStringAttr(word);
  return success();
}

ParseResult parseConvolutionDimensions(mlir::AsmParser &parser, mlir::Attribute &value) {
  if (succeeded(parser.parseOptionalKeyword("raw")))
    return parseFields(parser, value);
  ArrayRef<Field> fields = structFields("conv");
  mlir::NamedAttrList numbers;
  if (parseLayout(parser, fields, numbers) || parser.parseKeyword("x") ||
      parseLayout(parser, fields.drop_front(3), numbers) || parser.parseArrow() ||
      parseLayout(parser, fields.drop_front(6), numbers))
    return failure();
  value = numbers.getDictionary(parser.getContext());
  return success();
}

ParseResult parseShardy(mlir::AsmParser &parser, StringRef mnemonic, mlir::Attribute &value) {
  const char *begin = parser.getCurrentLocation().getPointer(), *last = begin;
  int64_t depth = 0;
  do {
    last = parser.getCurrentLocation().getPointer();
    if (!skipToken(parser, depth))
      return failure();
  } while (depth > 0);
  std::string text(begin, last + 1);
  if (mnemonic == "sharding_per_value")
    text = "<" + text + ">";
  mlir::Builder &builder = parser.getBuilder();
  value = mlir::OpaqueAttr::get(builder.getStringAttr("sdy"), mnemonic.str() + text,
                                builder.getNoneType());
  return success();
}

mlir::Attribute parseDialectAttribute(mlir::DialectAsmParser &parser, StringRef dialect,
                                      mlir::Type type) {
  mlir::Builder &builder = parser.getBuilder();
  StringRef text = parser.getFullSymbolSpec();
  // An enum is `precision HIGH`, once in quotes, or `result_accuracy_mode<HIGHEST>`.
  StringRef bare = text.trim('"');
  StringRef mnemonic = bare.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
  if (findEnum(mnemonic))
    return builder.getStringAttr(bare.drop_front(mnemonic.size()).trim(" <>"));
  if (structFields(mnemonic).empty())
    return mlir::OpaqueAttr::get(builder.getStringAttr(dialect), text,
                                 type ? type : builder.getNoneType());
  mlir::Attribute value;
  auto *parseBody = mnemonic == "conv" ? parseConvolutionDimensions : parseFields;
  if (parser.parseKeyword(mnemonic) || parser.parseLess() || parseBody(parser, value) ||
      parser.parseGreater())
    return {};
  return value;
}

} // namespace lathe::hlo
