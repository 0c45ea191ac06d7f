#include "passes/raise/Algebra.h"

#include "ir/dialect/Ops.h"

namespace lathe::raising {
namespace {

/// How many ops deep a view looks, which keeps each op's cost constant.
constexpr int64_t kDepth = 6;

std::optional<Cubic> multiplied(const std::optional<Cubic> &a, const std::optional<Cubic> &b) {
  if (!a || !b)
    return {};
  Cubic product{};
  for (size_t i = 0; i < product.size(); ++i)
    for (size_t j = 0; j < product.size(); ++j) {
      double term = (*a)[i] * (*b)[j];
      if (i + j < product.size())
        product[i + j] += term;
      else if (term != 0)
        return {};
    }
  return product;
}

std::optional<Cubic> cubicOf(Val value, Val x, int64_t depth) {
  if (bare(value) == x)
    return Cubic{0, 1, 0, 0};
  if (std::optional<double> number = numberIn(value))
    return Cubic{*number, 0, 0, 0};
  if (depth == 0)
    return {};
  auto of = [&](Val part) { return cubicOf(part, x, depth - 1); };
  if (Val y = operandOf(Unary::Neg, value))
    return multiplied(of(y), Cubic{-1, 0, 0, 0});
  if (Val y = squaredIn(value))
    return multiplied(of(y), of(y));
  if (auto [a, b] = operandsOf(Binary::Mul, value); a)
    return multiplied(of(a), of(b));
  if (auto [a, b] = operandsOf(Binary::Div, value); numberIn(b))
    return multiplied(of(a), Cubic{1 / *numberIn(b), 0, 0, 0});
  if (auto [a, b] = operandsOf(Binary::Pow, value); a == x && numberIn(b) == 3.0)
    return Cubic{0, 0, 0, 1};
  auto [a, b] = operandsOf(Binary::Add, value);
  std::optional<Cubic> sum = a ? of(a) : std::nullopt, other = sum ? of(b) : std::nullopt;
  if (!other)
    return {};
  for (auto [total, term] : llvm::zip(*sum, *other))
    total += term;
  return sum;
}

void collect(Product &product, Val x, Val whole, int64_t depth) {
  x = bare(x);
  if (std::optional<double> number = numberIn(x)) {
    product.coefficient *= *number;
    return;
  }
  product.parts.push_back(x);
  Val opened = x == whole || depth == 0 ? Val() : x;
  if (Val y = operandOf(Unary::Neg, opened)) {
    product.coefficient *= -1;
    collect(product, y, whole, depth - 1);
  } else if (auto [a, b] = operandsOf(Binary::Mul, opened); a) {
    collect(product, a, whole, depth - 1);
    collect(product, b, whole, depth - 1);
  } else if (auto [top, bottom] = operandsOf(Binary::Div, opened); top) {
    collect(product, top, whole, depth - 1);
    if (std::optional<double> number = numberIn(bottom))
      product.coefficient /= *number;
    else
      product.divisors.push_back(bottom);
  } else {
    product.factors.push_back(x);
  }
}

void collect(SmallVector<Term> &terms, Term term, int64_t depth) {
  for (auto [function, sign] : {std::pair(Binary::Add, 1), std::pair(Binary::Sub, -1)})
    if (auto [a, b] = operandsOf(function, term.value); a && depth > 0) {
      collect(terms, {a, term.sign}, depth - 1);
      collect(terms, {b, term.sign * sign}, depth - 1);
      return;
    }
  terms.push_back(term);
}

} // namespace

Val bare(Val x) {
  while (auto spread = x ? x.getDefiningOp<BroadcastOp>() : nullptr)
    x = spread.getInput();
  return x;
}

std::optional<double> numberIn(Val x) { return x ? bare(x).splat() : std::nullopt; }

bool isAbout(double value, double exact, DType dtype) {
  double slack = dtype == DType::BF16  ? 0x1p-7
                 : dtype == DType::F16 ? 0x1p-10
                 : dtype == DType::F32 ? 0x1p-21
                                       : 0x1p-49;
  return std::abs(value - exact) <= slack * std::abs(exact);
}

Val operandOf(Unary function, Val x) {
  auto op = x ? bare(x).getDefiningOp<UnaryOp>() : nullptr;
  return op && op.getFunction() == function ? bare(op.getInput()) : Val();
}

std::pair<Val, Val> operandsOf(Binary function, Val x) {
  auto op = x ? bare(x).getDefiningOp<BinaryOp>() : nullptr;
  if (!op || op.getFunction() != function)
    return {};
  return {bare(op.getLhs()), bare(op.getRhs())};
}

Val squaredIn(Val x) {
  if (auto [a, b] = operandsOf(Binary::Mul, x); a && a == b)
    return a;
  if (auto [a, b] = operandsOf(Binary::Pow, x); numberIn(b) == 2.0)
    return a;
  return operandOf(Unary::Square, x);
}

Val clampedIn(Val x, double min, double max) {
  auto op = x ? bare(x).getDefiningOp<ClampOp>() : nullptr;
  return op && op.getMin() == min && op.getMax() == max ? bare(op.getInput()) : Val();
}

Line Line::of(Val x) {
  Line form{bare(x)};
  auto step = [&](Val base, double scale, double offset) {
    form = {base, form.scale * scale, form.offset + form.scale * offset};
  };
  for (int64_t depth = 0; depth < kDepth && form.base; ++depth) {
    if (Val y = operandOf(Unary::Neg, form.base)) {
      step(y, -1, 0);
      continue;
    }
    auto op = form.base.getDefiningOp<BinaryOp>();
    std::optional<double> right = op ? numberIn(op.getRhs()) : std::nullopt;
    std::optional<double> number = op && !right ? numberIn(op.getLhs()) : right;
    if (!number)
      break;
    Val y = bare(right ? op.getLhs() : op.getRhs());
    if (op.getFunction() == Binary::Add)
      step(y, 1, *number);
    else if (op.getFunction() == Binary::Sub)
      step(y, right ? 1 : -1, right ? -*number : *number);
    else if (op.getFunction() == Binary::Mul)
      step(y, *number, 0);
    else if (op.getFunction() == Binary::Div && right)
      step(y, 1 / *number, 0);
    else
      break;
  }
  return form;
}

bool Line::isMultiple(Val x, double factor) const {
  Line other = of(x);
  return base && base == other.base && isAbout(scale, factor * other.scale, base.dtype()) &&
         isAbout(offset, factor * other.offset, base.dtype());
}

std::optional<Cubic> asCubic(Val value, Val x) {
  return value ? cubicOf(value, x, kDepth) : std::nullopt;
}

Product Product::of(Val x, Val whole) {
  Product product;
  collect(product, x, whole, kDepth - 2);
  return product;
}

bool Product::remove(Val part, bool isDivisor) {
  Vals &list = isDivisor ? divisors : factors;
  auto *found = llvm::find(list, part);
  if (found == list.end())
    return false;
  list.erase(found);
  return true;
}

Val Product::times(Val x) const {
  for (Val factor : factors)
    x = x * factor;
  for (Val divisor : divisors)
    x = x / divisor;
  return isAbout(coefficient, 1, x.dtype()) ? x : x * coefficient;
}

SmallVector<Term> termsOf(Val x) {
  SmallVector<Term> terms;
  collect(terms, {x, 1}, 2);
  return terms.size() > 1 ? terms : SmallVector<Term>();
}

} // namespace lathe::raising
