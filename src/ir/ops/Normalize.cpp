// Ops that scale by a statistic: softmax, norm and local_norm.
#include "ir/analysis/Work.h"
#include "ir/ops/Kernels.h"
#include "tensor/kernels/Loops.h"
#include "tensor/kernels/TunedKernels.h"

namespace lathe {

/// Lets `update` rewrite each run of `x` along `axes`, as values of type T.
template <typename T = double, typename Update>
static Tensor updateRuns(const Tensor &x, IntsRef axes, Update update) {
  Ints order = join(otherAxes(axes, x.rank()), axes);
  Tensor rows = x.transpose(order).cast(dtypeOf<T>);
  if (!rows.isUnshared()) {
    rows = Tensor::empty(dtypeOf<T>, rows.shape());
    rows.assign(x.transpose(order));
  }
  int64_t length = elementCount(pick(x.shape(), axes));
  MutableArrayRef<T> values = rows.values<T>();
  parallelRanges(rows.size() / std::max<int64_t>(length, 1), 4 * length,
                 [&](int64_t begin, int64_t end) {
                   for (int64_t run = begin; run < end; ++run)
                     update(values.slice(run * length, length));
                 });
  return rows.cast(x.dtype()).transpose(inversePermutation(order));
}

Val softmax(Val x, int64_t axis, bool logarithm) {
  return emit<SoftmaxOp>(x, normalizeAxis(axis, x.rank()), logarithm);
}

Specs SoftmaxOp::infer(Shapes op) {
  requireType(op.getInput(), kFloat, "the operand");
  requireAxis(op.getAxis(), op.getInput());
  return op.getInput();
}

Tensor SoftmaxOp::evaluate(Args op, const Spec &result) {
  if (result.dtype == DType::F32 && !op.getLogarithm())
    return updateRuns<float>(op.getInput(), op.getAxis(), [](MutableArrayRef<float> run) {
      tunedKernels().softmax(run.data(), run.data(), run.size());
    });
  return updateRuns(op.getInput(), op.getAxis(),
                    [logarithm = op.getLogarithm()](MutableArrayRef<double> run) {
                      double top = *llvm::max_element(run), sum = 0;
                      for (double x : run)
                        sum += std::exp(x - top);
                      for (double logSum = std::log(sum); double &x : run)
                        x = logarithm ? x - top - logSum : std::exp(x - top) / sum;
                    });
}

Factors SoftmaxOp::getFactors() { return Factors::aligned(*this, getAxis()); }

Replacement SoftmaxOp::rearranged(ArrayRef<Val> data, const AxisMap &map) {
  return softmax(data[0], map.newAxis(getAxis()), getLogarithm());
}

Replacement SoftmaxOp::decompose() {
  DType dtype = Val(getInput()).dtype();
  Val x = lathe::cast(getInput(), accumulatorOf(dtype)),
      shifted = x - reduce(Combiner::Max, x, getAxis(), true), powers = exp(shifted);
  Val sum = reduce(Combiner::Sum, powers, getAxis(), true);
  return lathe::cast(getLogarithm() ? shifted - log(sum) : powers / sum, dtype);
}

Val norm(Val x, IntsRef axes, double epsilon, bool centered) {
  return emit<NormOp>(x, normalizeAxes(axes, x.rank()), epsilon, centered);
}

Specs NormOp::infer(Shapes op) {
  requireType(op.getInput(), kFloat, "the operand");
  requireAxes(op.getAxes(), op.getInput());
  return op.getInput();
}

Tensor NormOp::evaluate(Args op, const Spec &) {
  return updateRuns(op.getInput(), op.getAxes(), [&](MutableArrayRef<double> run) {
    double mean = op.getCentered() ? llvm::sum_of(run) / run.size() : 0, squares = 0;
    for (double x : run)
      squares += (x - mean) * (x - mean);
    for (double scale = 1 / std::sqrt(squares / run.size() + op.getEpsilon()); double &x : run)
      x = (x - mean) * scale;
  });
}

Factors NormOp::getFactors() { return Factors::aligned(*this, getAxes()); }

Replacement NormOp::rearranged(ArrayRef<Val> data, const AxisMap &map) {
  return norm(data[0], map.newAxes(getAxes()), getEpsilon(), getCentered());
}

Replacement NormOp::decompose() {
  auto mean = [&](Val values) { return reduce(Combiner::Mean, values, getAxes(), true); };
  DType dtype = Val(getInput()).dtype();
  Val x = lathe::cast(getInput(), accumulatorOf(dtype)), y = getCentered() ? x - mean(x) : x;
  return lathe::cast(y * rsqrt(mean(square(y)) + getEpsilon()), dtype);
}

Val localNorm(Val x, int64_t radius, double bias, double alpha, double beta) {
  return emit<LocalNormOp>(x, radius, bias, alpha, beta);
}

Specs LocalNormOp::infer(Shapes op) {
  requireType(op.getInput(), kFloat, "the image");
  requireRank(op.getInput(), 4, "the image");
  LATHE_REQUIRE(llvm::isUInt<30>(op.getRadius()), "the radius cannot be {0}", op.getRadius());
  return op.getInput();
}

Tensor LocalNormOp::evaluate(Args op, const Spec &) {
  return updateRuns(op.getInput(), 3, [&](MutableArrayRef<double> run) {
    SmallVector<double> old(run);
    for (int64_t i = 0, size = run.size(); i < size; ++i) {
      auto *first = &old[std::max<int64_t>(i - op.getRadius(), 0)];
      auto *last = old.begin() + std::min(i + op.getRadius() + 1, size);
      double squares = std::inner_product(first, last, first, 0.0);
      run[i] *= std::pow(op.getBias() + op.getAlpha() * squares, -op.getBeta());
    }
  });
}

double LocalNormOp::getSteps(ArrayRef<Spec> operands, const Spec &result) {
  return placesIn(result.sizes()) * placesIn(std::min(2 * getRadius() + 1, result.dim(-1).value()));
}

Factors LocalNormOp::getFactors() { return Factors::aligned(*this, 3); }

Replacement LocalNormOp::decompose() {
  Val x = getInput();
  Sizes sizes = x.sizes();
  Val rows = reshape(square(x), {sizes.sub(0, 3).product(), sizes[3], 1});
  Val sums =
      pool(Combiner::Sum, rows, 2 * getRadius() + 1, {{1}, {1}, {getRadius()}, {getRadius()}});
  return x * pow(getBias() + getAlpha() * reshape(sums, sizes), -getBeta());
}

} // namespace lathe
