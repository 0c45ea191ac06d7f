// Arithmetic, comparisons and activations, on tensors and on numbers such as sizes.
#include "formats/torch/ops/Rows.h"
#include "formulas/ChannelsFirst.h"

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

Val scaledElu(Val x, double alpha, double scale = 1, double inputScale = 1) {
  if (inputScale != 1)
    return select(greater(x, 0), x, expm1(x * inputScale) * alpha) * scale;
  return (alpha == 1 ? elu(x) : prelu(elu(x), alpha)) * scale;
}

/// Past its threshold it is its input. From 17 on, float32 cannot tell the two apart.
Val softened(const Node &n) {
  constexpr double kExactFrom = 17;
  Val x = n[0], z = x * n.real("beta"), y = softplus(z) / n.real("beta");
  return n.real("threshold") >= kExactFrom && n.dtype == DType::F32
             ? y
             : select(greater(z, n.real("threshold")), x, y);
}

Val withoutNan(const Node &n) {
  Val x = n[0];
  if (!isFloat(x.dtype()))
    return x;
  double most = x.dtype() == DType::F16    ? 65504
                : x.dtype() == DType::BF16 ? 0x1.fep127
                : x.dtype() == DType::F32  ? std::numeric_limits<float>::max()
                                           : std::numeric_limits<double>::max();
  auto given = [&](const char *name, double otherwise) {
    return n.has(name) ? n.real(name) : otherwise;
  };
  return select(isNan(x), given("nan", 0),
                select(equal(x, kInfinity), given("posinf", most),
                       select(equal(x, -kInfinity), given("neginf", -most), x)));
}

Val gated(const Node &n) {
  Size half = n[0].size(n.axis()) / 2;
  return sliceAxis(n[0], n.axis(), 0, half) * sigmoid(sliceAxis(n[0], n.axis(), half, half));
}

Val sloped(const Node &n) {
  return prelu(n[0], n[0].rank() < 2 ? reshape(n[1], {}) : along(n[1], 1, n[0].rank()));
}

Rows activationRows() {
  using enum Unary;
  return {
      {"relu", [](const Node &n) { return relu(n[0]); }},
      {"relu6", [](const Node &n) { return clamp(n[0], 0, 6); }},
      {"hardtanh", [](const Node &n) { return clipped(n, "min_val", "max_val"); }},
      {"leaky_relu", [](const Node &n) { return prelu(n[0], n.real("negative_slope")); }},
      {"prelu _prelu_kernel",
       [](const Node &n) { return n.call.op == "prelu" ? sloped(n) : prelu(n[0], n[1]); }},
      {"elu",
       [](const Node &n) {
         return scaledElu(n[0], n.real("alpha"), n.real("scale"), n.real("input_scale"));
       }},
      {"selu",
       [](const Node &n) { return scaledElu(n[0], 1.6732632423543772, 1.0507009873554805); }},
      {"celu",
       [](const Node &n) { return scaledElu(n[0], n.real("alpha"), 1, 1 / n.real("alpha")); }},
      {"gelu",
       [](const Node &n) {
         return n.choice("approximate", {"none", "tanh"}) ? geluTanh(n[0]) : gelu(n[0]);
       }},
      {"sigmoid special_expit", ofOne<Sigmoid>},
      {"silu", ofOne<Swish>},
      {"hardswish", ofOne<HardSwish>},
      {"hardsigmoid", [](const Node &n) { return clamp(n[0] + 3, 0, 6) / 6; }},
      {"mish", [](const Node &n) { return n[0] * tanh(softplus(n[0])); }},
      {"softplus", softened},
      {"log_sigmoid", [](const Node &n) { return -softplus(-n[0]); }},
      {"glu", gated},
      {"threshold",
       [](const Node &n) { return select(lessEqual(n[0], n.typed(1)), n.typed(2), n[0]); }},
      {"hardshrink",
       [](const Node &n) { return select(lessEqual(abs(n[0]), n.real("lambd")), 0, n[0]); }},
      {"softshrink",
       [](const Node &n) { return n[0] - clamp(n[0], -n.real("lambd"), n.real("lambd")); }},
  };
}

} // namespace

Rows elementwiseRows() {
  using enum Unary;
  using enum Binary;
  Rows rows = {
      {"abs", ofOne<Abs>},
      {"neg _operator.neg", ofOne<Neg>},
      {"sign sgn",
       [](const Node &n) {
         return isFloat(n.dtype) ? select(isNan(n[0]), 0, sign(n[0])) : sign(n[0]);
       }},
      {"square", ofOne<Square>},
      {"sqrt torch._sym_sqrt", ofOne<Sqrt>},
      {"rsqrt", ofOne<Rsqrt>},
      {"exp", ofOne<Exp>},
      {"expm1", ofOne<Expm1>},
      {"log", ofOne<Log>},
      {"log1p", ofOne<Log1p>},
      {"sin", ofOne<Sin>},
      {"cos", ofOne<Cos>},
      {"tan", ofOne<Tan>},
      {"asin", ofOne<Asin>},
      {"acos", ofOne<Acos>},
      {"atan", ofOne<Atan>},
      {"sinh", ofOne<Sinh>},
      {"cosh", ofOne<Cosh>},
      {"tanh", ofOne<Tanh>},
      {"asinh", ofOne<Asinh>},
      {"acosh", ofOne<Acosh>},
      {"atanh", ofOne<Atanh>},
      {"erf", ofOne<Erf>},
      {"erfc", ofOne<Erfc>},
      {"erfinv", ofOne<ErfInv>},
      {"lgamma", ofOne<Lgamma>},
      {"exp2", [](const Node &n) { return pow(2, n.typed(0)); }},
      {"log2", [](const Node &n) { return log(n.typed(0)) / std::numbers::ln2; }},
      {"log10", [](const Node &n) { return log(n.typed(0)) / std::numbers::ln10; }},
      {"reciprocal", [](const Node &n) { return 1 / n.typed(0); }},
      {"floor math.floor", rounded<Floor>},
      {"ceil math.ceil", rounded<Ceil>},
      {"round", rounded<Round>},
      {"trunc math.trunc torch.sym_int", [](const Node &n) { return truncated(n[0]); }},
      {"frac", [](const Node &n) { return n[0] - truncated(n[0]); }},
      {"isnan", classified<IsNan, false>},
      {"isinf", classified<IsInf, false>},
      {"isfinite", classified<IsFinite, true>},
      {"nan_to_num", withoutNan, Row::Exact},
      {"add _operator.add", sum},
      {"sub _operator.sub", [](const Node &n) { return n.typed(0) - scaled(n, 1); }},
      {"rsub", [](const Node &n) { return n.typed(1) - scaled(n, 0); }},
      {"mul multiply _operator.mul",
       [](const Node &n) { return n.dtype == DType::Bool ? ofTwo<And>(n) : ofTwo<Mul>(n); }},
      {"div divide true_divide _operator.truediv", quotient},
      {"floor_divide _operator.floordiv", floorQuotient},
      {"remainder _operator.mod", ofTwo<FloorMod>},
      {"fmod", ofTwo<Rem>},
      {"pow _operator.pow", ofTwo<Pow>},
      {"atan2", ofTwo<Atan2>},
      {"maximum torch.sym_max", ofTwo<Max>},
      {"minimum torch.sym_min", ofTwo<Min>},
      {"clamp clip clamp_min clamp_max", [](const Node &n) { return clipped(n, "min", "max"); }},
      {"addcmul",
       [](const Node &n) { return n.typed(0) + n.typed("value") * n.typed(1) * n.typed(2); }},
      {"addcdiv",
       [](const Node &n) { return n.typed(0) + n.typed("value") * n.typed(1) / n.typed(2); }},
      {"lerp", [](const Node &n) { return n.typed(0) + n.typed(2) * (n.typed(1) - n.typed(0)); }},
      {"eq _operator.eq", compared<Equal>, Row::Exact},
      {"ne _operator.ne", compared<NotEqual>, Row::Exact},
      {"lt _operator.lt", compared<Less>, Row::Exact},
      {"le _operator.le", compared<LessEqual>, Row::Exact},
      {"gt _operator.gt", compared<Greater>, Row::Exact},
      {"ge _operator.ge", compared<GreaterEqual>, Row::Exact},
      {"bitwise_not", ofOne<Not>},
      {"bitwise_and __and__ __iand__ _operator.and_", ofTwo<And>},
      {"bitwise_or __or__ __ior__ _operator.or_", ofTwo<Or>},
      {"bitwise_xor __xor__ __ixor__", ofTwo<Xor>},
      {"logical_not torch.sym_not", [](const Node &n) { return ~cast(n[0], DType::Bool); }},
      {"logical_and", logical<And>},
      {"logical_or", logical<Or>},
      {"logical_xor", logical<Xor>},
      {"where",
       [](const Node &n) { return select(cast(n[0], DType::Bool), n.typed(1), n.typed(2)); },
       Row::Exact},
      {"masked_fill", [](const Node &n) { return select(n[1], n.typed(2), n[0]); }, Row::Exact},
  };
  llvm::append_range(rows, activationRows());
  return rows;
}

} // namespace lathe::torch
