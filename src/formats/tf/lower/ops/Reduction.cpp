#include "formats/tf/lower/ops/Rows.h"
#include "formulas/LinearAlgebra.h"
#include "ir/dialect/Ops.h"

namespace lathe::tf {
namespace {

Val along(const Node &n, Combiner combiner, Val x) {
  return reduce(combiner, x, normalizeAxes(n.intsOperand(1), x.rank()), n.flag("keep_dims"));
}

template <Combiner combiner> Val reduced(const Node &n) { return along(n, combiner, n[0]); }

/// The complex mean of nothing is 0.
Val mean(const Node &n) {
  Val y = along(n, Combiner::Mean, n[0]);
  return isComplex(y.dtype()) ? select(equal(n[0].sizes().product().val(), 0), 0, y) : y;
}

Val euclideanNorm(const Node &n) {
  Val sum = along(n, Combiner::Sum, n[0] * conjugate(n[0]));
  if (!isInteger(sum.dtype()))
    return sqrt(sum);
  // Float32's root is near, and a step of Newton's method leaves it at most one too large.
  Val root = max(cast(sqrt(cast(max(sum, 0), DType::F32)), sum.dtype()), 1);
  root = max((root + sum / root) / 2, 1);
  return root - cast(greater(root, sum / root), sum.dtype());
}

/// Whether `x` is a weight, which may be stored in a smaller type.
bool isFixed(Val x) {
  while (llvm::isa_and_present<CastOp, DequantizeOp, QuantizeOp, ReshapeOp, TransposeOp>(
      x.getDefiningOp()))
    x = x.getDefiningOp()->getOperand(0);
  return x.getDefiningOp<ConstantOp>();
}

/// The one operand of `op` that decides where it gives NaN, if its last axis is the result's.
Val sourceOfNans(mlir::Operation *op) {
  using enum Unary;
  auto unary = dyn_cast<UnaryOp>(op);
  auto binary = dyn_cast<BinaryOp>(op);
  if (auto reduction = dyn_cast<ReduceOp>(op)) {
    Val x = reduction.getInput();
    return llvm::is_contained(reduction.getAxes(), x.rank() - 1) ? Val() : x;
  }
  if (binary && llvm::is_contained({Binary::Add, Binary::Sub, Binary::Mul}, binary.getFunction())) {
    if (!isFixed(binary.getRhs()))
      return {};
  } else if (unary ? !llvm::is_contained({Neg, Sigmoid, Tanh}, unary.getFunction())
                   : !isa<CastOp, ClampOp, ReshapeOp, ResizeOp>(op)) {
    return {};
  }
  Val x = op->getOperand(0);
  return x.rank() > 0 && x.dim(-1) == Val(op->getResult(0)).dim(-1) ? x : Val();
}

/// Whether a row along `axis` may hold both NaN and numbers. A layer or a softmax spreads a NaN
/// over all of its row.
bool mayMixNans(Val x, int64_t axis) {
  bool isLast = axis == x.rank() - 1;
  while (mlir::Operation *op = x ? x.getDefiningOp() : nullptr) {
    if (auto softmax = dyn_cast<SoftmaxOp>(op))
      return softmax.getAxis() != (isLast ? x.rank() - 1 : axis);
    if (!isLast)
      break;
    auto convolution = dyn_cast<ConvOp>(op);
    if (convolution ? convolution.getGroups() == 1 : isa<MatMulOp, DenseOp, ConvTransposeOp>(op))
      return !isFixed(op->getOperand(1));
    x = sourceOfNans(op);
  }
  return true;
}

/// TensorFlow passes over NaN, and gives 0 for a row of nothing else.
template <Combiner combiner> Val position(const Node &n) {
  Val x = n[0];
  int64_t axis = normalizeAxis(n.intOperand(1), x.rank());
  if (isFloat(x.dtype()) && mayMixNans(x, axis))
    x = select(isNan(x), constant(identityOf(combiner, x.dtype())), x);
  return cast(argReduce(combiner, x, axis), n.resultType());
}

template <Combiner combiner> Val running(const Node &n) {
  return scan(combiner, n[0], n.intOperand(1), n.flag("exclusive"), n.flag("reverse"));
}

} // namespace

Rows reductionRows() {
  return {
      {"Sum", reduced<Combiner::Sum>},
      {"Prod", reduced<Combiner::Prod>},
      {"Max Any", reduced<Combiner::Max>},
      {"Min All", reduced<Combiner::Min>},
      {"Mean", mean},
      {"EuclideanNorm", euclideanNorm},
      {"L2Loss",
       [](const Node &n) { return reduce(Combiner::Sum, square(n[0]), range(n[0].rank())) / 2; }},
      {"ArgMax", position<Combiner::Max>},
      {"ArgMin", position<Combiner::Min>},
      {"Cumsum", running<Combiner::Sum>},
      {"Cumprod", running<Combiner::Prod>},
      {"CumulativeLogsumexp",
       [](const Node &n) {
         return scanLogSumExp(n[0], n.intOperand(1), n.flag("exclusive"), n.flag("reverse"));
       }},
  };
}

} // namespace lathe::tf
