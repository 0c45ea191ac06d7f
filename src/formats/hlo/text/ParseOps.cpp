// The pretty syntax. Nearly every op is operands and `keyword = value` clauses, then attributes,
// then types, so one loop reads them, and the op table says what each keyword means.
#include "formats/hlo/form/OpTable.h"
#include "formats/hlo/text/Parse.h"

#include "llvm/ADT/StringSwitch.h"

namespace lathe::hlo {
namespace {

using Argument = mlir::OpAsmParser::Argument;
using Delimiter = mlir::AsmParser::Delimiter;
using Operand = mlir::OpAsmParser::UnresolvedOperand;
using mlir::failure;
using mlir::ParseResult;
using mlir::success;

class OpParser {
public:
  OpParser(mlir::OpAsmParser &parser, mlir::OperationState &state)
      : parser(parser), state(state), builder(parser.getBuilder()),
        name(state.name.stripDialect()) {
    bool isMhlo = state.name.getDialectNamespace() == "mhlo";
    row = findOp(isMhlo ? "stablehlo." + name.str() : state.name.getStringRef().str());
    if (row)
      fields = row->fields;
  }

  ParseResult parse() {
    auto method = llvm::StringSwitch<ParseResult (OpParser::*)()>(name)
                      .Case("constant", &OpParser::parseConstant)
                      .Cases({"return", "optimization_barrier"}, &OpParser::parsePassThrough)
                      .Case("reduce", &OpParser::parseReduce)
                      .Case("while", &OpParser::parseWhile)
                      .Case("mesh", &OpParser::parseMesh)
                      .Cases({"manual_computation", "named_computation"}, &OpParser::parseWithBody)
                      .Default(&OpParser::parsePlain);
    return (this->*method)();
  }

private:
  ParseResult error(const llvm::Twine &message) {
    return parser.emitError(parser.getCurrentLocation(), message);
  }
  bool accept(StringRef keyword) { return succeeded(parser.parseOptionalKeyword(keyword)); }
  ParseResult set(StringRef attribute, mlir::Attribute value) {
    state.attributes.set(attribute, value);
    return success();
  }
  ParseResult parseInto(StringRef attribute) {
    mlir::Attribute value;
    return failure(parseValue(parser, value) || set(attribute, value));
  }
  ParseResult parseInto(const Field &field) {
    mlir::Attribute value;
    if (field.kind != Kind::Shardy)
      return parseInto(field.name);
    return failure(parseShardy(parser, field.type, value) || set(field.name, value));
  }
  /// The first field of a kind that has no keyword and no value yet.
  const Field *nextPositional(Kind kind) const {
    for (const Field &field : fields)
      if (field.kind == kind && field.keyword.empty() && !state.attributes.get(field.name))
        return &field;
    return nullptr;
  }
  ParseResult resolve(mlir::TypeRange types) {
    return parser.resolveOperands(operands, types, parser.getNameLoc(), state.operands);
  }
  ParseResult parseAttributes() { return parser.parseOptionalAttrDict(state.attributes); }

  ParseResult parsePlain() { return failure(parseClauses() || parseAttributes() || parseTypes()); }

  ParseResult parseClauses() {
    for (bool isDone = false; !isDone; (void)parser.parseOptionalComma())
      if (parseClause(isDone))
        return failure();
    return success();
  }

  ParseResult parseClause(bool &isDone) {
    char next = peek(parser);
    if (const Field *field = nextPositional(Kind::Shardy); field && StringRef("<[{").contains(next))
      return parseInto(*field);
    if (next == '%')
      return parser.parseOperand(operands.emplace_back());
    if (next == '(')
      return failure(parser.parseLParen() || parseClauses() || parser.parseRParen());
    if (next == '[' && name == "get_tuple_element")
      return failure(parser.parseLSquare() || parseInto("index") || parser.parseRSquare());
    if (next == '[')
      return parseRanges();
    if (next == '"')
      return parseInto("name");
    if (mlir::StringAttr target; next == '@')
      return failure(parser.parseSymbolName(target) || set("call_target_name", target));
    if (llvm::isAlpha(next))
      return parseWord();
    isDone = true;
    return success();
  }

  ParseResult parseWord() {
    StringRef word;
    if (parser.parseKeyword(&word))
      return failure();
    if (succeeded(parser.parseOptionalEqual()))
      return parseKeyed(word);
    const Field *field = nextPositional(Kind::Enum);
    return field ? set(field->name, builder.getStringAttr(word)) : error("unexpected " + word);
  }

  ParseResult parseKeyed(StringRef keyword) {
    if (keyword == "batching_dims" || keyword == "contracting_dims")
      return parseDotDimensions(keyword.drop_back(StringRef("dims").size()));
    if (mlir::Attribute numbers; keyword == "dim_numbers")
      return failure(parseConvolutionDimensions(parser, numbers) ||
                     set("dimension_numbers", numbers));
    if (keyword == "window")
      return failure(parser.parseLBrace() || parseClauses() || parser.parseRBrace());
    if (keyword == "format")
      return parseFloatFormat();
    for (const Field &field : fields)
      if (field.keyword == keyword)
        return parseInto(field);
    if (row && !llvm::is_contained({"is_stable", "allowed_direction"}, keyword))
      return error("has no '" + keyword + "'");
    return parseInto(keyword);
  }

  /// `[0] x [1]`
  ParseResult parseDotDimensions(StringRef role) {
    mlir::Attribute lhs, rhs;
    if (parseValue(parser, lhs) || parser.parseKeyword("x") || parseValue(parser, rhs))
      return failure();
    mlir::NamedAttrList numbers(llvm::dyn_cast_if_present<mlir::DictionaryAttr>(
        state.attributes.get("dot_dimension_numbers")));
    numbers.set(("lhs_" + role + "dimensions").str(), lhs);
    numbers.set(("rhs_" + role + "dimensions").str(), rhs);
    return set("dot_dimension_numbers", numbers.getDictionary(builder.getContext()));
  }

  /// `e5m10`
  ParseResult parseFloatFormat() {
    StringRef text;
    int32_t exponent = 0, mantissa = 0;
    if (parser.parseKeyword(&text))
      return failure();
    if (!text.consume_front("e") || text.consumeInteger(10, exponent) || !text.consume_front("m") ||
        text.getAsInteger(10, mantissa))
      return error("expected a format such as e5m10");
    return failure(set("exponent_bits", builder.getI32IntegerAttr(exponent)) ||
                   set("mantissa_bits", builder.getI32IntegerAttr(mantissa)));
  }

  /// `[0:4, 1:8:2]`
  ParseResult parseRanges() {
    Ints starts, limits, strides;
    auto parseRange = [&] {
      strides.push_back(1);
      return failure(parser.parseInteger(starts.emplace_back()) || parser.parseColon() ||
                     parser.parseInteger(limits.emplace_back()) ||
                     (!parser.parseOptionalColon() && parser.parseInteger(strides.back())));
    };
    return failure(parser.parseCommaSeparatedList(Delimiter::Square, parseRange) ||
                   set("start_indices", builder.getDenseI64ArrayAttr(starts)) ||
                   set("limit_indices", builder.getDenseI64ArrayAttr(limits)) ||
                   set("strides", builder.getDenseI64ArrayAttr(strides)));
  }

  /// `: (a, b) -> c`, `: a, b -> c`, or the result's type, from which the operands' follow.
  ParseResult parseTypes() {
    SmallVector<mlir::Type> types;
    if (parser.parseColonTypeList(types) || parser.parseOptionalArrowTypeList(state.types))
      return failure();
    if (auto function = dyn_cast<mlir::FunctionType>(types.front())) {
      state.addTypes(function.getResults());
      return resolve(function.getInputs());
    }
    if (!state.types.empty())
      return resolve(types);
    mlir::Type result = types.back();
    if (!row || !row->results.allows(0))
      state.addTypes(result);
    if (auto tuple = dyn_cast<mlir::TupleType>(result); tuple && name == "tuple")
      return resolve(tuple.getTypes());
    if (auto tensor = dyn_cast<mlir::TensorType>(result); tensor && name == "complex")
      if (auto complex = dyn_cast<mlir::ComplexType>(tensor.getElementType()))
        types = {tensor.clone(complex.getElementType())};
    types.resize(operands.size(), mlir::Type(types.back()));
    return resolve(types);
  }

  ParseResult parseConstant() {
    if (peek(parser) == '(')
      return parsePlain();
    mlir::TypedAttr value;
    if (parseAttributes() || parser.parseAttribute(value))
      return failure();
    state.addTypes(value.getType());
    return set("value", value);
  }

  ParseResult parsePassThrough() {
    SmallVector<mlir::Type> types;
    if (parseAttributes())
      return failure();
    if (succeeded(parser.parseOptionalLParen()))
      return parser.parseRParen();
    if (parser.parseOperandList(operands) || parseAttributes() ||
        parser.parseOptionalColonTypeList(types))
      return failure();
    if (name != "return")
      state.addTypes(types);
    return resolve(types);
  }

  /// `(%x init: %a), (%y init: %b) [applies op] across dimensions = [1] : type [reducer ...]`
  ParseResult parseReduce() {
    SmallVector<Operand> inits;
    auto parsePair = [&] {
      return failure(parser.parseLParen() || parser.parseOperand(operands.emplace_back()) ||
                     parser.parseKeyword("init") || parser.parseColon() ||
                     parser.parseOperand(inits.emplace_back()) || parser.parseRParen());
    };
    StringRef applied;
    if (parser.parseCommaSeparatedList(parsePair) ||
        (accept("applies") && parser.parseKeyword(&applied)))
      return failure();
    operands.append(inits);
    if (parser.parseKeyword("across") || parser.parseKeyword("dimensions") || parser.parseEqual() ||
        parseInto("dimensions") || parseAttributes() || parseTypes())
      return failure();
    return applied.empty() ? parseReducer() : addReducer(applied);
  }

  /// Each pair holds one input's two arguments. The block has all the first ones first.
  ParseResult parseReducer() {
    SmallVector<Argument> firsts, seconds;
    if (parser.parseKeyword("reducer"))
      return failure();
    while (succeeded(parser.parseOptionalLParen()))
      if (parser.parseArgument(firsts.emplace_back(), true) || parser.parseComma() ||
          parser.parseArgument(seconds.emplace_back(), true) || parser.parseRParen())
        return failure();
    firsts.append(seconds);
    return parser.parseRegion(*state.addRegion(), firsts);
  }

  ParseResult addReducer(StringRef applied) {
    if (!applied.starts_with("stablehlo.") && !applied.starts_with("mhlo."))
      return error("cannot apply " + applied);
    mlir::Type type = state.operands.back().getType();
    mlir::Location location = state.location;
    mlir::OpBuilder body(builder.getContext());
    mlir::Block *block =
        body.createBlock(state.addRegion(), {}, {type, type}, {location, location});
    mlir::Operation *op =
        body.create(location, body.getStringAttr(applied), block->getArguments(), type);
    body.create(location, body.getStringAttr("stablehlo.return"), op->getResults());
    return success();
  }

  /// `(%i = %start) : type [attributes {...}] cond {...} do {...}`
  ParseResult parseWhile() {
    SmallVector<Argument> arguments;
    if (parser.parseAssignmentList(arguments, operands) ||
        parser.parseOptionalColonTypeList(state.types) || resolve(state.types))
      return failure();
    for (auto [argument, type] : llvm::zip(arguments, state.types))
      argument.type = type;
    return failure(parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                   parser.parseKeyword("cond") ||
                   parser.parseRegion(*state.addRegion(), arguments) || parser.parseKeyword("do") ||
                   parser.parseRegion(*state.addRegion(), arguments));
  }

  /// `@mesh = <["x"=2]>`
  ParseResult parseMesh() {
    mlir::StringAttr symbol;
    return failure(parser.parseSymbolName(symbol) || set("sym_name", symbol) ||
                   parser.parseEqual() || parseInto({"mesh", Kind::Shardy, "mesh"}) ||
                   parseAttributes());
  }

  /// `[<"name">](%x) keyword=value... (%argument: type) {...} : type`
  ParseResult parseWithBody() {
    if ((!parser.parseOptionalLess() && (parseInto("name") || parser.parseGreater())) ||
        parser.parseOperandList(operands, Delimiter::Paren))
      return failure();
    while (llvm::isAlpha(peek(parser)))
      if (parseWord())
        return failure();
    SmallVector<Argument> arguments;
    return failure(parser.parseArgumentList(arguments, Delimiter::Paren, true) ||
                   parser.parseRegion(*state.addRegion(), arguments) || parseAttributes() ||
                   parseTypes());
  }

  mlir::OpAsmParser &parser;
  mlir::OperationState &state;
  mlir::Builder &builder;
  StringRef name;
  const OpRow *row;
  ArrayRef<Field> fields;
  SmallVector<Operand> operands;
};

} // namespace

mlir::ParseResult parsePrettyOp(mlir::OpAsmParser &parser, mlir::OperationState &state) {
  return OpParser(parser, state).parse();
}

} // namespace lathe::hlo
