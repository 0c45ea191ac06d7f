// Rewrites that keep weights as small in the file as the quantizer has made them.
#include "formats/tflite/devices/gpu/Routes.h"
#include "ir/rewrite/Rewrite.h"

namespace lathe::tflite::writer::gpu {
namespace {

/// The op that makes `x` of a constant in a smaller type, or null.
mlir::Operation *wideningOf(Val x) {
  mlir::Operation *op = x.getDefiningOp();
  bool widens =
      llvm::isa_and_present<CastOp, DequantizeOp>(op) && Val(op->getOperand(0)).constant();
  return widens ? op : nullptr;
}

/// `widening` of what `part` takes from those of its operands that vary along `axis`.
Val widenPart(mlir::Operation *widening, int64_t axis, function_ref<Val(Val)> part) {
  Vals operands(widening->getOperands());
  int64_t rank = operands.front().rank();
  for (Val &x : operands)
    if (raiseRank(x, rank).shape()[axis] != 1)
      x = part(raiseRank(x, rank));
  return reemit(widening, operands)[0];
}

Val gatherFrom(Val table, Val indices, int64_t axis) {
  if (kBytes.has(table.dtype()) && table.constant()) {
    Val levels = dequantize(table, scalarOf(DType::F32, 1), scalarOf(table.dtype(), 0));
    return cast(gather(levels, indices, axis), table.dtype());
  }
  return gather(table, indices, axis);
}

} // namespace

bool isStored(Val x) {
  while (llvm::isa_and_present<CastOp, DequantizeOp, ReshapeOp, TransposeOp>(x.getDefiningOp()))
    x = x.getDefiningOp()->getOperand(0);
  return static_cast<bool>(x.constant());
}

std::pair<Val, Val> halves(Val x, int64_t axis) {
  auto half = [&](int64_t start, int64_t count) {
    auto part = [&](Val whole) { return sliceAxis(whole, axis, start, count); };
    return wideningOf(x) ? widenPart(wideningOf(x), axis, part) : part(x);
  };
  int64_t size = x.shape()[axis];
  return {half(0, size / 2), half(size / 2, size - size / 2)};
}

void gatherLevels(mlir::ModuleOp program) {
  rewrite(program, [](mlir::Operation *op) -> Val {
    auto lookup = dyn_cast<GatherOp>(op);
    if (!lookup || lookup.getBatchAxes() > 0 || !Val(lookup.getResult()).isStatic())
      return {};
    Val table = lookup.getInput(), list = reshape(lookup.getIndices(), {-1});
    int64_t axis = lookup.getAxis(), size = table.shape()[axis];
    // Weights of four bits are rows of blocks.
    if (auto flat = table.getDefiningOp<ReshapeOp>(); flat && axis == 0)
      table = flat.getInput();
    mlir::Operation *widening = wideningOf(table);
    bool hasScales =
        llvm::isa_and_present<DequantizeOp>(widening) && !quantizationOf(widening).isPerTensor();
    if (size == 1 || !(hasScales || (kBytes.has(table.dtype()) && table.constant())) ||
        table.rank() == 0 || table.shape()[axis] != size)
      return {};
    auto rowsOf = [&](Val x) { return gatherFrom(x, list, axis); };
    return reshape(hasScales ? widenPart(widening, axis, rowsOf) : rowsOf(table),
                   Val(lookup.getResult()).sizes());
  });
}

} // namespace lathe::tflite::writer::gpu
