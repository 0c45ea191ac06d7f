#include "quantize/activations/Grid.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"

namespace lathe::quant {

Grid Grid::covering(DType dtype, double low, double high) {
  // A tensor that was always zero still needs a step, and products of steps must stay normal.
  constexpr double kLeastSpan = 1e-9;
  low = std::min(low, 0.0);
  high = std::max({high, 0.0, low + kLeastSpan});
  if (dtype == DType::I16)
    return {dtype, static_cast<float>(std::max(-low, high) / INT16_MAX), 0};
  double scale = (high - low) / UINT8_MAX;
  return Grid{DType::U8, static_cast<float>(scale), std::lround(-low / scale)}.as(dtype);
}

std::optional<Grid> Grid::of(mlir::Operation *op) {
  if (!llvm::isa_and_present<QuantizeOp, DequantizeOp>(op))
    return std::nullopt;
  Val zeroPoint = op->getOperand(2);
  std::optional<double> scale = Val(op->getOperand(1)).splat(), point = zeroPoint.splat();
  if (!scale || !point || !(*scale > 0) || bitWidth(zeroPoint.dtype()) > 16)
    return std::nullopt;
  return Grid{zeroPoint.dtype(), static_cast<float>(*scale), static_cast<int64_t>(*point)};
}

std::optional<Grid> Grid::times(double factor) const {
  double step = std::abs(factor) * scale;
  if (!(step > 1e-12 && step < 1e12))
    return std::nullopt;
  return Grid{dtype, static_cast<float>(step),
              factor > 0 || dtype == DType::I16 ? zeroPoint
                                                : lowestLevel() + highestLevel() - zeroPoint};
}

Grid Grid::as(DType other) const {
  Grid moved{other, scale, zeroPoint - lowestLevel()};
  moved.zeroPoint += moved.lowestLevel();
  return moved;
}

Val Grid::store(Val real) const {
  return quantize(real, scalarOf(DType::F32, scale), scalarOf(dtype, zeroPoint), lowestLevel(),
                  highestLevel());
}

Val Grid::load(Val stored) const {
  return dequantize(stored, scalarOf(DType::F32, scale), scalarOf(dtype, zeroPoint));
}

} // namespace lathe::quant
