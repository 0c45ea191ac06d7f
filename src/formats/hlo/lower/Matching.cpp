#include "formats/hlo/lower/Matching.h"

#include "formats/hlo/form/Elements.h"
#include "ir/dialect/Dialect.h"

namespace lathe::hlo {

StringRef stablehloName(mlir::Operation *op) {
  StringRef name = op ? op->getName().getStringRef() : "";
  return name.consume_front("stablehlo.") ? name : "";
}

StringRef producerOf(mlir::Value value) {
  return stablehloName(value ? value.getDefiningOp() : nullptr);
}

mlir::Value operandOf(mlir::Value value, StringRef name, unsigned index) {
  bool isThere = producerOf(value) == name && index < value.getDefiningOp()->getNumOperands();
  return isThere ? value.getDefiningOp()->getOperand(index) : nullptr;
}

bool isReal(mlir::Value value) {
  auto type = value ? dyn_cast<mlir::RankedTensorType>(value.getType()) : nullptr;
  std::optional<DType> dtype = type ? toDType(type.getElementType()) : std::nullopt;
  return dtype && isFloat(*dtype);
}

static std::optional<double> scalarWithin(mlir::Value value, int64_t &opsLeft) {
  StringRef name = producerOf(value);
  if (!isReal(value) || --opsLeft < 0)
    return {};
  if (name == "constant") {
    Tensor tensor = toTensor(value.getDefiningOp()->getAttr("value"));
    Tensor one = tensor ? splatOf(tensor) : Tensor();
    return one ? std::optional(one.toVector<double>()[0]) : std::nullopt;
  }
  auto operand = [&](unsigned at) { return scalarWithin(operandOf(value, name, at), opsLeft); };
  if (llvm::is_contained(
          {"broadcast_in_dim", "dynamic_broadcast_in_dim", "broadcast", "reshape", "convert"},
          name))
    return operand(0);
  if (name != "subtract")
    return {};
  std::optional<double> a = operand(0), b = operand(1);
  return a && b ? std::optional(*a - *b) : std::nullopt;
}

std::optional<double> scalarValue(mlir::Value value) {
  int64_t opsLeft = 32;
  return scalarWithin(value, opsLeft);
}

} // namespace lathe::hlo
