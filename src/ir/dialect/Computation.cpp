#include "ir/dialect/Computation.h"

#include "ir/analysis/Work.h"
#include "ir/build/Bounds.h"
#include "ir/dialect/Ops.h"

#include "ir/Computation.cpp.inc"

namespace lathe {

/// Where an op that only moves elements takes each one: its kernel, run on their serial numbers.
static Dims trackMovedElements(Computation op, ArrayRef<Spec> operands, const Spec &result) {
  auto isTrackable = [](const Spec &spec) { return spec.isTrackable(); };
  if (!result.isTrackable() || result.elements().empty() || !llvm::all_of(operands, isTrackable))
    return {};
  Dims elements;
  SmallVector<Tensor> tensors;
  for (auto [index, operand] : llvm::enumerate(operands)) {
    Dims own = operand.elements();
    bool isData = index < op.getNumDataOperands();
    if (!isData && !allStatic(own))
      return {};
    Ints numbers = isData ? range(elements.size(), elements.size() + own.size()) : valuesOf(own);
    tensors.push_back(
        operand.dtype == DType::I32
            ? Tensor::of<int32_t>(llvm::to_vector_of<int32_t>(numbers), operand.sizes())
            : Tensor::of<int64_t>(numbers, operand.sizes()));
    if (isData)
      elements.append(own);
  }
  try {
    return Dims(pick(elements, valuesOf(Spec::of(op.getKernel()(tensors, result).front()).values)));
  } catch (const Refusal &) {
    return {}; // An index is out of range, which is an error only if the op ever runs.
  }
}

static Specs checkedSpecs(Computation op, ArrayRef<Spec> operands) {
  Specs results = op.inferResults(operands);
  for (const Spec &result : results)
    requireWithinLimits(result.sizes());
  return results;
}

Specs inferSpecs(Computation op) {
  SmallVector<Spec, 4> operands;
  for (mlir::Value operand : op->getOperands())
    operands.push_back(Spec::of(operand));
  Specs results = checkedSpecs(op, operands);
  Spec &result = results.front();
  if (op->hasTrait<MovesElements>())
    result.values = trackMovedElements(op, operands, result);
  // Arithmetic on tracked elements is exact, but an int32 would have wrapped.
  for (Dim &value : result.values)
    if (result.dtype == DType::I32 && value.isStatic() && !llvm::isInt<32>(value.value()))
      value = {};
  return results;
}

Tensors evaluate(Computation op, ArrayRef<Tensor> operands) {
  SmallVector<Spec, 4> specs;
  for (const Tensor &operand : operands) {
    requireWithinLimits(operand.shape());
    specs.push_back(Spec::of(operand));
  }
  Specs results = checkedSpecs(op, specs);
  const Spec &first = results.front();
  LATHE_REQUIRE(first.isStatic() || op->hasTrait<SizesFromData>(),
                "the size of its result overflows");
  // No kernel need mind an empty result, whose other sizes may be huge.
  if (first.isStatic() && llvm::is_contained(first.shape, 0))
    return llvm::map_to_vector<1>(
        results, [](const Spec &result) { return Tensor::empty(result.dtype, result.sizes()); });
  return op.getKernel()(operands, first);
}

llvm::LogicalResult verifyComputation(Computation op) {
  try {
    for (auto [spec, result] : llvm::zip(inferSpecs(op), op->getResults()))
      LATHE_REQUIRE(spec.fits(Spec::of(result.getType())), "gives {0}, not {1}", typeText(spec),
                    typeText(Spec::of(result.getType())));
  } catch (const Refusal &refusal) {
    return op->emitOpError(refusal.what());
  }
  return llvm::success();
}

Vals dataOperandsOf(mlir::Operation *op) {
  auto computation = dyn_cast<Computation>(op);
  return Vals(op->getOperands().take_front(computation ? computation.getNumDataOperands()
                                                       : op->getNumOperands()));
}

std::string kindOf(mlir::Operation *op) {
  if (auto unary = dyn_cast<UnaryOp>(op))
    return nameOf(unary.getFunction()).str();
  if (auto binary = dyn_cast<BinaryOp>(op))
    return nameOf(binary.getFunction()).str();
  if (auto custom = dyn_cast<CustomOp>(op))
    return custom.getKind().str();
  return op->getName().stripDialect().str();
}

} // namespace lathe
