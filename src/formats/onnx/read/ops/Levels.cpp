// Most runtimes' integer kernels take signed weights only with signed inputs. So in a network with
// such weights, the layers work on int8 in place of uint8, with the zero points moved to suit.
#include "formats/onnx/read/ops/Levels.h"

#include "formats/onnx/read/Frame.h"
#include "formats/onnx/read/Narrow.h"
#include "formats/onnx/read/ops/Rows.h"

namespace lathe::onnx {
namespace {

bool isFixedScalar(Val x) { return x.rank() == 0 && x.constant(); }

bool becomesSigned(const Node &n, Val scale, Val zeroPoint) {
  const Reader &reader = n.frame.reader;
  return reader.isIntegerNetwork && !reader.hasUnsignedWeights && zeroPoint.dtype() == DType::U8 &&
         isFixedScalar(scale) && isFixedScalar(zeroPoint);
}

} // namespace

Val realOf(const Node &n, const Item &levels, Val scale, Val zeroPoint, int64_t axis) {
  Val x = levels.tensor;
  scale = perPlace(cast(scale, DType::F32), x, axis);
  zeroPoint = zeroPoint ? perPlace(zeroPoint, x, axis) : scalarOf(x.dtype(), 0);
  if (zeroPoint.splat())
    zeroPoint = scalarOf(zeroPoint.dtype(), *zeroPoint.splat());
  if (levels.real && isFixedScalar(scale) && scale.splat() == levels.scale.splat() &&
      zeroPoint.splat() == levels.zeroPoint.splat())
    return levels.real;
  // A bias has no use for its levels.
  if (isFloat(x.dtype()) || byteWidth(x.dtype()) > 2)
    return (cast(x, DType::F32) - cast(zeroPoint, DType::F32)) * scale;
  Val y = dequantize(x, scale, zeroPoint);
  return !x.constant() && becomesSigned(n, scale, zeroPoint) ? onSignedGrid(y, scale, zeroPoint)
                                                             : y;
}

Val realOf(const Node &n, size_t index, int64_t axis) {
  Val scale = n[index + 1];
  LATHE_REQUIRE(n.has(index), "its input {0} is missing", index);
  return realOf(n, n.items[index], scale, n.optional(index + 2), axis);
}

Item levelsOf(const Node &n, Val x, Val scale, const Item &zeroPoint) {
  const Narrow *narrow = zeroPoint.narrow;
  Val zero = zeroPoint.tensor;
  DType dtype = zero.dtype();
  x = cast(x, DType::F32), scale = cast(scale, DType::F32);
  if (narrow && narrow->semantics)
    return {narrow->round(x / scale + zero, n.flag("saturate", true)), narrow};
  LATHE_REQUIRE(isInteger(dtype) && byteWidth(dtype) <= 4, "its levels cannot be {0}",
                nameOf(dtype));
  auto [least, most] = narrow ? narrow->levels()
                              : std::pair(Tensor::lowest(dtype).toVector<int64_t>()[0],
                                          Tensor::highest(dtype).toVector<int64_t>()[0]);
  // ONNX rounds halves to even. Between the layers of a network, kernels round them as they like.
  if (!n.frame.reader.isIntegerNetwork)
    return {cast(clamp(round(x / scale) + cast(zero, DType::F32), least, most), dtype), narrow};
  if (!x.constant() && mayHoldExactHalves(x, scale))
    x = round(x / scale) * scale;
  bool isSigned = !narrow && !x.constant() && becomesSigned(n, scale, zero);
  Val real = isSigned ? onSignedGrid(x, scale, zero) : Val();
  Item levels(quantize(isSigned ? real : x, scale, zero, least, most), narrow);
  if (isFixedScalar(scale) && isFixedScalar(zero)) {
    levels.real = isSigned ? real : dequantize(levels.tensor, scale, zero);
    levels.scale = scale, levels.zeroPoint = zero;
  }
  return levels;
}

Item levelsOf(const Node &n, Val x, size_t index) {
  return levelsOf(n, x, n.scalar(index),
                  n.has(index + 1) ? n.scalar(index + 1) : scalarOf(n[0].dtype(), 0));
}

Items moveLevels(Node &n, const Formula &formula) {
  Item input = n.has(0) ? n.items[0] : Item();
  // A negative scale puts the reals in the opposite order to their levels.
  if (input.real && !(input.scale.splat() > 0))
    input.real = Val();
  if (input.real)
    n.items[0] = input.real;
  Items results = formula(n);
  for (Item &result : results)
    if (result.tensor && result.tensor.dtype() == n[0].dtype())
      result = input.real ? levelsOf(n, result.tensor, input.scale, {input.zeroPoint, input.narrow})
                          : Item(result.tensor, input.narrow);
  return results;
}

} // namespace lathe::onnx
