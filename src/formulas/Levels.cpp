#include "formulas/Levels.h"

#include "formulas/ChannelsFirst.h"
#include "llvm/ADT/SetVector.h"

namespace lathe {

Val perPlace(Val values, Val x, int64_t axis) {
  if (values.isStatic() && elementCount(values.shape()) == 1)
    return reshape(values, {});
  return values.rank() == 1 ? along(values, axis, x.rank()) : values;
}

Val onSignedGrid(Val x, Val scale, Val zeroPoint) {
  Val zero = cast(cast(zeroPoint, DType::I32) - 128, DType::I8);
  return dequantize(quantize(x, scale, zero, INT8_MIN, INT8_MAX), scale, zero);
}

Val realOfBlocks(Val levels, Val scales, Val zeroPoints, int64_t size, bool hasFourBits) {
  LATHE_REQUIRE(size > 0, "its blocks cannot have {0} elements", size);
  Size length = levels.size(-1), blocks = scales.size(-1);
  Val split =
      reshape(padAxis(levels, -1, 0, blocks * size - length), join(scales.sizes(), Sizes{size}));
  Val zero = expandAxes(zeroPoints ? zeroPoints : scalarOf(levels.dtype(), 0), -1);
  scales = expandAxes(cast(scales, DType::F32), -1);
  if (hasFourBits && levels.dtype() == DType::U8) {
    split = bitcast(split, DType::I8) - 8;
    zero = (isFloat(zero.dtype()) ? zero : cast(zero, DType::I8)) - 8;
  }
  if (zero.splat())
    zero = scalarOf(zero.dtype(), *zero.splat());
  Val y = isFloat(split.dtype())  ? (split - zero) * scales
          : isFloat(zero.dtype()) ? dequantize(split, scales, scalarOf(split.dtype(), 0)) -
                                        cast(zero, DType::F32) * scales
                                  : dequantize(split, scales, zero);
  return sliceAxis(reshape(y, levels.sizes().with(-1, blocks * size)), -1, 0, length);
}

bool mayHoldExactHalves(Val x, Val scale) {
  auto moved = behind<ReshapeOp, TransposeOp, SliceOp>(x).getDefiningOp<DequantizeOp>();
  if (moved && scale.splat() && Val(moved.getScale()).splat() == scale.splat())
    return false;
  auto isShort = [](const Tensor &steps) {
    return steps && steps.cast(DType::BF16).toVector<double>() == steps.toVector<double>();
  };
  llvm::SetVector<mlir::Operation *> makers;
  makers.insert(x.getDefiningOp());
  for (size_t next = 0; next < makers.size(); ++next)
    if (auto load = dyn_cast_if_present<DequantizeOp>(makers[next])) {
      if (!isShort(Val(load.getScale()).constant()))
        return false;
    } else if (mlir::Operation *op = makers[next]) {
      for (Val operand : op->getOperands())
        if (isFloat(operand.dtype()))
          makers.insert(operand.getDefiningOp());
    }
  return true;
}

DequantizeOp quantizedWeightsOf(mlir::Operation *op) {
  auto weights =
      isa<DenseOp, MatMulOp, ConvOp, ConvTransposeOp>(op)
          ? behind<ReshapeOp, TransposeOp>(op->getOperand(1)).getDefiningOp<DequantizeOp>()
          : nullptr;
  return weights && Val(weights.getInput()).constant() ? weights : nullptr;
}

constexpr StringRef kExact = "lathe.exact";
/// The values of kDynamicRange under which only layers with blocks round, and under which none
/// does.
constexpr StringRef kOnlyBlocks = "blocks", kOnlyTables = "tables";

void InputRounding::markExact(Val weights) {
  if (auto op = behind<CastOp, ReshapeOp, TransposeOp>(weights).getDefiningOp<DequantizeOp>())
    op->setAttr(kExact, mlir::UnitAttr::get(op.getContext()));
}

void InputRounding::record(mlir::ModuleOp program) const {
  bool isMixed = someAreExact, hasExactBlocks = false;
  program.walk([&](mlir::Operation *op) {
    // No writer rounds the input of a convolution in groups.
    auto image = dyn_cast<ConvOp>(op);
    if (DequantizeOp weights = quantizedWeightsOf(op);
        weights && weights->hasAttr(kExact) && (!image || image.getGroups() == 1)) {
      isMixed = true;
      hasExactBlocks |= Val(weights.getInput()).rank() == 3 && Val(op->getOperand(1)).rank() == 2;
    }
  });
  program.walk([](DequantizeOp op) { op->removeAttr(kExact); });
  mlir::Builder builder(program);
  if (someRound)
    program->setAttr(kDynamicRange,
                     isMixed ? builder.getStringAttr(hasExactBlocks ? kOnlyTables : kOnlyBlocks)
                             : mlir::Attribute(builder.getUnitAttr()));
}

bool roundsInputs(mlir::ModuleOp program) {
  return program->hasAttrOfType<mlir::UnitAttr>(kDynamicRange);
}

bool roundsInputsOfBlocks(mlir::ModuleOp program) {
  auto kind = program->getAttrOfType<mlir::StringAttr>(kDynamicRange);
  return kind ? kind == kOnlyBlocks : roundsInputs(program);
}

} // namespace lathe
