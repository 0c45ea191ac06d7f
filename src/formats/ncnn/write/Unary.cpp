// Functions of one tensor, and changes of type.
#include "formats/ncnn/write/Routes.h"
#include "formats/ncnn/write/Term.h"
#include "ir/analysis/Match.h"

namespace lathe::ncnn {
namespace {

constexpr std::pair<Unary, UnaryCode> kUnaryCodes[] = {
    {Unary::Abs, UnaryCode::Abs},       {Unary::Neg, UnaryCode::Neg},
    {Unary::Floor, UnaryCode::Floor},   {Unary::Ceil, UnaryCode::Ceil},
    {Unary::Square, UnaryCode::Square}, {Unary::Sqrt, UnaryCode::Sqrt},
    {Unary::Sin, UnaryCode::Sin},       {Unary::Cos, UnaryCode::Cos},
    {Unary::Tan, UnaryCode::Tan},       {Unary::Asin, UnaryCode::Asin},
    {Unary::Acos, UnaryCode::Acos},     {Unary::Tanh, UnaryCode::Tanh},
    {Unary::Round, UnaryCode::Round}};

/// The second term takes back what rounding 1 + x lost, which matters only near 0.
Term log1p(Term x) {
  Term near = x.clip(-0.5, 1), sum = near + 1.0;
  return (x + 1.0).log() - ((sum - 1.0) - near).apply(BinaryCode::Div, sum);
}

/// Likewise for what rounding the power lost.
Term expm1(Term x) {
  Term near = x.clip(-1, 1), power = near.exp();
  return (x.exp() - 1.0) - (power.log() - near) * power;
}

using Formula = std::function<Term(Term)>;

Formula formulaOf(Unary function) {
  for (auto [known, code] : kUnaryCodes)
    if (known == function)
      return [code](Term x) { return x.apply(code); };
  auto layer = [](StringRef type, const Params &params = {}) {
    return [=](Term x) { return x.layer(type, params); };
  };
  static const std::map<Unary, Formula> kFormulas = {
      {Unary::Sigmoid, layer("Sigmoid")},
      {Unary::Swish, layer("Swish")},
      {Unary::Erf, layer("Erf")},
      {Unary::Elu, layer("ELU", {{0, 1.0}})},
      {Unary::Gelu, layer("GELU")},
      {Unary::GeluTanh, layer("GELU", {{0, 1}})},
      {Unary::HardSwish, layer("HardSwish", {{0, 1.0 / 6}, {1, 0.5}})},
      {Unary::Not, [](Term x) { return !x; }},
      {Unary::IsNan, [](Term x) { return !x.isNumber(); }},
      {Unary::Atan, [](Term x) { return x.finite().apply(UnaryCode::Atan); }},
      {Unary::Exp, &Term::exp},
      {Unary::Log, &Term::log},
      {Unary::Log1p, log1p},
      {Unary::Rsqrt, [](Term x) { return x.apply(UnaryCode::Sqrt).pow(-1); }},
      // ncnn's own Softplus overflows.
      {Unary::Softplus,
       [](Term x) {
         Term tail = log1p((-x.abs()).exp());
         return x.layer("ReLU") + tail;
       }},
      {Unary::Expm1, expm1},
      {Unary::Sign, [](Term x) {
         Term positive = x.exceeds(0);
         return positive - (-x).exceeds(0);
       }}};
  auto found = kFormulas.find(function);
  return found == kFormulas.end() ? nullptr : found->second;
}

Verdict judgeUnary(UnaryOp op, Ranges &ranges) {
  Unary function = op.getFunction();
  DType dtype = Val(op.getInput()).dtype();
  if (!formulaOf(function) || (function == Unary::Not && dtype != DType::Bool))
    return Verdict::decompose();
  // Mish's gate takes half the time in this form that it does in ncnn's own layer.
  if (UnaryOp inner = definedBy(op.getInput(), Unary::Softplus); inner && function == Unary::Tanh) {
    Val rest = square(sigmoid(-Val(inner.getInput())));
    return Verdict::replace((1 - rest) / (1 + rest));
  }
  return isInteger(dtype) && function != Unary::Sign ? judgeIntegers(op, ranges) : Verdict::legal();
}

void writeUnary(UnaryOp op, Writer &writer) {
  Terms terms(op, writer);
  Val x = op.getInput();
  Term y = formulaOf(op.getFunction())(terms.of(x));
  if (op.getFunction() == Unary::Sign || op.getFunction() == Unary::Atan)
    y = terms.keepingNan(y, x);
  else if (op.getFunction() == Unary::Tanh || op.getFunction() == Unary::Sigmoid)
    y = terms.activated(y, x);
  terms.finish(y);
}

void writeClamp(ClampOp op, Writer &writer) {
  Terms terms(op, writer);
  Term x = terms.of(op.getInput());
  double low = op.getMin(), high = op.getMax();
  // Clip's bounds are finite.
  bool mayBeInfinite = writer.ranges.pastLayers(op.getResult()).mayBeInfinite();
  Term y = low == 0 && high == kInfinity ? x.layer("ReLU")
           : !mayBeInfinite              ? x.clip(low, high)
           : high == kInfinity           ? x.apply(BinaryCode::Max, low)
                                         : x.apply(BinaryCode::Min, high);
  terms.finish(terms.activated(y, op.getInput()));
}

Verdict judgeCast(CastOp op, Ranges &ranges) {
  constexpr StringRef kIsGuarded = "ncnn.guarded";
  Val x = op.getInput();
  DType from = x.dtype(), to = op.getTo();
  if (isFloat(from) && isInteger(to) && x.isStatic() && !op->hasAttr(kIsGuarded) &&
      ranges.pastLayers(x).mayBeNan) {
    Val y = cast(select(isNan(x), 0, x), to);
    y.getDefiningOp()->setAttr(kIsGuarded, mlir::UnitAttr::get(op.getContext()));
    return Verdict::replace(y);
  }
  bool mayWrap = isInteger(from) && isInteger(to) && !holdsAllOf(to, from);
  return mayWrap ? judgeIntegers(op, ranges) : Verdict::legal();
}

Term asBfloat16(Term x) {
  Term bounded = x.clip(-0x1p100, 0x1p100);
  return x + (bounded.roundedTo(8) - bounded);
}

/// Adding 0.75 rounds to the steps of 2^-24 that the subnormal numbers have.
Term asFloat16(Term x) {
  constexpr double kLeastNormal = 0x1p-14, kLargest = 65504, kLastFinite = 65519.996;
  Term size = x.abs(), isNormal = size.exceeds(kLeastNormal);
  Term normal = x.clip(-kLargest, kLargest).roundedTo(11) * isNormal;
  Term subnormal = (x.clip(-kLeastNormal, kLeastNormal) + 0.75) - 0.75;
  Term finite = normal + subnormal * !isNormal;
  return finite * (size.exceeds(kLastFinite) * kLargestFloat * kLargestFloat + 1.0);
}

void writeCast(CastOp op, Writer &writer) {
  Terms terms(op, writer);
  Val x = op.getInput();
  Term y = terms.of(x);
  if (DType to = op.getTo(); to == DType::Bool) {
    std::optional<Term> isNumber = terms.areNumbers(x);
    y = isNumber ? y.abs().exceeds(0) + !*isNumber : y.abs().exceeds(0);
  } else if (to == DType::F16 || to == DType::BF16) {
    y = to == DType::F16 ? terms.keepingNan(asFloat16(y), x) : asBfloat16(y);
  } else if (isFloat(x.dtype()) && isInteger(to)) {
    y = y.apply(UnaryCode::Trunc)
            .clip(Tensor::lowest(to).toVector<double>()[0],
                  Tensor::highest(to).toVector<double>()[0]);
  }
  terms.finish(y);
}

/// trunc(2x) - trunc(x) rounds halves away from zero.
void writeQuantize(QuantizeOp op, Writer &writer) {
  Terms terms(op, writer);
  Term input = terms.of(op.getInput());
  Term x = input.apply(BinaryCode::Div, terms.of(op.getScale())).clip(-0x1p40, 0x1p40);
  Term doubled = (x * 2.0).apply(UnaryCode::Trunc);
  Term level = doubled - x.apply(UnaryCode::Trunc);
  if (Val(op.getZeroPoint()).splat() != 0 || !Val(op.getZeroPoint()).shape().empty())
    level = level + terms.of(op.getZeroPoint());
  terms.finish(level.clip(static_cast<double>(op.getMin()), static_cast<double>(op.getMax())));
}

} // namespace

void addUnary(Routes &routes) {
  routes.add(judgeUnary, writeUnary);
  routes.add(judgeCast, writeCast);
  routes.add(always<ClampOp>, writeClamp);
  routes.add(always<QuantizeOp>, writeQuantize);
}

} // namespace lathe::ncnn
