#include "formats/hlo/lower/Matching.h"

#include "formats/hlo/form/Elements.h"
#include "formats/hlo/lower/Types.h"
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

namespace {

struct CombinerRow {
  StringRef op;
  Combiner combiner;
  unsigned types;
};

constexpr CombinerRow kCombiners[] = {
    {"add", Combiner::Sum, kNumber},      {"multiply", Combiner::Prod, kNumber},
    {"maximum", Combiner::Max, kOrdered}, {"minimum", Combiner::Min, kOrdered},
    {"or", Combiner::Max, kBool},         {"and", Combiner::Min, kBool},
    {"add", Combiner::Max, kBool},        {"multiply", Combiner::Min, kBool}};

} // namespace

std::optional<Combiner> combinerOf(mlir::Block &body) {
  if (body.getNumArguments() != 2 || body.back().getNumOperands() != 1)
    return {};
  mlir::Value result = body.back().getOperand(0);
  if (result == body.getArgument(1))
    return Combiner::Replace;
  auto type = dyn_cast<mlir::TensorType>(result.getType());
  for (const CombinerRow &row : kCombiners)
    if (producerOf(result) == row.op && type && isPlain(type) &&
        (classOf(heldType(type)) & row.types) &&
        llvm::all_of(body.getArguments(), [&](mlir::Value argument) {
          return llvm::is_contained(result.getDefiningOp()->getOperands(), argument);
        }))
      return row.combiner;
  return {};
}

} // namespace lathe::hlo
