// Products of matrices.
#include "formats/onnx/write/Levels.h"
#include "formats/onnx/write/Routes.h"
#include "formulas/Levels.h"

namespace lathe::onnx::writer {
namespace {

/// The kernel for uint64 fails on an empty sum, and that for int64 gives the same bits.
template <typename Op> Verdict judgeProduct(Op op, Facts &) {
  return Val(op.getResult()).dtype() == U64 ? Verdict::computeAs(U64, I64) : Verdict::legal();
}

void writeMatMul(Writer &w, MatMulOp op) {
  auto factor = [&](Val x, bool transposes) {
    return transposes ? w.get(x, movingAxis(x.rank(), -1, -2)) : w[x];
  };
  w.emit(op, "MatMul",
         {factor(op.getLhs(), op.getTransposeLhs()), factor(op.getRhs(), op.getTransposeRhs())});
}

/// Rounds `x` to 8 bits as the model runs, in the spelling that the runtime fuses. That has one
/// range for the whole tensor, so each row is first brought to the same peak.
Id dynamicProduct(Writer &w, Val x, const Levels &weights) {
  Id rows = w[x], peaks = kAbsent;
  if (product(ArrayRef(x.dims()).drop_back()) != 1) {
    peaks =
        w.node("Max", {w.reduce("ReduceMax", w.node("Abs", rows), -1, true), w.scalar(F32, 1e-30)});
    rows = w.node("Div", {rows, peaks});
  }
  Ids rounded = w.node("DynamicQuantizeLinear", rows, 3, {});
  Id sums =
      w.node("MatMulInteger", {rounded[0], w.constant(weights.values.transpose({1, 0})), rounded[2],
                               w.constant(weights.zeroPoint.slice(0, 0, 1).reshape({}))});
  Id y = w.node("Mul", {w.cast(sums, F32), w.node("Mul", {rounded[1], w.constant(weights.scale)})});
  return peaks == kAbsent ? y : w.node("Mul", {y, peaks});
}

/// For a layer that may round its input, its product. Else kAbsent.
Id roundingProduct(Writer &w, DenseOp op) {
  auto program = op->getParentOfType<mlir::ModuleOp>();
  if (!program->hasAttr(kDynamicRange) || hasIntegerKernel(op))
    return kAbsent;
  if (op.getWeights().getDefiningOp<ReshapeOp>()) {
    Id blocks =
        program->hasAttr(kRoundsBesideBlocks) ? transposedBlocks(w, op.getWeights()) : kAbsent;
    return blocks == kAbsent ? kAbsent : w.node("MatMul", {w[op.getInput()], blocks});
  }
  std::optional<Levels> weights = Levels::of(op.getWeights());
  return weights && weights->areByChannel() && roundsInputs(program)
             ? dynamicProduct(w, op.getInput(), weights->forKernel())
             : kAbsent;
}

void writeDense(Writer &w, DenseOp op) {
  Val x = op.getInput(), weights = op.getWeights();
  Id y = roundingProduct(w, op);
  if (y == kAbsent && x.rank() == 2 && isFloat(x.dtype())) {
    // Gemm takes the weights either way, so they are written as they lie.
    Tensor stored = weights.constant();
    bool isTurned = stored ? !stored.isContiguous() : !isIdentity(w.orderOf(weights));
    Ids inputs = {w[x], weightsOf(w, op, isTurned ? Ints{1, 0} : Ints{0, 1})};
    if (op.getBias())
      inputs.push_back(biasOf(w, op));
    return w.emit(op, "Gemm", inputs, {{"transB", int64_t{!isTurned}}});
  }
  if (y == kAbsent)
    y = w.node("MatMul", {w[x], weightsOf(w, op, {1, 0})});
  w.place(op.getResult(), op.getBias() ? w.node("Add", {y, w[op.getBias()]}) : y);
}

} // namespace

void addProducts(Routes &routes) {
  routes.add(writeMatMul, kNumbers, judgeProduct);
  routes.add(writeDense, kNumbers, judgeProduct);
}

} // namespace lathe::onnx::writer
