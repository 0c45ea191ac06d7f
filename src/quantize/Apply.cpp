// Decisions are made on the float program, which never changes, and carried out on its copy.
#include "quantize/Apply.h"

#include "ir/Build.h"
#include "ir/Ops.h"
#include "ir/Rewrite.h"
#include "quantize/Activations.h"
#include "quantize/FourBits.h"
#include "quantize/Roles.h"
#include "quantize/Weights.h"

namespace lathe::quant {
namespace {

/// Weights of up to this many elements save little more than their scales and operators take.
constexpr int64_t kLeastWeights = 1024;

bool isWorthShrinking(Val weights) {
  Tensor tensor = weights.dtype() == DType::F32 ? weightsOf(weights) : Tensor();
  return tensor && tensor.size() > kLeastWeights && !weights.getDefiningOp<DequantizeOp>() &&
         isAllFinite(tensor);
}

bool hasShrinkableWeights(mlir::Operation *op, Mode mode) {
  if (mode == Mode::Float16)
    return isa<ConstantOp>(op) && isWorthShrinking(op->getResult(0));
  if (auto lookup = dyn_cast<GatherOp>(op))
    return lookup.getAxis() == 0 && Val(lookup.getInput()).rank() > 1 &&
           isWorthShrinking(lookup.getInput());
  return roleOf(op, DType::I8) == Role::Weighted && isWorthShrinking(op->getOperand(1));
}

} // namespace

Layers findLayers(mlir::ModuleOp program, Mode mode) {
  if (hasIntegerActivations(mode))
    return findIntegerOps(program, activationType(mode));
  Layers layers;
  program.walk([&](mlir::Operation *op) {
    if (hasShrinkableWeights(op, mode))
      layers.push_back(op);
  });
  return layers;
}

Program apply(mlir::ModuleOp program, const Layers &chosen, const Calibration &calibration,
              Mode mode, Io inputs, Io outputs) {
  mlir::IRMapping copies;
  Program result = llvm::cast<mlir::ModuleOp>(program->clone(copies));
  if (hasIntegerActivations(mode))
    quantizeActivations(program, copies, chosen, calibration, activationType(mode), inputs,
                        outputs);
  for (mlir::Operation *op : hasIntegerActivations(mode) ? Layers() : chosen) {
    mlir::Operation *copy = copies.lookup(op);
    Emitter before(copy);
    if (isa<ConstantOp>(op))
      halveConstant(copy);
    else if (mode == Mode::Weights4 && takesBlocks(op))
      quantizeInBlocks(copy, calibration.of(op->getOperand(0)));
    else if (isa<GatherOp>(op))
      quantizeTable(copy);
    else
      quantizeLayer(copy, calibration.of(op->getOperand(0)).means(), std::nullopt);
  }
  eraseDeadOps(*result);
  inferShapes(*result);
  return result;
}

} // namespace lathe::quant
