// Functions of two tensors.
#include "formats/ncnn/write/Division.h"
#include "formats/ncnn/write/Routes.h"

namespace lathe::ncnn {
namespace {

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

bool isTest(Binary function) { return isComparison(function) || function == Binary::Xor; }

/// The number in `constant`, if a layer's parameter can stand for it beside `other`.
std::optional<double> scalarBeside(Val constant, Val other, Val result) {
  std::optional<double> number = constant.splat();
  bool fits =
      number && std::isfinite(*number) && solidAxes(other).size() == solidAxes(result).size();
  return fits ? number : std::nullopt;
}

/// Power takes one exponent, and Exp one base. BinaryOp's own is wrong for negative numbers.
Verdict judgePower(BinaryOp op, Ranges &ranges) {
  Val x = op.getLhs(), y = op.getRhs();
  if (scalarBeside(y, x, op.getResult()) || scalarBeside(x, y, op.getResult()) > 0.0)
    return Verdict::legal();
  if (reachesDecision(op.getResult()))
    return Verdict::refuse("ncnn's pow is too inexact for the rounding or comparison after it");
  // Any power of 1 is 1, and so is the zeroth of NaN, where this product would be NaN.
  Range base = ranges.pastLayers(x);
  if (base.low > 0 && base.isFinite() &&
      (base.low > 1 || base.high < 1 || ranges.pastLayers(y).isFinite()))
    return Verdict::replace(exp(y * log(x)));
  Val size = abs(x), isWhole = equal(floor(y), y), isOdd = isWhole & less(floor(y * 0.5) * 2, y);
  Val isOne = equal(y, 0) | equal(x, 1) | (equal(size, 1) & isWhole);
  Val power = select(isOne, 1, exp(y * log(size)));
  // The reciprocal shows the sign of a zero.
  Val isNegative = less(x, 0) | less(pow(x, -1), 0);
  power = power * (1 - cast(isNegative & isOdd, x.dtype()) * 2);
  return Verdict::replace(
      select(less(x, 0) & greater(x, -kInfinity) & ~isWhole, std::nan(""), power));
}

Verdict judgeOnIntegers(BinaryOp op, Ranges &ranges) {
  Binary function = op.getFunction();
  if (std::optional<Verdict> verdict = judgeDigits(op, ranges))
    return *verdict;
  if (function == Binary::Pow)
    return Verdict::refuse("ncnn computes in floats");
  return rowOf(function) || isTest(function) ? judgeIntegers(op, ranges) : Verdict::decompose();
}

Verdict judgeBinary(BinaryOp op, Ranges &ranges) {
  Binary function = op.getFunction();
  Val x = op.getLhs(), y = op.getRhs(), result = op.getResult();
  if (isInteger(x.dtype()))
    return judgeOnIntegers(op, ranges);
  if (function == Binary::Pow)
    return judgePower(op, ranges);
  if (function != Binary::Prelu)
    return legalIf(rowOf(function) || isTest(function));
  bool isSimple =
      scalarBeside(y, x, result) || (varyingAxis(y, x.rank()) && x.shape() == result.shape());
  return legalIf(isSimple && solidAxes(result).size() < kBlobRank);
}

Term arithmetic(Binary function, Val x, Val y, const Terms &terms) {
  const BinaryRow &row = *rowOf(function);
  if (std::optional<double> number = scalarBeside(y, x, terms.result))
    return terms.of(x).apply(row.code, *number);
  if (std::optional<double> number = scalarBeside(x, y, terms.result))
    return terms.of(y).apply(row.swapped, *number);
  Term first = terms.of(x);
  return first.apply(row.code, terms.of(y));
}

/// Equal infinities differ by NaN, so a test that holds for equals denies one that does not.
Term compare(Binary function, Val x, Val y, const Terms &terms) {
  using enum Binary;
  if (function == Less || function == GreaterEqual)
    std::swap(x, y);
  Term difference = arithmetic(Sub, x, y, terms);
  if (function == Less || function == Greater)
    return difference.exceeds(0);
  bool isOrder = function == LessEqual || function == GreaterEqual;
  Term fails = (isOrder ? difference : difference.abs()).exceeds(0);
  std::optional<Term> areNumbers = terms.areNumbers({x, y});
  if (!isOrder && function != Equal)
    return areNumbers ? fails + !*areNumbers : fails;
  return areNumbers ? *areNumbers - fails : !fails;
}

/// The kernel gives NaN for an infinity, drops a NaN, and takes -0 for 0, which 1 / y does not.
Term angle(Val y, Val x, const Terms &terms) {
  Term rise = terms.of(y).finite(), sign = (-rise.pow(-1)).exceeds(0) * -2.0 + 1.0;
  Term upper = rise.abs().apply(BinaryCode::Atan2, terms.of(x).finite());
  return terms.keepingNan(upper * sign, {y, x});
}

Term formulaOf(BinaryOp op, const Terms &terms) {
  Binary function = op.getFunction();
  Val x = op.getLhs(), y = op.getRhs();
  if (isTest(function))
    return compare(function, x, y, terms);
  if (function == Binary::Atan2)
    return angle(x, y, terms);
  if (function == Binary::Pow)
    return scalarBeside(y, x, terms.result) ? terms.of(x).pow(*y.splat())
                                            : terms.of(y).layer("Exp", {{0, *x.splat()}});
  if (std::optional<Term> quotient = function == Binary::Div ? divide(op, terms) : std::nullopt)
    return *quotient;
  Term plain = arithmetic(function, x, y, terms);
  if (function != Binary::Min && function != Binary::Max)
    return plain;
  return x.splat() || y.splat() ? terms.activated(plain, x.splat() ? y : x)
                                : terms.keepingNan(plain, {x, y});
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
  ScaleAndBias rest = fuseScaleAndBias(y, axis);
  int64_t channels = y.shape()[axis];
  Weight mean{Tensor::zeros(DType::F32, channels)}, variance{rest.scale};
  writer.place(rest.result,
               writer.add("BatchNorm", writer.blob(x, layout), {{0, channels}},
                          {{Val(op.getRhs()).constant()}, mean, variance, {rest.bias}}),
               layout);
  return true;
}

void writeBinary(BinaryOp op, Writer &writer) {
  Terms terms(op, writer);
  if (op.getFunction() == Binary::Prelu)
    writePrelu(op, terms.layout, writer);
  else if (!writeBatchNorm(op, terms.layout, writer))
    terms.finish(formulaOf(op, terms));
}

} // namespace

void addBinary(Routes &routes) { routes.add(judgeBinary, writeBinary); }

} // namespace lathe::ncnn
