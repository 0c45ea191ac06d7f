// LiteRT computes in float32, int32 and int64. The other types borrow their kernels.
#include "formats/tflite/legalize/Routes.h"
#include "passes/legalize/types/ComputeInFloat32.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;

/// `op` on operands of `type` that went through `there`, with such results brought `back`.
Verdict byWayOf(mlir::Operation *op, DType type, function_ref<Val(Val)> there,
                function_ref<Val(Val)> back) {
  Vals operands(op->getOperands());
  for (Val &x : operands)
    x = x.dtype() == type ? there(x) : x;
  Vals results = reemit(op, operands);
  for (auto [y, old] : llvm::zip(results, op->getResults()))
    y = Val(old).dtype() == type ? back(y) : y;
  return Verdict::replace(results);
}

bool takesExtreme(mlir::Operation *op) {
  return combinerOf(op) == Combiner::Max || combinerOf(op) == Combiner::Min;
}

bool dependsOnOrder(mlir::Operation *op) {
  using enum Binary;
  return isa<SortOp, TopKOp>(op) || takesExtreme(op) ||
         computes(op, {Min, Max, LooseMin, LooseMax, Less, LessEqual, Greater, GreaterEqual});
}

/// Ops on bits do, and so does the least or greatest value with which a scan or window starts.
bool dependsOnWidth(mlir::Operation *op) {
  return isa<BitcastOp>(op) || computes(op, {Unary::PopCount, Unary::LeadingZeros}) ||
         (isa<ScanOp, PoolOp>(op) && takesExtreme(op));
}

bool dependsOnSign(mlir::Operation *op) {
  using enum Binary;
  return computes(op, {Div, Rem, FloorDiv, FloorMod, Pow, ShiftRight}) ||
         computes(op, {Unary::Abs, Unary::Sign}) || combinerOf(op) == Combiner::Mean;
}

Route routeFloat(mlir::Operation *op, DType type) {
  if (!onlyMovesElements(op))
    return Verdict::computeAs(type, F32);
  DType bits = integerType(bitWidth(type), true);
  return byWayOf(
      op, type, [&](Val x) { return bitcast(x, bits); }, [&](Val y) { return bitcast(y, type); });
}

Route routeUnsigned(mlir::Operation *op, DType type) {
  DType twin = integerType(bitWidth(type), true);
  if (dependsOnSign(op))
    return std::nullopt;
  if (!dependsOnOrder(op))
    return Verdict::computeAs(type, twin);
  // With the top bit flipped, the signed order is the unsigned one.
  Val top = constant(Tensor::lowest(twin));
  return byWayOf(
      op, type, [&](Val x) { return cast(x, twin) + top; },
      [&](Val y) { return cast(y + top, type); });
}

} // namespace

Route routeType(mlir::Operation *op) {
  DType type = dataTypeOf(op);
  if (isa<NonzeroOp>(op))
    return Verdict::replace(nonzero(cast(op->getOperand(0), Bool)));
  if (isComplex(type) || type == F32 || type == I32 || type == I64 || dependsOnWidth(op) ||
      computes(op, Binary::Complex))
    return std::nullopt;
  if (isFloat(type))
    return routeFloat(op, type);
  if (byteWidth(type) < 4)
    return Verdict::computeAs(type, I32);
  return routeUnsigned(op, type);
}

} // namespace lathe::tflite::writer
