#include "run/PackedLayer.h"

#include "ir/analysis/Work.h"
#include "ir/build/Bounds.h"
#include "ir/ops/Conv.h"
#include "ir/ops/Kernels.h"
#include "tensor/kernels/Winograd.h"

namespace lathe {

bool isWeight(mlir::Operation *op) {
  auto isConstant = [](mlir::Value value) { return value.getDefiningOp<ConstantOp>(); };
  return llvm::isa_and_present<ConstantOp, DequantizeOp, CastOp>(op) &&
         llvm::all_of(op->getOperands(), isConstant);
}

bool staysInPlace(mlir::Operation *op) {
  auto fixed = dyn_cast<ConstantOp>(op);
  Tensor table = fixed ? toTensor(fixed.getValue()) : Tensor();
  return table && !table.isDeferred() && table.isContiguous() &&
         llvm::all_of(op->getUsers(), llvm::IsaPred<GatherOp>);
}

bool isPackable(mlir::Operation *op) {
  if (!isa<ConvOp, DenseOp>(op))
    return false;
  Val x = op->getOperand(0), weights = op->getOperand(1), y = op->getResult(0);
  // With all channels known, the operands cannot disagree as it runs.
  return x.dtype() == DType::F32 && x.shape().back() > 0 && y.shape().back() > 0 &&
         llvm::all_of(Vals(op->getOperands().drop_front()), [](Val w) { return w.isStatic(); }) &&
         isWeight(weights.getDefiningOp()) && weights.hasOneUse() &&
         (elementsIn(y.shape().drop_back()) > 2 ||
          llvm::is_contained(y.shape().drop_front(), kUnknown));
}

bool hasRoughKernel(mlir::Operation *op) {
  auto layer = dyn_cast<ConvOp>(op);
  auto isOne = [](int64_t step) { return step == 1; };
  return layer && isPackable(op) && layer.getGroups() == 1 &&
         llvm::all_of(join(layer.getStrides(), layer.getDilations()), isOne) &&
         fitsWinograd(Val(layer.getFilter()).shape(), Val(layer.getResult()).shape());
}

Filter packedFilter(mlir::Operation *op, const Tensor &weights, bool isRough) {
  auto layer = dyn_cast<ConvOp>(op);
  return {weights, layer ? static_cast<int64_t>(layer.getGroups()) : 1,
          isRough && hasRoughKernel(op) ? Filter::Order::Winograd : Filter::Order::Packed};
}

Tensor runPacked(mlir::Operation *op, const Tensor &x, const Filter &filter, const Tensor &bias) {
  Ints shape(x.shape());
  shape.back() = filter.shape.front();
  auto layer = dyn_cast<ConvOp>(op);
  Window window = layer ? Window::of(layer) : Window::plain(0);
  if (layer)
    llvm::copy(valuesOf(window.slide(spatial(Spec::of(x.dtype(), x.shape())),
                                     spatial<int64_t>(filter.shape))),
               shape.begin() + 1);
  requireWithinLimits(shape);
  if (llvm::is_contained(shape, 0))
    return Tensor::empty(x.dtype(), shape);
  if (layer)
    return padAndConvolve(x, filter, bias, window, shape);
  int64_t rows = x.size() / x.dim(-1);
  return padAndConvolve(x.reshape({rows, x.dim(-1)}), filter, bias, window, {rows, shape.back()})
      .reshape(shape);
}

} // namespace lathe
