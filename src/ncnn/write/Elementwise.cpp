// ncnn computes in floats alone. Flags are 0 and 1, and integers are exact up to 2^24.
#include "ncnn/write/Routes.h"

namespace lathe::ncnn {
namespace {

constexpr double kLargestExact = 1 << 24;
constexpr StringRef kSmallIntegers = "integers stay within 2^24, as ncnn computes them in floats";
constexpr StringRef kNoNan = "comparisons, selections, minima and maxima meet no NaN";

constexpr std::pair<Unary, UnaryCode> kUnaryCodes[] = {
    {Unary::Abs, UnaryCode::Abs},       {Unary::Neg, UnaryCode::Neg},
    {Unary::Floor, UnaryCode::Floor},   {Unary::Ceil, UnaryCode::Ceil},
    {Unary::Square, UnaryCode::Square}, {Unary::Sqrt, UnaryCode::Sqrt},
    {Unary::Exp, UnaryCode::Exp},       {Unary::Sin, UnaryCode::Sin},
    {Unary::Cos, UnaryCode::Cos},       {Unary::Tan, UnaryCode::Tan},
    {Unary::Asin, UnaryCode::Asin},     {Unary::Acos, UnaryCode::Acos},
    {Unary::Atan, UnaryCode::Atan},     {Unary::Tanh, UnaryCode::Tanh},
    {Unary::Round, UnaryCode::Round}};

/// A function, and the one that takes its operands the other way round.
struct BinaryRow {
  Binary function;
  BinaryCode code, swapped;
};
constexpr BinaryRow kBinaryCodes[] = {{Binary::Add, BinaryCode::Add, BinaryCode::Add},
                                      {Binary::Sub, BinaryCode::Sub, BinaryCode::RSub},
                                      {Binary::Mul, BinaryCode::Mul, BinaryCode::Mul},
                                      {Binary::Div, BinaryCode::Div, BinaryCode::RDiv},
                                      {Binary::Max, BinaryCode::Max, BinaryCode::Max},
                                      {Binary::Min, BinaryCode::Min, BinaryCode::Min},
                                      {Binary::LooseMax, BinaryCode::Max, BinaryCode::Max},
                                      {Binary::LooseMin, BinaryCode::Min, BinaryCode::Min},
                                      {Binary::Or, BinaryCode::Max, BinaryCode::Max},
                                      {Binary::And, BinaryCode::Min, BinaryCode::Min},
                                      {Binary::Atan2, BinaryCode::Atan2, BinaryCode::RAtan2}};

const BinaryRow *rowOf(Binary function) {
  const auto *row = llvm::find_if(kBinaryCodes, [&](auto one) { return one.function == function; });
  return row == std::end(kBinaryCodes) ? nullptr : row;
}

/// A blob to write formulas in, all of whose operands have one rank.
struct Term {
  Term layer(StringRef type, const Params &params = {}) const {
    return {writer, writer->add(type, blob, params)};
  }
  Term apply(UnaryCode code) const { return layer("UnaryOp", {{0, code}}); }
  Term apply(BinaryCode code, double number) const {
    return layer("BinaryOp", {{0, code}, {1, 1}, {2, number}});
  }
  Term apply(BinaryCode code, Term other) const {
    return {writer, writer->add("BinaryOp", {blob, other.blob}, {{0, code}})};
  }
  template <typename T> Term operator+(T other) const { return apply(BinaryCode::Add, other); }
  template <typename T> Term operator-(T other) const { return apply(BinaryCode::Sub, other); }
  template <typename T> Term operator*(T other) const { return apply(BinaryCode::Mul, other); }
  Term operator-() const { return apply(UnaryCode::Neg); }
  Term operator!() const { return apply(BinaryCode::RSub, 1.0); }
  Term isPositive() const { return layer("Threshold", {{0, 0.0}}); }
  Term isNonzero() const { return apply(UnaryCode::Abs).isPositive(); }
  /// ncnn's log and pow give NaN for zero.
  Term awayFromZero() const { return apply(BinaryCode::Max, std::numeric_limits<float>::min()); }

  Writer *writer;
  Blob blob;
};

/// The second term overflows to minus infinity for zero, and is 0 for a positive number.
Term logarithm(Term x) {
  constexpr double kHuge = std::numeric_limits<float>::max();
  Term finite = x.awayFromZero().apply(UnaryCode::Log);
  return finite + (x.isPositive() - 1.0) * kHuge * kHuge;
}

/// The second term takes back what rounding 1 + x lost.
Term log1p(Term x) {
  Term sum = x + 1.0;
  Term rough = logarithm(sum);
  return rough - ((sum - 1.0) - x).apply(BinaryCode::Div, sum.awayFromZero());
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
      {Unary::Log, logarithm},
      {Unary::Log1p, log1p},
      // ncnn's own rsqrt is a processor's rough estimate, and its Softplus overflows.
      {Unary::Rsqrt, [](Term x) { return x.apply(UnaryCode::Sqrt).apply(BinaryCode::RDiv, 1.0); }},
      {Unary::Softplus,
       [](Term x) {
         Term tail = log1p((-x.apply(UnaryCode::Abs)).apply(UnaryCode::Exp));
         return x.layer("ReLU") + tail;
       }},
      {Unary::Expm1,
       [](Term x) {
         Term half = (x * 0.5).apply(UnaryCode::Tanh);
         return half * (x.apply(UnaryCode::Exp) + 1.0);
       }},
      {Unary::Sign, [](Term x) {
         Term positive = x.isPositive();
         return positive - (-x).isPositive();
       }}};
  auto found = kFormulas.find(function);
  return found == kFormulas.end() ? nullptr : found->second;
}

void writeFormula(mlir::Operation *op, Writer &writer, function_ref<Term(Term)> formula) {
  Val x = op->getOperand(0);
  Ints layout = writer.layoutOf(x);
  writer.place(op->getResult(0), formula({&writer, writer.blob(x, layout)}).blob, layout);
}

/// Floats do not wrap, so only integers that are wide enough not to are computed.
Verdict onIntegers(mlir::Operation *op, bool mayGrow) {
  DType dtype = Val(op->getOperand(0)).dtype();
  if (mayGrow && dtype != DType::I32 && dtype != DType::I64)
    return Verdict::refuse("ncnn computes in floats, which do not wrap");
  for (Val x : op->getOperands())
    if (Tensor values = x.constant(); values && mayGrow)
      for (double value : values.toVector<double>())
        LATHE_REQUIRE(std::abs(value) <= kLargestExact, "ncnn's floats cannot hold {0:F0}", value);
  if (bitWidth(dtype) > 16)
    assume(op, kSmallIntegers);
  return Verdict::legal();
}

Verdict judgeUnary(UnaryOp op) {
  Unary function = op.getFunction();
  DType dtype = Val(op.getInput()).dtype();
  if (function == Unary::IsNan)
    return Verdict::refuse("ncnn is built on the assumption that there is no NaN");
  if (function == Unary::IsInf || function == Unary::IsFinite) {
    Val overflows = greater(abs(op.getInput()), double{std::numeric_limits<float>::max()});
    return Verdict::replace(function == Unary::IsInf ? overflows : ~overflows);
  }
  if (Val x = op.getInput(); function == Unary::Asinh)
    return Verdict::replace(sign(x) *
                            lathe::log1p(abs(x) * (abs(x) / (sqrt(square(x) + 1) + 1) + 1)));
  if (!formulaOf(function) || (function == Unary::Not && dtype != DType::Bool))
    return Verdict::decompose();
  return isInteger(dtype) ? onIntegers(op, function != Unary::Sign) : Verdict::legal();
}

void writeUnary(UnaryOp op, Writer &writer) {
  writeFormula(op, writer, formulaOf(op.getFunction()));
}

void writeClamp(ClampOp op, Writer &writer) {
  double low = op.getMin(), high = op.getMax();
  writeFormula(op, writer, [&](Term x) {
    return low == 0 && high == kInfinity ? x.layer("ReLU") : x.layer("Clip", {{0, low}, {1, high}});
  });
}

Verdict judgeCast(CastOp op) {
  DType from = Val(op.getInput()).dtype(), to = op.getTo();
  if (isFloat(to) && byteWidth(to) == 2 && isFloat(from))
    assume(op, "casts to 16-bit floats need not round");
  if (!isInteger(to) || holdsAllOf(to, from) || from == DType::Bool)
    return Verdict::legal();
  if (to == DType::I32 || to == DType::I64)
    return onIntegers(op, false);
  return isFloat(from) && bitWidth(to) <= 16 ? Verdict::legal()
                                             : Verdict::refuse("ncnn's floats do not wrap");
}

void writeCast(CastOp op, Writer &writer) {
  DType from = Val(op.getInput()).dtype(), to = op.getTo();
  writeFormula(op, writer, [&](Term x) {
    if (to == DType::Bool)
      return x.isNonzero();
    if (!isFloat(from) || !isInteger(to))
      return x;
    return x.apply(UnaryCode::Trunc)
        .layer("Clip", {{0, Tensor::lowest(to).toVector<double>()[0]},
                        {1, Tensor::highest(to).toVector<double>()[0]}});
  });
}

bool isTest(Binary function) { return isComparison(function) || function == Binary::Xor; }

/// The number in `constant`, if a layer's parameter can stand for it beside `other`.
std::optional<double> scalarBeside(Val constant, Val other, Val result) {
  std::optional<double> number = constant.splat();
  bool fits =
      number && std::isfinite(*number) && solidAxes(other).size() == solidAxes(result).size();
  return fits ? number : std::nullopt;
}

/// ncnn's pow is exp(y * log(x)), which is NaN for a negative x.
Verdict judgePower(BinaryOp op) {
  constexpr double kMostFactors = 64;
  Val x = op.getLhs(), y = op.getRhs();
  if (std::optional<double> base = x.splat(); base && *base > 0 && x.rank() == 0)
    return Verdict::replace(exp(y * std::log(*base)));
  std::optional<double> exponent = scalarBeside(y, x, op.getResult());
  if (!exponent || (*exponent == std::floor(*exponent) && std::abs(*exponent) > kMostFactors))
    return Verdict::refuse("ncnn's pow is wrong for negative numbers");
  return Verdict::legal();
}

Term power(Term x, double exponent) {
  if (exponent < 0)
    return power(x, -exponent).apply(BinaryCode::RDiv, 1.0);
  if (exponent != std::floor(exponent)) {
    // A higher root of the least float than its fourth is far from zero.
    constexpr double kLeastFaithful = 0.25;
    Term rough = x.awayFromZero().apply(BinaryCode::Pow, exponent);
    return exponent < kLeastFaithful ? rough * x.isPositive() : rough;
  }
  if (exponent <= 1)
    return exponent == 1 ? x : x.isPositive() * 0.0 + 1.0;
  Term even = power(x, std::floor(exponent / 2)).apply(UnaryCode::Square);
  return std::fmod(exponent, 2) == 0 ? even : even * x;
}

Verdict judgeBinary(BinaryOp op) {
  using enum Binary;
  Binary function = op.getFunction();
  Val x = op.getLhs(), y = op.getRhs(), result = op.getResult();
  bool isBitwise = function == And || function == Or || function == Xor;
  if (isInteger(x.dtype()) && (isBitwise || function == Div || function == Pow))
    return Verdict::refuse("ncnn computes in floats");
  if (function == Pow)
    return judgePower(op);
  if (function == Prelu) {
    bool isSimple =
        scalarBeside(y, x, result) || (varyingAxis(y, x.rank()) && x.shape() == result.shape());
    return isSimple && solidAxes(result).size() < kBlobRank
               ? Verdict::legal()
               : Verdict::replace(relu(x) + clamp(x, -kInfinity, 0) * y);
  }
  if (!rowOf(function) && !isTest(function))
    return Verdict::decompose();
  if (isTest(function) && x == y)
    return Verdict::refuse("ncnn is built on the assumption that there is no NaN");
  if (isFloat(x.dtype()) && (isTest(function) || function == Min || function == Max))
    assume(op, kNoNan);
  bool mayGrow = function == Add || function == Sub || function == Mul;
  return isInteger(x.dtype()) ? onIntegers(op, mayGrow) : Verdict::legal();
}

Term arithmetic(Binary function, Val x, Val y, Val result, IntsRef layout, Writer &writer) {
  const BinaryRow &row = *rowOf(function);
  auto term = [&](Val v) {
    return Term{&writer, writer.blob(v, aligned(layout, result.rank(), v.rank()))};
  };
  if (std::optional<double> number = scalarBeside(y, x, result))
    return term(x).apply(row.code, *number);
  if (std::optional<double> number = scalarBeside(x, y, result))
    return term(y).apply(row.swapped, *number);
  Term first = term(x);
  return first.apply(row.code, term(y));
}

Term compare(Binary function, Val x, Val y, Val result, IntsRef layout, Writer &writer) {
  using enum Binary;
  if (function == Less || function == GreaterEqual)
    std::swap(x, y);
  Term difference = arithmetic(Sub, x, y, result, layout, writer);
  Term holds = function == Equal || function == NotEqual || function == Xor
                   ? difference.isNonzero()
                   : difference.isPositive();
  return function == Equal || function == LessEqual || function == GreaterEqual ? !holds : holds;
}

void writePrelu(BinaryOp op, Ints layout, Writer &writer) {
  Val x = op.getLhs(), slope = op.getRhs(), y = op.getResult();
  if (std::optional<double> number = slope.splat()) {
    Blob input = writer.blob(x, aligned(layout, y.rank(), x.rank()));
    return writer.place(y, writer.add("ReLU", input, {{0, *number}}), layout);
  }
  int64_t axis = *varyingAxis(slope, x.rank());
  if (layout.front() != axis || layout.size() == kBlobRank) {
    layout = solidAxes(x, layout);
    llvm::erase(layout, axis);
    layout.insert(layout.begin(), axis);
  }
  Weight slopes{slope.constant()};
  writer.place(y, writer.add("PReLU", writer.blob(x, layout), {{0, slopes.values.size()}}, slopes),
               layout);
}

/// A scale and a bias for each channel are one layer.
bool writeBatchNorm(BinaryOp op, IntsRef layout, Writer &writer) {
  Val x = op.getLhs(), y = op.getResult();
  auto sum = onlyUser<BinaryOp>(y);
  int64_t axis = layout.front();
  if (op.getFunction() != Binary::Mul || !isFloat(x.dtype()) || x.shape() != y.shape() ||
      varyingAxis(op.getRhs(), y.rank()) != axis || !sum || sum.getFunction() != Binary::Add)
    return false;
  Affine rest = fuseAffine(y, axis);
  int64_t channels = y.shape()[axis];
  Weight mean{Tensor::zeros(DType::F32, channels)}, variance{rest.scale};
  writer.place(rest.result,
               writer.add("BatchNorm", writer.blob(x, layout), {{0, channels}},
                          {{Val(op.getRhs()).constant()}, mean, variance, {rest.bias}}),
               layout);
  return true;
}

void writeBinary(BinaryOp op, Writer &writer) {
  Binary function = op.getFunction();
  Val x = op.getLhs(), y = op.getRhs(), result = op.getResult();
  Ints layout = writer.layoutFor(result, {x, y});
  if (function == Binary::Prelu)
    return writePrelu(op, layout, writer);
  if (writeBatchNorm(op, layout, writer))
    return;
  Term term =
      function == Binary::Pow
          ? power({&writer, writer.blob(x, aligned(layout, result.rank(), x.rank()))}, *y.splat())
          : (isTest(function) ? compare : arithmetic)(function, x, y, result, layout, writer);
  writer.place(result, term.blob, layout);
}

/// Whether the elementwise ops that end in `x` have one that gives NaN for some numbers.
bool mayBeNan(Val x, int64_t depth = 6) {
  mlir::Operation *op = x.getDefiningOp();
  if (!op || !op->hasTrait<Pointwise>() || depth == 0 || !isFloat(x.dtype()))
    return false;
  using enum Unary;
  if (auto unary = dyn_cast<UnaryOp>(op))
    if (llvm::is_contained({Sqrt, Rsqrt, Log, Log1p, Asin, Acos}, unary.getFunction()))
      return true;
  if (auto binary = dyn_cast<BinaryOp>(op); binary && binary.getFunction() == Binary::Div)
    if (!Val(binary.getRhs()).constant())
      return true;
  return llvm::any_of(op->getOperands(), [&](Val operand) { return mayBeNan(operand, depth - 1); });
}

/// The gate is an infinity, so unlike a product with 0 or 1 this is exact for infinite values too.
Verdict judgeSelect(SelectOp op) {
  Val a = op.getWhenTrue(), b = op.getWhenFalse();
  if (mayBeNan(a) || mayBeNan(b))
    return Verdict::refuse("ncnn has no select, and a NaN that is not selected would spread");
  if (isFloat(a.dtype()))
    assume(op, kNoNan);
  Val gate = (cast(op.getCondition(), DType::F32) - 0.5) * kInfinity;
  Val chosen = looseMin(cast(a, DType::F32), gate), other = looseMin(cast(b, DType::F32), -gate);
  return Verdict::replace(cast(looseMax(chosen, other), a.dtype()));
}

} // namespace

void addElementwise(Routes &routes) {
  routes.add(judgeUnary, writeUnary);
  routes.add(judgeBinary, writeBinary);
  routes.add(judgeCast, writeCast);
  routes.add(judgeSelect);
  routes.add<ClampOp>([](ClampOp) { return Verdict::legal(); }, writeClamp);
}

} // namespace lathe::ncnn
