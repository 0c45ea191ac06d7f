#include "formats/hlo/lower/Node.h"
#include "formulas/FloatBits.h"
#include "formulas/GeneralIndexing.h"
#include "formulas/LinearAlgebra.h"
#include "formulas/SpecialFunctions.h"

namespace lathe::hlo {
namespace {

constexpr std::pair<StringRef, Unary> kUnary[] = {
    {"stablehlo.abs", Unary::Abs},
    {"stablehlo.ceil", Unary::Ceil},
    {"stablehlo.cosine", Unary::Cos},
    {"stablehlo.exponential", Unary::Exp},
    {"stablehlo.exponential_minus_one", Unary::Expm1},
    {"stablehlo.floor", Unary::Floor},
    {"stablehlo.is_finite", Unary::IsFinite},
    {"stablehlo.log", Unary::Log},
    {"stablehlo.log_plus_one", Unary::Log1p},
    {"stablehlo.logistic", Unary::Sigmoid},
    {"stablehlo.negate", Unary::Neg},
    {"stablehlo.not", Unary::Not},
    {"stablehlo.round_nearest_afz", Unary::RoundAway},
    {"stablehlo.round_nearest_even", Unary::Round},
    {"stablehlo.rsqrt", Unary::Rsqrt},
    {"stablehlo.sign", Unary::Sign},
    {"stablehlo.sine", Unary::Sin},
    {"stablehlo.sqrt", Unary::Sqrt},
    {"stablehlo.tan", Unary::Tan},
    {"stablehlo.tanh", Unary::Tanh},
    {"chlo.acos", Unary::Acos},
    {"chlo.acosh", Unary::Acosh},
    {"chlo.asin", Unary::Asin},
    {"chlo.asinh", Unary::Asinh},
    {"chlo.atan", Unary::Atan},
    {"chlo.atanh", Unary::Atanh},
    {"chlo.cosh", Unary::Cosh},
    {"chlo.digamma", Unary::Digamma},
    {"chlo.erf", Unary::Erf},
    {"chlo.erf_inv", Unary::ErfInv},
    {"chlo.erfc", Unary::Erfc},
    {"chlo.is_inf", Unary::IsInf},
    {"chlo.lgamma", Unary::Lgamma},
    {"chlo.sinh", Unary::Sinh},
    {"chlo.square", Unary::Square},
    {"chlo.tan", Unary::Tan},
};

constexpr std::pair<StringRef, Binary> kDirections[] = {
    {"EQ", Binary::Equal},     {"NE", Binary::NotEqual}, {"LT", Binary::Less},
    {"LE", Binary::LessEqual}, {"GT", Binary::Greater},  {"GE", Binary::GreaterEqual}};

/// Complex numbers are ordered by their real parts, and then by their imaginary ones.
Val ordered(Binary direction, Val x, Val y) {
  if (!isComplex(x.dtype()) || direction == Binary::Equal || direction == Binary::NotEqual)
    return binary(direction, x, y);
  return select(equal(real(x), real(y)), binary(direction, imag(x), imag(y)),
                binary(direction, real(x), real(y)));
}

Val maximum(Val x, Val y) {
  return isComplex(x.dtype()) ? select(ordered(Binary::Greater, x, y), x, y) : max(x, y);
}

Val minimum(Val x, Val y) {
  return isComplex(x.dtype()) ? select(ordered(Binary::Less, x, y), x, y) : min(x, y);
}

Val compare(const Node &node) {
  StringRef name = node.text("comparison_direction");
  const auto *row = llvm::find_if(kDirections, [&](auto known) { return known.first == name; });
  LATHE_REQUIRE(row != std::end(kDirections), "the comparison's direction is unknown");
  if (node.text("compare_type", "") == "TOTALORDER" && isFloat(node[0].dtype()))
    return binary(row->second, totalOrderKey(node[0]), totalOrderKey(node[1]));
  return ordered(row->second, node[0], node[1]);
}

/// The first operand as a signed or an unsigned integer of the same bits. Those that a narrow
/// integer leaves spare become copies of its top bit, or zeros.
Val withSignedness(const Node &node, bool isSigned) {
  LATHE_REQUIRE(isInteger(node[0].dtype()), "it takes integers");
  Val x = bitcast(node[0], integerType(bitWidth(node[0].dtype()), isSigned));
  int64_t spare = spareBits(node.declaredOperand());
  return spare ? shiftRight(shiftLeft(x, spare), spare) : x;
}

/// Shifts in copies of the top bit if `arithmetic`, whatever the type's own signedness.
Val shiftRightAs(bool arithmetic, const Node &node) {
  Val x = withSignedness(node, arithmetic);
  return bitcast(shiftRight(x, bitcast(node[1], x.dtype())), node[0].dtype());
}

Val countBits(Unary function, const Node &node) {
  int64_t spare = spareBits(node.declaredOperand());
  if (spare == 0)
    return unary(function, node[0]);
  Val count = bitcast(unary(function, withSignedness(node, false)), node[0].dtype());
  return function == Unary::LeadingZeros ? count - spare : count;
}

Val arcTangent(Val y, Val x) {
  if (!isComplex(x.dtype()))
    return atan2(y, x);
  Val i = scalarOf(x.dtype(), std::complex<double>(0, 1));
  return -i * log((x + i * y) / sqrt(x * x + y * y));
}

Val reduced(const Node &node) {
  return reducePrecision(node[0], node.integer("exponent_bits"), node.integer("mantissa_bits"));
}

Val bitcastConvert(const Node &node) {
  storedType(node.declaredOperand());
  return bitcast(node[0], storedType(node.declared()));
}

/// CHLO's form of a binary op, whose operands broadcast.
Vals broadcasting(const Lowering &plain, Node node) {
  int64_t rank = std::max(node[0].rank(), node[1].rank());
  Ints axes = node.ints("broadcast_dimensions");
  requireAxes(axes, rank, "broadcast_dimensions");
  for (Val &x : node.inputs)
    if (x.rank() < rank && !axes.empty())
      x = arrange(x, axes, range(rank));
  return plain.emit(node);
}

} // namespace

void addElementwise(Lowerings &table) {
  auto row = [&](StringRef name, auto emit) { table[name] = {emit, OpKind::Pointwise}; };
  auto one = [&](StringRef name, Val (*function)(Val)) {
    row(name, [=](const Node &n) { return function(n[0]); });
  };
  auto alsoBroadcasting = [&](StringRef name) {
    row("chlo.broadcast_" + name.split('.').second.str(),
        [plain = table[name]](const Node &n) { return broadcasting(plain, n); });
  };
  auto two = [&](StringRef name, Val (*function)(Val, Val)) {
    row(name, [=](const Node &n) { return function(n[0], n[1]); });
    alsoBroadcasting(name);
  };
  for (auto [name, function] : kUnary)
    row(name, [=](const Node &n) { return unary(function, n[0]); });

  one("stablehlo.cbrt", [](Val x) { return isComplex(x.dtype()) ? pow(x, 1. / 3) : cbrt(x); });
  one("stablehlo.real", [](Val x) { return isComplex(x.dtype()) ? real(x) : x; });
  one("stablehlo.imag",
      [](Val x) { return isComplex(x.dtype()) ? imag(x) : zeros(x.dtype(), x.sizes()); });
  one("chlo.conj", conjugate);
  one("chlo.bessel_i1e", besselI1e);
  one("chlo.is_neg_inf", [](Val x) { return equal(x, -kInfinity); });
  one("chlo.is_pos_inf", [](Val x) { return equal(x, kInfinity); });

  two("stablehlo.add", [](Val x, Val y) { return x.dtype() == DType::Bool ? x | y : x + y; });
  two("stablehlo.multiply", [](Val x, Val y) { return x.dtype() == DType::Bool ? x & y : x * y; });
  two("stablehlo.subtract", [](Val x, Val y) { return x - y; });
  two("stablehlo.divide", [](Val x, Val y) { return x / y; });
  two("stablehlo.remainder", [](Val x, Val y) { return rem(x, y); });
  two("stablehlo.power", [](Val x, Val y) { return pow(x, y); });
  two("stablehlo.and", [](Val x, Val y) { return x & y; });
  two("stablehlo.or", [](Val x, Val y) { return x | y; });
  two("stablehlo.xor", [](Val x, Val y) { return x ^ y; });
  two("stablehlo.shift_left", [](Val x, Val y) { return shiftLeft(x, y); });
  two("stablehlo.complex", [](Val x, Val y) { return makeComplex(x, y); });
  two("stablehlo.atan2", arcTangent);
  two("stablehlo.maximum", maximum);
  two("stablehlo.minimum", minimum);
  two("chlo.next_after", nextAfter);
  two("chlo.polygamma", polygamma);
  two("chlo.zeta", zeta);

  row("stablehlo.popcnt", [](const Node &n) { return countBits(Unary::PopCount, n); });
  row("stablehlo.count_leading_zeros",
      [](const Node &n) { return countBits(Unary::LeadingZeros, n); });
  row("stablehlo.shift_right_arithmetic", [](const Node &n) { return shiftRightAs(true, n); });
  row("stablehlo.shift_right_logical", [](const Node &n) { return shiftRightAs(false, n); });
  row("stablehlo.compare", compare);
  for (StringRef name :
       {"stablehlo.shift_right_arithmetic", "stablehlo.shift_right_logical", "stablehlo.compare"})
    alsoBroadcasting(name);
  row("stablehlo.clamp", [](const Node &n) { return minimum(maximum(n[1], n[0]), n[2]); });
  row("stablehlo.reduce_precision", reduced);
  row("stablehlo.bitcast_convert", bitcastConvert);
  for (StringRef name : {"stablehlo.select", "chlo.broadcast_select"})
    row(name, [](const Node &n) { return select(n[0], n[1], n[2]); });
  row("stablehlo.convert", [](const Node &n) { return cast(n[0], n.resultType()); });
  row("chlo.constant_like", [](const Node &n) {
    Val value = llvm::isa_and_present<mlir::IntegerAttr>(n.get("value"))
                    ? scalarOf(n.resultType(), n.integer("value"))
                    : scalarOf(n.resultType(), n.number("value"));
    return broadcast(value, n[0].sizes());
  });
}

} // namespace lathe::hlo
