#include "formats/hlo/write/Routes.h"
#include "passes/legalize/types/Float64Formulas.h"

namespace lathe::hlo {
namespace {

/// A function and StableHLO's name for it, or for a comparison its direction.
template <typename Function> using Spelling = std::pair<Function, StringRef>;

constexpr Spelling<Unary> kUnaries[] = {
    {Unary::Abs, "abs"},
    {Unary::Neg, "negate"},
    {Unary::Sign, "sign"},
    {Unary::Sqrt, "sqrt"},
    {Unary::Rsqrt, "rsqrt"},
    {Unary::Cbrt, "cbrt"},
    {Unary::Exp, "exponential"},
    {Unary::Expm1, "exponential_minus_one"},
    {Unary::Log, "log"},
    {Unary::Log1p, "log_plus_one"},
    {Unary::Sin, "sine"},
    {Unary::Cos, "cosine"},
    {Unary::Tan, "tan"},
    {Unary::Tanh, "tanh"},
    {Unary::Erf, "mhlo.erf"},
    {Unary::Sigmoid, "logistic"},
    {Unary::Floor, "floor"},
    {Unary::Ceil, "ceil"},
    {Unary::Round, "round_nearest_even"},
    {Unary::RoundAway, "round_nearest_afz"},
    {Unary::IsFinite, "is_finite"},
    {Unary::Not, "not"},
    {Unary::PopCount, "popcnt"},
    {Unary::LeadingZeros, "count_leading_zeros"},
    {Unary::Real, "real"},
    {Unary::Imag, "imag"},
};

constexpr Spelling<Binary> kBinaries[] = {
    {Binary::Add, "add"},
    {Binary::Sub, "subtract"},
    {Binary::Mul, "multiply"},
    {Binary::Div, "divide"},
    {Binary::Rem, "remainder"},
    {Binary::Pow, "power"},
    {Binary::Atan2, "atan2"},
    {Binary::Min, "minimum"},
    {Binary::Max, "maximum"},
    {Binary::LooseMin, "minimum"},
    {Binary::LooseMax, "maximum"},
    {Binary::And, "and"},
    {Binary::Or, "or"},
    {Binary::Xor, "xor"},
    {Binary::ShiftLeft, "shift_left"},
    {Binary::ShiftRight, "shift_right_arithmetic"},
    {Binary::Complex, "complex"},
    {Binary::Equal, "EQ"},
    {Binary::NotEqual, "NE"},
    {Binary::Less, "LT"},
    {Binary::LessEqual, "LE"},
    {Binary::Greater, "GT"},
    {Binary::GreaterEqual, "GE"},
};

/// Empty for a function that XLA lacks.
template <typename Table, typename Function>
StringRef spell(const Table &table, Function function) {
  auto *row = llvm::find_if(table, [&](const auto &row) { return row.first == function; });
  return row == std::end(table) ? "" : row->second;
}

Vals broadcastOperands(Writer &w, mlir::Operation *op) {
  Vals operands = w[op->getOperands()];
  for (Val &operand : operands)
    operand = w.broadcast(operand, resultOf(op).sizes());
  return operands;
}

Verdict judgeUnary(UnaryOp op) {
  Val x = op.getInput();
  Unary function = op.getFunction();
  if (!spell(kUnaries, function).empty())
    return function == Unary::Sign && isUnsigned(x.dtype()) ? Verdict::decompose()
                                                            : Verdict::legal();
  if (Val precise = x.dtype() == DType::F64 ? float64Formula(function, x) : Val())
    return Verdict::replace(precise);
  bool isExact = llvm::is_contained({Unary::Square, Unary::IsNan, Unary::IsInf}, function);
  return isExact ? Verdict::decompose() : inFloat32Or(op, Verdict::decompose());
}

Val writeUnary(Writer &w, UnaryOp op) {
  StringRef name = spell(kUnaries, op.getFunction());
  Val x = w[op.getInput()];
  return name.contains('.') ? w.extension(name, resultOf(op), x)[0] : w.op(name, resultOf(op), x);
}

Verdict judgeBinary(BinaryOp op) {
  Val y = op.getRhs();
  Binary function = op.getFunction();
  if (spell(kBinaries, function).empty())
    return inFloat32Or(op, Verdict::decompose());
  // XLA reads only six bits of an integer exponent.
  if (function == Binary::Pow && isInteger(y.dtype())) {
    double exponent = y.splat().value_or(-1);
    return exponent >= 0 && exponent < 64 ? Verdict::legal() : Verdict::decompose();
  }
  return function == Binary::Complex ? inFloat32Or(op, Verdict::legal()) : Verdict::legal();
}

Val writeBinary(Writer &w, BinaryOp op) {
  Vals pair = broadcastOperands(w, op);
  StringRef name = spell(kBinaries, op.getFunction());
  if (isComparison(op.getFunction()))
    return w.compare(name, pair[0], pair[1]);
  if (op.getFunction() == Binary::ShiftRight && isUnsigned(pair[0].dtype()))
    name = "shift_right_logical";
  return w.op(name, resultOf(op), pair);
}

Val writeSelect(Writer &w, SelectOp op) {
  return w.op("select", resultOf(op), broadcastOperands(w, op));
}

Verdict judgeClamp(ClampOp) { return Verdict::decompose(); }

Verdict judgeCast(CastOp op) {
  Val x = op.getInput();
  if (!isComplex(x.dtype()) || isComplex(op.getTo()))
    return Verdict::legal();
  return Verdict::replace(op.getTo() == DType::Bool ? notEqual(x, 0) : cast(real(x), op.getTo()));
}

Val writeCast(Writer &w, CastOp op) { return w.op("convert", resultOf(op), w[op.getInput()]); }

/// XLA gives bool and complex numbers no bits of their own.
Verdict judgeBitcast(BitcastOp op) {
  Val x = op.getInput();
  DType to = op.getTo();
  if (x.dtype() == DType::Bool)
    return Verdict::replace(bitcast(cast(x, DType::U8), to));
  if (!isComplex(x.dtype()) && !isComplex(to))
    return Verdict::legal();
  x = isComplex(x.dtype()) ? stack({real(x), imag(x)}, -1) : x;
  if (int64_t ratio = byteWidth(partOf(to)) / byteWidth(x.dtype()); ratio > 1)
    x = reshape(x, {-1, ratio});
  x = bitcast(x, partOf(to));
  if (isComplex(to)) {
    Val pairs = reshape(x, {-1, 2}), first = pickAt(pairs, 1, 0);
    x = makeComplex(first, pickAt(pairs, 1, 1));
  }
  return Verdict::replace(reshape(x, resultOf(op).sizes()));
}

Val writeBitcast(Writer &w, BitcastOp op) {
  return w.op("bitcast_convert", resultOf(op), w[op.getInput()]);
}

} // namespace

void addElementwiseRoutes(Routes &routes) {
  routes.add(writeUnary, judgeUnary);
  routes.add(writeBinary, judgeBinary);
  routes.add(writeSelect);
  routes.rewrite(judgeClamp);
  routes.add(writeCast, judgeCast);
  routes.add(writeBitcast, judgeBitcast);
}

} // namespace lathe::hlo
