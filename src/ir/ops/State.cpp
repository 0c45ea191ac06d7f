// Ops whose results depend on more than their operands: variables, random numbers and custom ops.
#include "ir/build/Bounds.h"
#include "ir/ops/Kernels.h"

namespace lathe {

llvm::LogicalResult VariableOp::verify() {
  try {
    Tensor initial = toTensor(getInitial());
    LATHE_REQUIRE(initial && Spec::of(initial.dtype(), initial.shape()).fits(Spec::of(getType())),
                  "has no initial value of its type");
    requireWithinLimits(initial.shape());
  } catch (const Refusal &refusal) {
    return emitOpError(refusal.what());
  }
  return llvm::success();
}

static llvm::LogicalResult verifyAccess(mlir::Operation *op, mlir::FlatSymbolRefAttr name,
                                        mlir::Value value, mlir::SymbolTableCollection &symbols) {
  auto variable = symbols.lookupNearestSymbolFrom<VariableOp>(op, name);
  if (!variable)
    return op->emitOpError() << "names no variable: " << name;
  if (!Spec::of(value.getType()).fits(Spec::of(variable.getType())))
    return op->emitOpError() << "does not have the variable's type, " << variable.getType();
  return llvm::success();
}

Val readVariable(StringRef name, const Spec &type) {
  Emitter &emitter = Emitter::current();
  mlir::Type fresh = Spec::of(type.dtype, type.sizes()).toType(emitter.context());
  return mlir::Value(ReadOp::create(emitter.builder, emitter.location, fresh, name));
}

llvm::LogicalResult ReadOp::verifySymbolUses(mlir::SymbolTableCollection &symbols) {
  return verifyAccess(*this, getVariableAttr(), getResult(), symbols);
}

void assignVariable(StringRef name, Val value) {
  LATHE_REQUIRE(value, "a value to assign is missing");
  Emitter &emitter = Emitter::current();
  AssignOp::create(emitter.builder, emitter.location, name, value);
}

llvm::LogicalResult AssignOp::verifySymbolUses(mlir::SymbolTableCollection &symbols) {
  return verifyAccess(*this, getVariableAttr(), getValue(), symbols);
}

Val random(Distribution distribution, const Sizes &shape, int64_t seed, int64_t seed2) {
  return emit<RandomOp>(shape.vector(), distribution, seed, seed2);
}

Specs RandomOp::infer(Shapes op) { return Spec(DType::F32, op.getShape().elements()); }

/// The interpreter's numbers have the right distribution, and are no runtime's own.
Tensor RandomOp::evaluate(Args op, const Spec &spec) {
  static thread_local std::mt19937 generator(std::random_device{}());
  std::normal_distribution<float> normal;
  bool isUniform = op.getDistribution() == Distribution::Uniform;
  Tensor result = Tensor::empty(DType::F32, spec.sizes());
  for (float &value : result.values<float>())
    value = isUniform ? static_cast<float>(generator() >> 8) * 0x1p-24F : normal(generator);
  return result;
}

Vals custom(StringRef kind, ArrayRef<Val> inputs, ArrayRef<Spec> results, mlir::Attribute options) {
  LATHE_REQUIRE(!llvm::is_contained(inputs, Val()), "an operand of a custom op is missing");
  Emitter &emitter = Emitter::current();
  auto types = llvm::map_to_vector(
      results, [&](const Spec &spec) { return spec.toType(emitter.context()); });
  SmallVector<mlir::Value> operands(inputs.begin(), inputs.end());
  return mlir::ValueRange(
      CustomOp::create(emitter.builder, emitter.location, types, operands, kind, options)
          ->getResults());
}

} // namespace lathe
