// Arithmetic and comparisons, on tensors and on numbers such as sizes.
#include "formats/torch/ops/Rows.h"
#include "formulas/SpecialFunctions.h"

namespace lathe::torch {
namespace {

template <Unary function> Val ofOne(const Node &n) { return unary(function, n.typed(0)); }
template <Binary function> Val ofTwo(const Node &n) {
  return binary(function, n.typed(0), n.typed(1));
}

template <Binary function> Val compared(const Node &n) {
  DType dtype = promotedType(n);
  dtype = dtype == DType::Bool && function != Binary::Equal && function != Binary::NotEqual
              ? DType::I32
              : dtype;
  return binary(function, cast(n[0], dtype), cast(n[1], dtype));
}

template <Binary function> Val logical(const Node &n) {
  return binary(function, cast(n[0], DType::Bool), cast(n[1], DType::Bool));
}

/// For the functions that leave integers as they are.
template <Unary function> Val rounded(const Node &n) {
  return isFloat(n[0].dtype()) ? unary(function, n[0]) : n[0];
}

template <Unary function, bool ofIntegers> Val classified(const Node &n) {
  return isFloat(n[0].dtype()) ? unary(function, n[0])
                               : broadcast(scalarOf(DType::Bool, ofIntegers), n[0].sizes());
}

Val truncated(Val x) { return isFloat(x.dtype()) ? select(less(x, 0), ceil(x), floor(x)) : x; }

Val scaled(const Node &n, int index) {
  return n.has("alpha") && n["alpha"].splat() != 1 ? n.typed(index) * n.typed("alpha")
                                                   : n.typed(index);
}

Val sum(const Node &n) {
  return n.dtype == DType::Bool ? n.typed(0) | n.typed(1) : n.typed(0) + scaled(n, 1);
}

/// As in Python, it agrees with the remainder: 1 // 0.1 is 9.
Val floorQuotient(const Node &n) {
  Val a = n.typed(0), b = n.typed(1);
  return isFloat(n.dtype) ? select(equal(b, 0), a / b, round((a - floorMod(a, b)) / b))
                          : floorDiv(a, b);
}

Val quotient(const Node &n) {
  if (!n.has("rounding_mode"))
    return n.typed(0) / n.typed(1);
  return n.choice("rounding_mode", {"trunc", "floor"}) ? floorQuotient(n)
                                                       : truncated(n.typed(0) / n.typed(1));
}

Val clipped(const Node &n, Key low, Key high) {
  Val x = n.typed(0);
  auto bound = [&](Key key, double none) -> std::optional<double> {
    return !n.has(key) ? none : n[key].rank() == 0 ? n[key].splat() : std::nullopt;
  };
  std::optional<double> least = bound(low, -kInfinity), most = bound(high, kInfinity);
  if (least && most && *least <= *most && isFloat(n.dtype))
    return clamp(x, *least, *most);
  x = n.has(low) ? max(x, n.typed(low)) : x;
  return n.has(high) ? min(x, n.typed(high)) : x;
}

Val withoutNan(const Node &n) {
  Val x = n[0];
  if (!isFloat(x.dtype()))
    return x;
  double most = x.dtype() == DType::F16    ? 65504
                : x.dtype() == DType::BF16 ? 0x1.fep127
                : x.dtype() == DType::F32  ? std::numeric_limits<float>::max()
                                           : std::numeric_limits<double>::max();
  return select(isNan(x), n.real("nan", 0),
                select(equal(x, kInfinity), n.real("posinf", most),
                       select(equal(x, -kInfinity), n.real("neginf", -most), x)));
}

Val roundedToDecimals(const Node &n) {
  double decimals = n.real("decimals", 0), power = std::pow(10, std::abs(decimals));
  if (decimals == 0 || !isFloat(n.dtype))
    return rounded<Unary::Round>(n);
  return decimals > 0 ? round(n[0] * power) / power : round(n[0] / power) * power;
}

/// It is set for -0 too.
Val signBit(Val x) {
  return isFloat(x.dtype()) ? less(x, 0) | less(1 / x, 0) : less(cast(x, DType::I64), 0);
}

/// fmax and fmin take a number in place of a NaN.
template <Binary function> Val withoutNans(const Node &n) {
  Val a = n.typed(0), b = n.typed(1), y = binary(function, a, b);
  return isFloat(n.dtype) ? select(isNan(a), b, select(isNan(b), a, y)) : y;
}

Val sumOfExponentials(const Node &n) {
  Val a = n.typed(0), b = n.typed(1);
  return max(a, b) + softplus(select(equal(a, b), 0, -abs(a - b)));
}

/// x times a logarithm, which counts for nothing at x = 0 unless y is NaN.
template <Unary logarithm> Val timesLogarithm(const Node &n) {
  Val x = n.typed(0), y = n.typed(1);
  return select(equal(x, 0) & ~isNan(y), 0, x * unary(logarithm, y));
}

Val logOdds(const Node &n) {
  Val x = n.typed(0);
  double least = n.real("eps", -1);
  x = least < 0 ? x : select(less(x, least), least, min(x, 1 - least));
  return log(x / (1 - x));
}

Val cardinalSine(const Node &n) {
  Val x = n.typed(0) * std::numbers::pi;
  return select(equal(x, 0), 1, sin(x) / x);
}

Val hypotenuse(const Node &n) {
  Val a = abs(n.typed(0)), b = abs(n.typed(1)), most = max(a, b);
  return select(isInf(a) | isInf(b), kInfinity,
                most * sqrt(1 + square(select(equal(most, 0), 0, min(a, b) / most))));
}

Val areClose(const Node &n) {
  DType dtype = isFloat(n[0].dtype()) ? n[0].dtype() : DType::F32;
  Val a = cast(n[0], dtype), b = cast(n[1], dtype), gap = abs(a - b);
  Val y = equal(n[0], n[1]) |
          (isFinite(gap) & lessEqual(gap, abs(b) * n.real("rtol") + n.real("atol")));
  return n.flag("equal_nan") ? y | (isNan(a) & isNan(b)) : y;
}

template <int sign> Val isEndless(const Node &n) {
  return equal(isFloat(n[0].dtype()) ? n[0] : cast(n[0], DType::F32), sign * kInfinity);
}

Vals chosen(const Node &n) {
  Val condition = cast(n[0], DType::Bool);
  if (n.has(1))
    return select(condition, n.typed(1), n.typed(2));
  Val places = nonzero(raiseRank(condition, 1));
  return llvm::map_to_vector(range(places.shape()[1]),
                             [&](int64_t axis) { return pickAt(places, 1, axis); });
}

} // namespace

Rows elementwiseRows() {
  using enum Unary;
  using enum Binary;
  return {
      {"abs absolute", [](const Node &n) { return abs(n[0]); }},
      {"neg negative _operator.neg", ofOne<Neg>},
      {"sign sgn",
       [](const Node &n) {
         return isFloat(n.dtype) ? select(isNan(n[0]), 0, sign(n[0])) : sign(n[0]);
       }},
      {"square", ofOne<Square>},
      {"sqrt torch._sym_sqrt", ofOne<Sqrt>},
      {"rsqrt", ofOne<Rsqrt>},
      {"exp", ofOne<Exp>},
      {"expm1 special_expm1", ofOne<Expm1>},
      {"log", ofOne<Log>},
      {"log1p special_log1p", ofOne<Log1p>},
      {"sin", ofOne<Sin>},
      {"cos", ofOne<Cos>},
      {"tan", ofOne<Tan>},
      {"asin arcsin", ofOne<Asin>},
      {"acos arccos", ofOne<Acos>},
      {"atan arctan", ofOne<Atan>},
      {"sinh", ofOne<Sinh>},
      {"cosh", ofOne<Cosh>},
      {"tanh", ofOne<Tanh>},
      {"asinh arcsinh", ofOne<Asinh>},
      {"acosh arccosh", ofOne<Acosh>},
      {"atanh arctanh", ofOne<Atanh>},
      {"erf special_erf", ofOne<Erf>},
      {"erfc special_erfc", ofOne<Erfc>},
      {"erfinv special_erfinv", ofOne<ErfInv>},
      {"lgamma special_gammaln", ofOne<Lgamma>},
      {"exp2 special_exp2", [](const Node &n) { return pow(2, n.typed(0)); }},
      {"log2", [](const Node &n) { return log(n.typed(0)) / std::numbers::ln2; }},
      {"log10", [](const Node &n) { return log(n.typed(0)) / std::numbers::ln10; }},
      {"reciprocal", [](const Node &n) { return 1 / n.typed(0); }},
      {"floor math.floor", rounded<Floor>},
      {"ceil math.ceil", rounded<Ceil>},
      {"round special_round", roundedToDecimals},
      {"trunc fix math.trunc torch.sym_int", [](const Node &n) { return truncated(n[0]); }},
      {"frac", [](const Node &n) { return n[0] - truncated(n[0]); }},
      {"isnan", classified<IsNan, false>},
      {"isinf", classified<IsInf, false>},
      {"isfinite", classified<IsFinite, true>},
      {"nan_to_num", withoutNan, Row::Exact},
      {"add _operator.add", sum},
      {"sub subtract _operator.sub", [](const Node &n) { return n.typed(0) - scaled(n, 1); }},
      {"rsub", [](const Node &n) { return n.typed(1) - scaled(n, 0); }},
      {"mul multiply _operator.mul",
       [](const Node &n) { return n.dtype == DType::Bool ? ofTwo<And>(n) : ofTwo<Mul>(n); }},
      {"div divide true_divide _operator.truediv", quotient},
      {"floor_divide _operator.floordiv", floorQuotient},
      {"remainder _operator.mod", ofTwo<FloorMod>},
      {"fmod", ofTwo<Rem>},
      {"pow float_power _operator.pow", ofTwo<Pow>},
      {"atan2 arctan2", ofTwo<Atan2>},
      {"maximum torch.sym_max", ofTwo<Max>},
      {"minimum torch.sym_min", ofTwo<Min>},
      {"clamp clip clamp_min clamp_max", [](const Node &n) { return clipped(n, "min", "max"); }},
      {"hardtanh", [](const Node &n) { return clipped(n, "min_val", "max_val"); }},
      {"fmax", withoutNans<Max>},
      {"fmin", withoutNans<Min>},
      {"logaddexp", sumOfExponentials},
      {"xlogy special_xlogy", timesLogarithm<Log>},
      {"special_xlog1py", timesLogarithm<Log1p>},
      {"logit special_logit", logOdds},
      {"sinc special_sinc", cardinalSine},
      {"hypot", hypotenuse},
      {"isclose", areClose},
      {"isposinf", isEndless<1>},
      {"isneginf", isEndless<-1>},
      {"signbit", [](const Node &n) { return signBit(n[0]); }},
      {"copysign",
       [](const Node &n) {
         return select(signBit(n.typed(1)), -abs(n.typed(0)), abs(n.typed(0)));
       }},
      {"heaviside",
       [](const Node &n) { return select(equal(n[0], 0), n[1], cast(greater(n[0], 0), n.dtype)); }},
      {"deg2rad", [](const Node &n) { return n.typed(0) * (std::numbers::pi / 180); }},
      {"rad2deg", [](const Node &n) { return n.typed(0) * (180 / std::numbers::pi); }},
      {"digamma special_digamma special_psi",
       [](const Node &n) {
         return select(equal(n.typed(0), 0), -1 / n.typed(0), digamma(n.typed(0)));
       }},
      {"special_ndtr", [](const Node &n) { return erfc(n.typed(0) / -std::numbers::sqrt2) / 2; }},
      {"special_ndtri", [](const Node &n) { return normalQuantile(n.typed(0)); }},
      {"special_i0e", [](const Node &n) { return besselI0e(n.typed(0)); }},
      {"i0 special_i0", [](const Node &n) { return besselI0e(n.typed(0)) * exp(abs(n.typed(0))); }},
      {"bitwise_left_shift __lshift__ __ilshift__ _operator.lshift", ofTwo<ShiftLeft>},
      {"bitwise_right_shift __rshift__ __irshift__ _operator.rshift", ofTwo<ShiftRight>},
      {"addcmul",
       [](const Node &n) { return n.typed(0) + n.typed("value") * n.typed(1) * n.typed(2); }},
      {"addcdiv",
       [](const Node &n) { return n.typed(0) + n.typed("value") * n.typed(1) / n.typed(2); }},
      {"lerp", [](const Node &n) { return n.typed(0) + n.typed(2) * (n.typed(1) - n.typed(0)); }},
      {"eq _operator.eq", compared<Equal>, Row::Exact},
      {"ne not_equal _operator.ne", compared<NotEqual>, Row::Exact},
      {"lt less _operator.lt", compared<Less>, Row::Exact},
      {"le less_equal _operator.le", compared<LessEqual>, Row::Exact},
      {"gt greater _operator.gt", compared<Greater>, Row::Exact},
      {"ge greater_equal _operator.ge", compared<GreaterEqual>, Row::Exact},
      {"bitwise_not", ofOne<Not>},
      {"bitwise_and __and__ __iand__ _operator.and_", ofTwo<And>},
      {"bitwise_or __or__ __ior__ _operator.or_", ofTwo<Or>},
      {"bitwise_xor __xor__ __ixor__", ofTwo<Xor>},
      {"logical_not torch.sym_not", [](const Node &n) { return ~cast(n[0], DType::Bool); }},
      {"logical_and", logical<And>},
      {"logical_or", logical<Or>},
      {"logical_xor", logical<Xor>},
      {"where nonzero_numpy", chosen, Row::Exact},
      {"masked_fill", [](const Node &n) { return select(n[1], n.typed(2), n[0]); }, Row::Exact},
      {"ldexp", [](const Node &n) { return n.typed(0) * pow(2, n.typed(1)); }},
  };
}

} // namespace lathe::torch
