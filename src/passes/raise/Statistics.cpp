// Rules in which a tensor meets a reduction of itself.
#include "ir/dialect/Ops.h"
#include "passes/raise/Algebra.h"
#include "passes/raise/Rules.h"

namespace lathe::raising {
namespace {

Dims withoutOnes(Val x) {
  Dims dims = x.dims();
  llvm::erase(dims, Dim(1));
  return dims;
}

/// `x` before any op that only adds or drops axes of size 1.
Val inner(Val x) {
  while (x && llvm::isa_and_present<ReshapeOp, BroadcastOp>(x.getDefiningOp()) &&
         withoutOnes(x.getDefiningOp()->getOperand(0)) == withoutOnes(x))
    x = x.getDefiningOp()->getOperand(0);
  return x;
}

/// The reduction of `x` along `axes`.
struct Statistic {
  /// Null unless `value` is one, perhaps with other axes of size 1.
  static Statistic of(Combiner combiner, Val value) {
    auto op = value ? inner(value).getDefiningOp<ReduceOp>() : nullptr;
    return op && op.getCombiner() == combiner ? Statistic{op.getInput(), Ints(op.getAxes())}
                                              : Statistic();
  }
  explicit operator bool() const { return static_cast<bool>(x); }
  bool operator==(const Statistic &) const = default;

  /// Whether broadcasting `value` against `x` gives each element the statistic of its own group.
  bool linesUp(Val value) const {
    if (!x || value.rank() > x.rank())
      return false;
    Dims kept = x.dims(), given = value.dims();
    for (int64_t axis : axes)
      kept[axis] = 1;
    given.insert(given.begin(), x.rank() - value.rank(), 1);
    return given == kept;
  }
  bool is(Combiner combiner, Val value) const {
    return value && of(combiner, value) == *this && linesUp(value);
  }

  Val x;
  Ints axes;
};

/// The x and axes of x - combiner(x).
Statistic shiftedBy(Combiner combiner, Val value, Binary difference = Binary::Sub) {
  auto [x, shift] = operandsOf(difference, value);
  Statistic found = Statistic::of(combiner, shift);
  return found && found.x == x && found.linesUp(shift) ? found : Statistic();
}

/// sqrt(mean(y * y) + epsilon), where y is x, less its mean if `centered`.
struct Deviation {
  Statistic over;
  bool centered = false;
  double epsilon = 0;
  /// What stands for it in a product: a divisor, or else its inverse as a factor.
  Val part;
  bool isDivisor = false;

  bool removeFrom(Product &product) const { return product.remove(part, isDivisor); }
  Val normalized() const { return norm(over.x, over.axes, epsilon, centered); }
};

std::optional<Deviation> deviationFrom(Val variance) {
  if (Statistic mean = Statistic::of(Combiner::Mean, variance)) {
    Val y = squaredIn(mean.x);
    Statistic centre = y ? shiftedBy(Combiner::Mean, y)
                         : shiftedBy(Combiner::Mean, mean.x, Binary::SquaredDifference);
    if (centre && centre.axes == mean.axes && centre.x.dims() == mean.x.dims())
      return Deviation{centre, true};
    return y && y.dims() == mean.x.dims() ? std::optional(Deviation{{y, mean.axes}}) : std::nullopt;
  }
  // mean(x * x) - mean(x) ^ 2, which Flax keeps from rounding below zero.
  Val unclamped = clampedIn(inner(variance), 0, kInfinity);
  auto [a, b] = operandsOf(Binary::Sub, inner(unclamped ? unclamped : variance));
  Statistic squares = Statistic::of(Combiner::Mean, a);
  Statistic centre = Statistic::of(Combiner::Mean, squaredIn(inner(b)));
  if (centre && squaredIn(squares.x) == centre.x && squares.axes == centre.axes &&
      squares.x.dims() == centre.x.dims())
    return Deviation{centre, true};
  return {};
}

/// The deviation that `part` of `product` divides by.
std::optional<Deviation> dividedBy(const Product &product, Val part) {
  bool isDivisor = llvm::is_contained(product.divisors, part);
  Val sum = operandOf(isDivisor ? Unary::Sqrt : Unary::Rsqrt, inner(part));
  if (auto [base, power] = operandsOf(Binary::Pow, inner(part));
      numberIn(power) == (isDivisor ? 0.5 : -0.5))
    sum = base;
  auto [variance, epsilon] = operandsOf(Binary::Add, inner(sum));
  if (!numberIn(epsilon))
    std::swap(variance, epsilon);
  std::optional<Deviation> found = numberIn(epsilon) > 0.0 ? deviationFrom(variance) : std::nullopt;
  if (!found || !found->over.linesUp(part))
    return {};
  return Deviation{found->over, found->centered, *numberIn(epsilon), part, isDivisor};
}

/// Calls `use` with each deviation that `value` is divided by and the rest of that product, until
/// it gives a value.
Val withDeviations(Val value, function_ref<Val(const Deviation &, Product)> use) {
  Product all = Product::of(value);
  for (Val part : join(all.factors, all.divisors))
    if (std::optional<Deviation> deviation = dividedBy(all, part)) {
      Product rest = Product::of(value, deviation->over.x);
      if (Val result = deviation->removeFrom(rest) ? use(*deviation, rest) : Val())
        return result;
    }
  return {};
}

/// Takes out the first factor that `matches`. Divisors do not count.
bool removeFactor(Product &product, function_ref<bool(Val)> matches) {
  auto *found = llvm::find_if(product.factors, matches);
  return found != product.factors.end() && product.remove(*found);
}

/// TensorFlow's x * scale + (offset - mean * scale), with the deviation in the scale.
Val raiseDistributedNorm(ArrayRef<Term> terms, const Term &first) {
  return withDeviations(first.value, [&](const Deviation &deviation, Product rest) {
    if (!deviation.centered || !removeFactor(rest, [&](Val x) { return x == deviation.over.x; }))
      return Val();
    rest.coefficient *= first.sign;
    for (const Term &second : terms) {
      Product other = Product::of(second.value);
      if (!deviation.removeFrom(other) ||
          !removeFactor(other, [&](Val mean) { return deviation.over.is(Combiner::Mean, mean); }) ||
          other.factors != rest.factors || other.divisors != rest.divisors ||
          other.coefficient * second.sign != -rest.coefficient)
        continue;
      Val sum = rest.times(deviation.normalized());
      for (const Term &term : terms)
        if (&term != &first && &term != &second)
          sum = term.sign > 0 ? sum + term.value : sum - term.value;
      return sum;
    }
    return Val();
  });
}

/// Whether `value` is `count` as a float, which may be known only at run time.
bool isCount(Val value, const Dim &count) {
  if (count.isStatic())
    return numberIn(value) == static_cast<double>(count.value());
  auto converted = inner(value).getDefiningOp<CastOp>();
  Spec size = converted ? Spec::of(converted.getInput()) : Spec();
  return size && size.isTrackable() && size.elements() == Dims{count};
}

} // namespace

Val raiseMean(Val root) {
  auto [sum, divisor] = operandsOf(Binary::Div, root);
  auto [a, b] = operandsOf(Binary::Mul, root);
  std::optional<double> factor = numberIn(numberIn(b) ? b : a);
  sum = factor ? (numberIn(b) ? a : b) : sum;
  if (!sum)
    return {};
  auto dividesBy = [&](const Dim &count) {
    return factor ? count.isStatic() && isAbout(*factor * count.value(), 1, root.dtype())
                  : isCount(divisor, count);
  };
  if (auto pooled = sum.getDefiningOp<PoolOp>(); pooled && pooled.getCombiner() == Combiner::Sum) {
    if (!dividesBy(elementCount(pooled.getExtent())))
      return {};
    // The padding counts here, and would not in a mean.
    Window window = Window::of(pooled);
    Val padded = padFor(pooled.getInput(), pooled.getExtent(), window);
    return pool(Combiner::Mean, padded, pooled.getExtent(),
                {window.strides, window.dilations, Ints(window.rank()), Ints(window.rank())});
  }
  Statistic total = Statistic::of(Combiner::Sum, sum);
  if (!total || !dividesBy(product(pick(total.x.dims(), total.axes))))
    return {};
  Val mean = reduce(Combiner::Mean, total.x, total.axes, sum.rank() == total.x.rank());
  return sum.isStatic() ? reshape(mean, sum.shape()) : mean.dims() == sum.dims() ? mean : Val();
}

Val raiseSoftmax(Val root) {
  auto [powers, total] = operandsOf(Binary::Div, root);
  auto [logits, logarithm] = operandsOf(Binary::Sub, root);
  Val shifted = powers ? operandOf(Unary::Exp, powers) : logits;
  Statistic peak = shiftedBy(Combiner::Max, shifted);
  if (!peak || peak.axes.size() != 1)
    return {};
  Statistic sum =
      Statistic::of(Combiner::Sum, powers ? total : operandOf(Unary::Log, inner(logarithm)));
  bool matches = sum && sum.axes == peak.axes && operandOf(Unary::Exp, sum.x) == shifted &&
                 sum.x.dims() == peak.x.dims() && peak.linesUp(powers ? total : logarithm);
  return matches ? softmax(peak.x, peak.axes[0], !powers) : Val();
}

Val raiseNorm(Val root) {
  SmallVector<Term> terms = termsOf(root);
  for (const Term &term : terms)
    if (Val raised = raiseDistributedNorm(terms, term))
      return raised;
  return withDeviations(root, [](const Deviation &deviation, Product rest) {
    bool isThere = removeFactor(rest, [&](Val y) {
      return deviation.centered ? shiftedBy(Combiner::Mean, y) == deviation.over
                                : y == deviation.over.x;
    });
    return isThere ? rest.times(deviation.normalized()) : Val();
  });
}

} // namespace lathe::raising
