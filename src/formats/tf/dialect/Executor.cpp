// The syntax and the verifiers of the tf_executor dialect.
#include "formats/tf/dialect/Executor.h"

#include "tf/ExecutorDialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "tf/ExecutorTypes.cpp.inc"
#define GET_OP_CLASSES
#include "tf/ExecutorOps.cpp.inc"

namespace lathe::tf {
namespace {

using mlir::OpAsmParser;
using mlir::OperationState;
using mlir::ParseResult;
using Operands = SmallVector<OpAsmParser::UnresolvedOperand>;

/// The types of the values, but not of the control edges, that a region's last op takes.
SmallVector<mlir::Type> endTypes(mlir::Region &region) {
  if (region.empty() || region.front().empty())
    return {};
  return llvm::filter_to_vector(region.front().back().getOperandTypes(),
                                [](mlir::Type type) { return !isa<ControlType>(type); });
}

template <typename End>
mlir::LogicalResult verifyEnd(mlir::Operation *op, mlir::TypeRange results) {
  mlir::Block &block = op->getRegion(0).front();
  if (block.getNumArguments() != 0 || block.empty() || !isa<End>(block.back()))
    return op->emitOpError() << "needs a block with no arguments that ends in "
                             << End::getOperationName();
  if (!llvm::equal(endTypes(op->getRegion(0)), results, areCompatible))
    return op->emitOpError("has results that differ from what its region gives");
  return mlir::success();
}

/// `frame "name" parallel_iterations 10 constant`, of which only the name bears on values.
ParseResult parseFrame(OpAsmParser &parser, OperationState &state) {
  mlir::StringAttr frame;
  mlir::Builder &builder = parser.getBuilder();
  if (parser.parseKeyword("frame") ||
      parser.parseAttribute(frame, builder.getNoneType(), "frame_name", state.attributes))
    return mlir::failure();
  if (int64_t count = 0; succeeded(parser.parseOptionalKeyword("parallel_iterations"))) {
    if (parser.parseInteger(count))
      return mlir::failure();
    state.addAttribute("parallel_iterations", builder.getI64IntegerAttr(count));
  }
  if (succeeded(parser.parseOptionalKeyword("constant")))
    state.addAttribute("is_constant", builder.getBoolAttr(true));
  return mlir::success();
}

/// The short form of each op of control flow gives one type. Its operands and results are letters:
/// that type, a predicate, an index or a token. Control edges follow both.
struct FlowSyntax {
  StringRef name, operands, results;
};
constexpr FlowSyntax kFlowOps[] = {{"Switch", "Tp", "TTc"},
                                   {"Merge", "TT", "Tic"},
                                   {"Enter", "T", "Tc"},
                                   {"Exit", "T", "Tc"},
                                   {"LoopCond", "T", "Tc"},
                                   {"NextIteration.Source", "", "Tkc"},
                                   {"NextIteration.Sink", "kT", ""},
                                   {"ControlTrigger", "", "c"}};

const FlowSyntax *syntaxOf(StringRef name) {
  const auto *found = llvm::find_if(
      kFlowOps, [&](const FlowSyntax &syntax) { return syntax.name == name.split('.').second; });
  return found == std::end(kFlowOps) ? nullptr : found;
}

ParseResult parseFlowOp(OpAsmParser &parser, OperationState &state) {
  const FlowSyntax &syntax = *syntaxOf(state.name.getStringRef());
  mlir::Builder &builder = parser.getBuilder();
  llvm::SMLoc place = parser.getCurrentLocation();
  Operands operands, rest;
  mlir::Type given;
  if (parser.parseOperandList(operands, OpAsmParser::Delimiter::OptionalSquare) ||
      parser.parseOperandList(rest) || (syntax.name == "Enter" && parseFrame(parser, state)) ||
      (syntax.results != "c" && parser.parseColonType(given)))
    return mlir::failure();
  operands.append(rest);
  auto typeOf = [&](char letter) -> mlir::Type {
    if (letter == 'p' || letter == 'i')
      return mlir::RankedTensorType::get({}, builder.getIntegerType(letter == 'p' ? 1 : 32));
    if (letter == 'k')
      return builder.getType<TokenType>();
    return letter == 'T' ? given : builder.getType<ControlType>();
  };
  SmallVector<mlir::Type> inputs = llvm::map_to_vector(syntax.operands, typeOf);
  state.types = llvm::map_to_vector(syntax.results, typeOf);
  if (auto full = llvm::dyn_cast_if_present<mlir::FunctionType>(given)) {
    inputs.assign(full.getInputs());
    state.types.assign(full.getResults());
  }
  inputs.resize(std::max(inputs.size(), operands.size()), typeOf('c'));
  return mlir::failure(parser.resolveOperands(operands, inputs, place, state.operands) ||
                       parser.parseOptionalAttrDict(state.attributes));
}

/// Parses a region, whose end may be left out if it takes nothing.
template <typename End> ParseResult parseBody(OpAsmParser &parser, OperationState &state) {
  mlir::Region &body = *state.addRegion();
  if (parser.parseRegion(body))
    return mlir::failure();
  mlir::Block &block = body.empty() ? body.emplaceBlock() : body.back();
  if (block.empty() || !isa<End>(block.back())) {
    mlir::OpBuilder builder(parser.getContext());
    block.push_back(End::create(builder, state.location, mlir::ValueRange()));
  }
  return parser.parseOptionalAttrDict(state.attributes);
}

void printBody(mlir::OpAsmPrinter &printer, mlir::Operation *op) {
  printer << ' ';
  printer.printRegion(op->getRegion(0));
  printer.printOptionalAttrDict(op->getAttrs());
}

} // namespace

void ExecutorDialect::initialize() {
  // Flattening makes tf ops.
  getContext()->loadDialect<TfDialect>();
  addTypes<ControlType, TokenType>();
  addOperations<GraphOp, IslandOp, FetchOp, IslandYieldOp>();
  allowUnknownOperations();
}

std::optional<mlir::Dialect::ParseOpHook>
ExecutorDialect::getParseOperationHook(StringRef name) const {
  return syntaxOf(name) ? std::optional<ParseOpHook>(parseFlowOp) : std::nullopt;
}

ParseResult GraphOp::parse(OpAsmParser &parser, OperationState &state) {
  if (parseBody<FetchOp>(parser, state))
    return mlir::failure();
  state.addTypes(endTypes(*state.regions[0]));
  return mlir::success();
}

void GraphOp::print(mlir::OpAsmPrinter &printer) { printBody(printer, *this); }

mlir::LogicalResult GraphOp::verify() {
  for (mlir::Operation &op : getBody().front())
    if (!isa<IslandOp, FetchOp>(op) &&
        (op.getDialect() != (*this)->getDialect() || !syntaxOf(op.getName().getStringRef())))
      return op.emitOpError("must be inside an island");
  return verifyEnd<FetchOp>(*this, getResultTypes());
}

ParseResult IslandOp::parse(OpAsmParser &parser, OperationState &state) {
  mlir::Type control = parser.getBuilder().getType<ControlType>();
  Operands controls;
  if (parser.parseOperandList(controls, OpAsmParser::Delimiter::OptionalParen) ||
      parser.resolveOperands(controls, control, state.operands))
    return mlir::failure();
  if (succeeded(parser.parseOptionalKeyword("wraps"))) {
    mlir::Block &block = state.addRegion()->emplaceBlock();
    mlir::Operation *wrapped = parser.parseGenericOperation(&block, block.begin());
    if (!wrapped)
      return mlir::failure();
    mlir::OpBuilder builder(parser.getContext());
    block.push_back(IslandYieldOp::create(builder, state.location, wrapped->getResults()));
  } else if (parseBody<IslandYieldOp>(parser, state)) {
    return mlir::failure();
  }
  state.addTypes(endTypes(*state.regions[0]));
  state.addTypes(control);
  return mlir::success();
}

void IslandOp::print(mlir::OpAsmPrinter &printer) {
  if (!getControls().empty())
    printer << '(' << getControls() << ')';
  mlir::Block &block = getBody().front();
  if (!llvm::hasNItems(block, 2) || !(*this)->getAttrs().empty() ||
      !llvm::equal(block.front().getResults(), block.back().getOperands()))
    return printBody(printer, *this);
  printer << " wraps ";
  printer.printGenericOp(&block.front());
}

mlir::LogicalResult IslandOp::verify() {
  mlir::TypeRange results = getResultTypes();
  if (results.empty() || !isa<ControlType>(results.back()))
    return emitOpError("needs a control edge as its last result");
  return verifyEnd<IslandYieldOp>(*this, results.drop_back());
}

} // namespace lathe::tf
