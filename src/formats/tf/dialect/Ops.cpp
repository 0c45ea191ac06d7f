// The tf dialect's constants, region control flow and layouts.
#include "formats/tf/dialect/Dialect.h"
#include "formats/tf/dialect/Signature.h"

#include "tf/TfDialect.cpp.inc"
#define GET_OP_CLASSES
#include "tf/Ops.cpp.inc"

namespace lathe::tf {
namespace {

using mlir::LogicalResult;

mlir::RankedTensorType typeOf(const Tensor &tensor, mlir::MLIRContext *context) {
  return mlir::RankedTensorType::get(tensor.shape(), toElementType(tensor.dtype(), context));
}

/// The tensor type of a constant's value, or null.
mlir::Type typeOf(mlir::Attribute value) {
  if (auto typed = dyn_cast<mlir::TypedAttr>(value))
    return dyn_cast<mlir::TensorType>(typed.getType());
  Tensor tensor = toTensor(value);
  return tensor ? typeOf(tensor, value.getContext()) : mlir::Type();
}

enum class Match { Elements, Shapes };

LogicalResult verifyTypes(mlir::Operation *op, mlir::TypeRange given, mlir::TypeRange wanted,
                          const llvm::Twine &what, Match match) {
  if (given.size() != wanted.size())
    return op->emitOpError() << what << " " << given.size() << " values, not " << wanted.size();
  for (auto [index, a, b] : llvm::enumerate(given, wanted))
    if (!(match == Match::Shapes ? areCompatible(a, b) : isSameElement(a, b)))
      return op->emitOpError() << what << " " << a << " at position " << index << ", not " << b;
  return mlir::success();
}

YieldOp yieldOf(mlir::Region &region) {
  YieldOp yield = region.front().empty() ? nullptr : dyn_cast<YieldOp>(region.front().back());
  if (!yield)
    region.getParentOp()->emitOpError("has a region that does not end in tf.Yield");
  return yield;
}

LogicalResult verifyBranches(mlir::Operation *op) {
  for (mlir::Region &branch : op->getRegions()) {
    YieldOp yield = yieldOf(branch);
    if (!yield || failed(verifyTypes(op, yield->getOperandTypes(), op->getResultTypes(),
                                     "has a branch that yields", Match::Shapes)))
      return mlir::failure();
  }
  return mlir::success();
}

} // namespace

void TfDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "tf/Ops.cpp.inc"
      >();
  allowUnknownOperations();
}

mlir::Operation *TfDialect::materializeConstant(mlir::OpBuilder &builder, mlir::Attribute value,
                                                mlir::Type type, mlir::Location location) {
  return ConstOp::create(builder, location, type, value);
}

void ConstOp::build(mlir::OpBuilder &builder, mlir::OperationState &state, mlir::Attribute value) {
  if (auto text = dyn_cast<mlir::StringAttr>(value))
    value = mlir::DenseStringElementsAttr::get(
        mlir::RankedTensorType::get({}, builder.getType<StringType>()), text.getValue());
  else if (isa<mlir::IntegerAttr, mlir::FloatAttr>(value))
    value = mlir::DenseElementsAttr::get(
        mlir::RankedTensorType::get({}, llvm::cast<mlir::TypedAttr>(value).getType()), value);
  build(builder, state, typeOf(value), value);
}

void ConstOp::build(mlir::OpBuilder &builder, mlir::OperationState &state, const Tensor &value) {
  mlir::MLIRContext *context = builder.getContext();
  build(builder, state, typeOf(value, context), toAttribute(value, context));
}

mlir::OpFoldResult ConstOp::fold(FoldAdaptor) { return getValue(); }

LogicalResult ConstOp::verify() {
  mlir::Type type = typeOf(getValue());
  if (!type)
    return emitOpError("needs a tensor as its value");
  // A quantized constant may hold the integers that store it.
  mlir::Type element = plainElementType(getType());
  if (isa<Qint8Type, Qint16Type, Qint32Type, Quint8Type, Quint16Type>(element) &&
      plainElementType(type).isInteger())
    type = llvm::cast<mlir::TensorType>(type).clone(element);
  if (!areCompatible(type, getType()))
    return emitOpError() << "has a value of type " << type << " and a result of type " << getType();
  return mlir::success();
}

// Shapes may change from one iteration to the next, so only element types are compared.
LogicalResult WhileRegionOp::verify() {
  YieldOp test = yieldOf(getCond());
  YieldOp next = test ? yieldOf(getBody()) : nullptr;
  if (!next)
    return mlir::failure();
  std::pair<mlir::TypeRange, StringRef> lists[] = {
      {getResultTypes(), "gives"},
      {mlir::ValueRange(getCond().getArguments()), "has a condition that takes"},
      {mlir::ValueRange(getBody().getArguments()), "has a body that takes"},
      {next->getOperandTypes(), "has a body that yields"}};
  for (auto [types, what] : lists)
    if (failed(verifyTypes(*this, types, getOperandTypes(), what, Match::Elements)))
      return mlir::failure();
  auto flag = mlir::RankedTensorType::get({}, mlir::IntegerType::get(getContext(), 1));
  if (test.getValues().empty() || !areCompatible(test.getOperand(0).getType(), flag))
    return emitOpError("has a condition that does not yield a tensor<i1>");
  mlir::ValueRange forwarded = test.getValues().drop_front();
  if (!forwarded.empty() && !llvm::equal(forwarded, getCond().getArguments()))
    return emitOpError("has a condition that yields more than its own arguments");
  return mlir::success();
}

LogicalResult IfRegionOp::verify() { return verifyBranches(*this); }

LogicalResult CaseRegionOp::verify() {
  if (getBranches().empty())
    return emitOpError("needs at least one branch");
  return verifyBranches(*this);
}

LogicalResult DTensorLayoutOp::verify() {
  mlir::TensorType type = getInput().getType();
  if (!areCompatible(type, getType()))
    return emitOpError("must give the type that it takes");
  std::optional<IntsRef> global = getGlobalShape().sizes();
  bool isHandle = isa<ResourceType, VariantType>(type.getElementType());
  if (global && !isHandle && type.hasRank() && global->size() != type.getRank())
    return emitOpError("has a global shape of another rank than its operand");
  return mlir::success();
}

} // namespace lathe::tf
