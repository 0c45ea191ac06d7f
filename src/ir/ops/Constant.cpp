// Ops that make tensors from attributes and sizes: constant, shape and iota.
#include "ir/ops/Kernels.h"

namespace lathe {

Val constant(const Tensor &tensor) {
  LATHE_REQUIRE(tensor, "a constant has no value that can be read");
  if (!isSpelledOut(tensor.dtype(), tensor.shape()))
    if (Tensor distinct = tensor.withoutRepeats(); distinct.size() < tensor.size())
      return broadcast(constant(distinct), tensor.shape());
  Emitter &emitter = Emitter::current();
  mlir::Type type = Spec::of(tensor.dtype(), tensor.shape()).toPlainType(emitter.context());
  return mlir::Value(ConstantOp::create(emitter.builder, emitter.location, type,
                                        toAttribute(tensor, emitter.context())));
}

Val intsConstant(IntsRef values, DType dtype) { return constant(Tensor::of(values).cast(dtype)); }

Val zeros(DType dtype, const Sizes &shape) { return broadcast(scalarOf(dtype, 0), shape); }

void ConstantOp::print(mlir::OpAsmPrinter &printer) {
  printer << ' ' << getValue();
  if (!isa<mlir::TypedAttr>(getValue()))
    printer << " of " << getType();
  printer.printOptionalAttrDict((*this)->getAttrs(), {getValueAttrName()});
}

mlir::ParseResult ConstantOp::parse(mlir::OpAsmParser &parser, mlir::OperationState &state) {
  mlir::Attribute &value = state.getOrAddProperties<Properties>().value;
  if (parser.parseAttribute(value))
    return llvm::failure();
  if (auto typed = dyn_cast<mlir::TypedAttr>(value))
    state.addTypes(typed.getType());
  else if (parser.parseKeyword("of") || parser.parseType(state.types.emplace_back()))
    return llvm::failure();
  return parser.parseOptionalAttrDict(state.attributes);
}

llvm::LogicalResult ConstantOp::verify() {
  try {
    Tensor tensor = toTensor(getValue());
    LATHE_REQUIRE(tensor, "has no value that can be read");
    LATHE_REQUIRE(Spec::of(tensor.dtype(), tensor.shape()).toPlainType(getContext()) == getType(),
                  "has a value of type {0}", typeText(tensor));
  } catch (const Refusal &refusal) {
    return emitOpError(refusal.what());
  }
  return llvm::success();
}

Val shapeOf(Val x) { return x.isStatic() ? Sizes(x.shape()).vector() : emit<ShapeOp>(x); }

Specs ShapeOp::infer(Shapes op) {
  Spec result(DType::I32, Dim(op.getInput().rank()));
  result.values = op.getInput().shape;
  return result;
}

Tensor ShapeOp::evaluate(Args op, const Spec &) {
  return Tensor::of(op.getInput().shape()).cast(DType::I32);
}

Val iota(const Size &count) { return emit<IotaOp>(count.vector()); }

Val iota(const Size &count, int64_t axis, int64_t rank) {
  return reshape(iota(count), Sizes(Ints(rank, 1)).with(axis, count));
}

Specs IotaOp::infer(Shapes op) { return Spec(DType::I32, perAxis(op.getShape(), 1, "the shape")); }

Tensor IotaOp::evaluate(Args, const Spec &result) {
  Tensor numbers = Tensor::empty(DType::I32, result.sizes());
  MutableArrayRef<int32_t> values = numbers.values<int32_t>();
  std::iota(values.begin(), values.end(), 0);
  return numbers;
}

} // namespace lathe
