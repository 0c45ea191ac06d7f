// Ops that combine along axes, and norms.
#include "formats/onnx/write/Routes.h"
#include "ir/analysis/Match.h"

namespace lathe::onnx::writer {
namespace {

using enum Combiner;

constexpr DType kOrderedTypes[] = {U8, I8, I32, I64, F32, F64};

/// The kernels add and multiply integers in float64, and saturate where they should wrap.
Verdict judgeIntegerSum(ReduceOp op, Ranges &ranges) {
  Val x = op.getInput();
  if (std::optional<Verdict> other = retyped(x.dtype(), kNumbers))
    return *other;
  if (Range sums = ranges.of(op.getResult());
      isSigned(x.dtype()) && !sums.mayWrap && sums.peak() < 0x1p53)
    return Verdict::legal();
  Val ones = broadcast(scalarOf(x.dtype(), 1), pick(x.sizes(), op.getAxes()));
  Val sum = contract(x, range(x.rank()), ones, op.getAxes(), otherAxes(op.getAxes(), x.rank()));
  return Verdict::replace(op.getKeepAxes() ? expandAxes(sum, op.getAxes()) : sum);
}

Verdict judgeReduce(ReduceOp op, Facts &facts) {
  Val x = op.getInput();
  Combiner combiner = op.getCombiner();
  bool mayBeEmpty = !allStatic(pick(x.dims(), op.getAxes()));
  // The kernel's mean of nothing is 0.
  if (isFloat(x.dtype()))
    return retyped(x.dtype(), kReals)
        .value_or(combiner == Mean && mayBeEmpty ? Verdict::decompose() : Verdict::legal());
  if (combiner == Sum)
    return judgeIntegerSum(op, facts.ranges);
  std::optional<Verdict> other = retyped(x.dtype(), kOrderedTypes);
  // The extreme of nothing depends on the type.
  if ((combiner != Max && combiner != Min) || (other && mayBeEmpty && x.dtype() != Bool))
    return Verdict::decompose();
  return other.value_or(Verdict::legal());
}

/// ReduceMax and ReduceMin may drop NaN. The sum of magnitudes is NaN just where they should be.
void writeReduce(Writer &w, ReduceOp op) {
  constexpr StringRef kKinds[] = {"ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin",
                                  "ReduceMean"};
  Val x = op.getInput();
  Combiner combiner = op.getCombiner();
  IntsRef axes = op.getAxes();
  // This one keeps the blocked layout of the convolutions around it, and has an integer form.
  if (combiner == Mean && x.dtype() == F32 && x.rank() == 4 && axes == IntsRef{2, 3}) {
    Id means = w.node("GlobalAveragePool", w[x]);
    return w.place(op.getResult(),
                   op.getKeepAxes() ? means : w.node("Squeeze", {means, w.ints(axes)}));
  }
  Id y = w.reduce(kKinds[static_cast<int>(combiner)], w[x], axes, op.getKeepAxes());
  if ((combiner == Max || combiner == Min) && isFloat(x.dtype()) &&
      !llvm::isa_and_present<ClampOp, DequantizeOp>(beforeViews(x).getDefiningOp())) {
    Id total = w.reduce("ReduceL1", w[x], axes, op.getKeepAxes());
    y = w.node("Where", {w.node("IsNaN", total), total, y});
  }
  w.place(op.getResult(), y);
}

void writeArgReduce(Writer &w, ArgReduceOp op) {
  Id found = w.node(op.getCombiner() == Max ? "ArgMax" : "ArgMin", w[op.getInput()],
                    {{"axis", op.getAxis()}, {"keepdims", 0}});
  w.place(op.getResult(), w.cast(found, I32));
}

Verdict judgeScan(ScanOp op, Facts &) {
  DType dtype = Val(op.getInput()).dtype();
  if (op.getCombiner() != Sum && !isFloat(dtype))
    return Verdict::decompose();
  return retyped(dtype, kSignedNumbers)
      .value_or(op.getCombiner() == Sum ? Verdict::legal() : Verdict::decompose());
}

void writeScan(Writer &w, ScanOp op) {
  w.emit(op, "CumSum", {w[op.getInput()], w.constant(Tensor::scalar(I64, op.getAxis()))},
         {{"exclusive", int64_t{op.getExclusive()}}, {"reverse", int64_t{op.getBackwards()}}});
}

void writeSoftmax(Writer &w, SoftmaxOp op) {
  w.emit(op, op.getLogarithm() ? "LogSoftmax" : "Softmax", w[op.getInput()],
         {{"axis", op.getAxis()}});
}

Verdict judgeNorm(NormOp op, Facts &facts) {
  bool isThere = facts.opset >= (op.getCentered() ? 17 : 23) && !op.getAxes().empty();
  return isThere ? Verdict::legal() : Verdict::decompose();
}

void writeNorm(Writer &w, NormOp op) {
  Val x = op.getInput(), y = op.getResult();
  IntsRef axes = op.getAxes();
  Ints order = join(otherAxes(axes, x.rank()), axes);
  Tensor scale = takeFactor(w, y, Binary::Mul, axes);
  if (Ints shape = pick(x.shape(), axes); !scale && shape.size() == 1 && shape[0] != kUnknown)
    scale = Tensor::scalar(F32, 1).broadcast(shape);
  Ids inputs = {w.get(x, order),
                scale ? w.constant(scale) : w.node("Expand", {w.scalar(F32, 1), w.sizes(x, axes)})};
  if (Tensor shift = op.getCentered() ? takeFactor(w, y, Binary::Add, axes) : Tensor())
    inputs.push_back(w.constant(shift));
  Id normal =
      w.node(op.getCentered() ? "LayerNormalization" : "RMSNormalization", inputs,
             {{"axis", -std::ssize(axes)}, {"epsilon", static_cast<float>(op.getEpsilon())}});
  w.place(y, normal, order);
}

} // namespace

Tensor takeFactor(Writer &w, Val &y, Binary function, IntsRef axes) {
  mlir::Operation *reader = y.hasOneUse() ? *y.user_begin() : nullptr;
  if (!computes(reader, function) || reader->getBlock() != y.getParentBlock())
    return {};
  Tensor values = Val(reader->getOperand(reader->getOperand(0) == y)).constant();
  Ints shape(y.rank(), 1);
  for (int64_t axis : axes)
    shape[axis] = y.shape()[axis];
  if (!values || values.rank() > y.rank() ||
      join(Ints(y.rank() - values.rank(), 1), values.shape()) != shape)
    return {};
  w.absorb(reader);
  y = reader->getResult(0);
  return values.reshape(pick(shape, axes));
}

void addReductions(Routes &routes) {
  routes.add(writeReduce, {}, judgeReduce);
  routes.add(writeArgReduce, kOrderedTypes);
  routes.add(writeScan, {}, judgeScan);
  routes.add(writeSoftmax, kReals);
  routes.add(writeNorm, kSingle, judgeNorm);
}

} // namespace lathe::onnx::writer
