#include "formats/onnx/write/ChannelBlocks.h"

#include "ir/dialect/Ops.h"
#include "passes/ProgramPass.h"
#include "passes/legalize/Decisions.h"
#include "passes/speed/Speed.h"

namespace lathe::onnx::writer {
namespace {

bool fillsBlocks(Val x) {
  constexpr int64_t kBlock = 8;
  return x.dtype() == DType::F32 && x.rank() == 4 && x.dim(3).isStatic() &&
         x.shape()[3] % kBlock == 0;
}

/// A batch norm and its ReLU are one kernel on blocks. A maximum for each channel has none.
Replacement foldNormsOutsideBlocks(mlir::Operation *op) {
  bool stays = isa<ClampOp>(op) && fillsBlocks(op->getOperand(0)) &&
               reaches(op->getResult(0), llvm::IsaPred<ConvOp>);
  return stays ? Replacement() : foldNorms(op);
}

/// Every n-th pixel is a pool of one pixel.
Replacement poolStridedSlices(mlir::Operation *op) {
  auto cut = dyn_cast<SliceOp>(op);
  if (!cut || Val(cut.getStarts()).ints() != Ints(4, 0))
    return {};
  Val x = cut.getInput(), y = cut.getResult();
  if (x.getDefiningOp<DequantizeOp>() || !x.isStatic() || !y.isStatic() ||
      elementCount(y.shape()) == 0 || !fillsBlocks(x) || !reaches(y, llvm::IsaPred<ConvOp>))
    return {};
  Window window = Window::plain(2);
  window.strides.assign(cut.getStrides().slice(1, 2));
  // A maximum could lose NaN.
  Val pixels = pool(Combiner::Mean, x, {1, 1}, window);
  return pixels.dims() == y.dims() ? pixels : Val();
}

constexpr RulePass kNorms = {"fold-norms", "Folds scales and shifts", foldNormsOutsideBlocks};
constexpr RulePass kPools = {"pool-strided-slices", "Takes pixels by pooling", poolStridedSlices};

} // namespace

void buildWorkSaverForBlocks(mlir::OpPassManager &passes, bool staysFloat) {
  buildWorkSaver(passes, staysFloat, /*reordersAnyway=*/false, &kNorms);
  if (staysFloat)
    passes.addPass(kPools.create());
}

} // namespace lathe::onnx::writer
