#include "formats/onnx/Types.h"
#include "formats/onnx/read/Narrow.h"
#include "formats/onnx/read/ops/Rows.h"
#include "ir/build/Bounds.h"

namespace lathe::onnx {
namespace {

template <Unary function> Val ofOne(const Node &n) { return unary(function, n[0]); }
template <Binary function> Val ofTwo(const Node &n) { return binary(function, n[0], n[1]); }

/// Detectors divide places to part anchors from classes. In int64 that takes LiteRT 40 operators.
Val quotient(const Node &n) {
  std::optional<double> divisor = holdsPlaces(n[0]) ? n[1].splat() : std::nullopt;
  if (divisor > 0 && divisor <= kMaxSize)
    return cast(cast(n[0], DType::I32) / cast(n[1], DType::I32), n[0].dtype());
  return n[0] / n[1];
}

template <Binary function> Val ofAll(const Node &n) {
  Vals xs = n.all();
  return std::accumulate(xs.begin() + 1, xs.end(), xs[0],
                         [](Val a, Val b) { return binary(function, a, b); });
}

/// For the functions that leave integers as they are.
template <Unary function> Val rounded(const Node &n) {
  return isFloat(n[0].dtype()) ? unary(function, n[0]) : n[0];
}

/// Before opset 7, the slopes are those of the channels.
Val sloped(const Node &n) {
  Val x = n[0], slope = n[1];
  if (n.opset() < 7 && slope.rank() == 1 && x.rank() > 1)
    slope = along(slope, 1, x.rank());
  return isFloat(x.dtype()) ? prelu(x, slope) : select(less(x, 0), x * slope, x);
}

Val scaledElu(Val x, double alpha) { return alpha == 1 ? elu(x) : prelu(elu(x), alpha); }

Val swishBy(Val x, double alpha) { return alpha == 1 ? swish(x) : x * sigmoid(x * alpha); }

Val geluOf(const Node &n, Val x) {
  return n.choice("approximate", {"none", "tanh"}) ? geluTanh(x) : gelu(x);
}

Val activation(const Node &n) {
  return activationNamed(n.kind(), [&](int which, double otherwise) {
    return n.real(which == 0 ? "alpha" : "beta", otherwise);
  })(n[0]);
}

Val clip(const Node &n) {
  Val x = n[0];
  auto bound = [&](int64_t index, StringRef attribute, double none) -> std::optional<double> {
    if (n.has(index))
      return n[index].splat();
    double value = n.real(attribute, none);
    return std::abs(value) < std::numeric_limits<float>::max() ? value : none;
  };
  std::optional<double> low = bound(1, "min", -kInfinity), high = bound(2, "max", kInfinity);
  if (low && high && !std::isnan(*low) && !std::isnan(*high))
    return clamp(x, std::min(*low, *high), *high);
  x = n.has(1) ? max(x, n.scalar(1)) : x;
  return n.has(2) ? min(x, n.scalar(2)) : x;
}

Val power(const Node &n) {
  Val x = n[0], y = n[1];
  if (isInteger(x.dtype()) && isFloat(y.dtype()))
    return cast(pow(cast(x, DType::F64), cast(y, DType::F64)), x.dtype());
  return pow(x, cast(y, x.dtype()));
}

Val shift(const Node &n) {
  return binary(n.choice("direction", {"LEFT", "RIGHT"}) ? Binary::ShiftRight : Binary::ShiftLeft,
                n[0], n[1]);
}

Val infinite(const Node &n) {
  Val x = n[0];
  bool high = n.flag("detect_positive", true), low = n.flag("detect_negative", true);
  if (high == low)
    return high ? isInf(x) : zeros(DType::Bool, x.sizes());
  return equal(x, high ? kInfinity : -kInfinity);
}

/// A choice among sizes that is known at compile time keeps what is known of each.
Val where(const Node &n) {
  Val y = select(n[0], n[1], n[2]);
  Tensor condition = n[0].constant();
  if (!condition || y.constant() || y.rank() != 1 || !y.spec().isTrackable())
    return y;
  Vals parts;
  for (auto [at, holds] : llvm::enumerate(condition.broadcast(y.shape()).toVector<int64_t>()))
    parts.push_back(sliceAxis(broadcast(n[holds ? 1 : 2], y.shape()), 0, at, 1));
  return concat(parts, 0);
}

Items castTo(const Node &n, int64_t dataType) {
  if (const Narrow *narrow = Narrow::of(dataType))
    return {Item(narrow->round(n[0], n.flag("saturate", true)), narrow)};
  std::optional<DType> dtype = dtypeFor(dataType);
  LATHE_REQUIRE(dtype, "a cast to {0} is not supported", dataTypeName(dataType));
  return {cast(n[0], *dtype)};
}

Items castLike(const Node &n) {
  DType dtype = n[1].dtype();
  return castTo(n, n.items[1].narrow ? n.items[1].narrow->dataType : int64_t{dataTypeOf(dtype)});
}

Val shrink(const Node &n) {
  Val x = isFloat(n[0].dtype()) ? n[0] : cast(n[0], DType::F32);
  double limit = n.real("lambd", 0.5), bias = n.real("bias", 0);
  return cast(select(less(x, -limit), x + bias, select(greater(x, limit), x - bias, 0)),
              n[0].dtype());
}

} // namespace

std::function<Val(Val)> activationNamed(StringRef name, function_ref<double(int, double)> next) {
  auto is = [&](StringRef own) { return name.equals_insensitive(own); };
  for (auto [own, function] :
       {std::pair("Relu", &relu), {"Tanh", tanh}, {"Sigmoid", sigmoid}, {"Softplus", softplus}})
    if (is(own))
      return function;
  if (is("Softsign"))
    return [](Val x) { return x / (abs(x) + 1); };
  if (is("LeakyRelu"))
    return [alpha = next(0, 0.01)](Val x) { return prelu(x, alpha); };
  if (is("ThresholdedRelu"))
    return [alpha = next(0, 1)](Val x) { return select(greater(x, alpha), x, 0); };
  if (is("Elu"))
    return [alpha = next(0, 1)](Val x) { return scaledElu(x, alpha); };
  double alpha = next(0, is("HardSigmoid") ? 0.2 : 1), beta = next(1, is("HardSigmoid") ? 0.5 : 0);
  if (is("HardSigmoid"))
    return [=](Val x) { return clamp(x * alpha + beta, 0, 1); };
  if (is("Affine"))
    return [=](Val x) { return x * alpha + beta; };
  if (is("Clip"))
    return [=](Val x) { return clamp(x, alpha, beta); };
  LATHE_REQUIRE(is("ScaledTanh"), "it has an activation that is unknown");
  return [=](Val x) { return tanh(x * beta) * alpha; };
}

Rows elementwiseRows() {
  using enum Unary;
  using enum Binary;
  return {
      {"Abs", ofOne<Abs>},
      {"Neg", ofOne<Neg>},
      {"Sign", ofOne<Sign>},
      {"Sqrt", ofOne<Sqrt>},
      {"Exp", ofOne<Exp>},
      {"Expm1", ofOne<Expm1>},
      {"Log", ofOne<Log>},
      {"Log1p", ofOne<Log1p>},
      {"Sin", ofOne<Sin>},
      {"Cos", ofOne<Cos>},
      {"Tan", ofOne<Tan>},
      {"Asin", ofOne<Asin>},
      {"Acos", ofOne<Acos>},
      {"Atan", ofOne<Atan>},
      {"Sinh", ofOne<Sinh>},
      {"Cosh", ofOne<Cosh>},
      {"Asinh", ofOne<Asinh>},
      {"Acosh", ofOne<Acosh>},
      {"Atanh", ofOne<Atanh>},
      {"Erf", ofOne<Erf>},
      {"IsNaN", ofOne<IsNan>},
      {"Not BitwiseNot", ofOne<Not>},
      {"HardSwish", ofOne<HardSwish>},
      {"Floor", rounded<Floor>},
      {"Ceil", rounded<Ceil>},
      {"Round", rounded<Round>},
      {"Add", ofTwo<Add>},
      {"Sub", ofTwo<Sub>},
      {"Div", quotient},
      {"And BitwiseAnd", ofTwo<And>},
      {"Or BitwiseOr", ofTwo<Or>},
      {"Xor BitwiseXor", ofTwo<Xor>},
      {"Equal", ofTwo<Equal>},
      {"Less", ofTwo<Less>},
      {"LessOrEqual", ofTwo<LessEqual>},
      {"Greater", ofTwo<Greater>},
      {"GreaterOrEqual", ofTwo<GreaterEqual>},
      {"Sum", ofAll<Add>},
      {"Max", ofAll<Max>},
      {"Min", ofAll<Min>},
      {"Mean", [](const Node &n) { return ofAll<Add>(n) / n.items.size(); }},
      {"Reciprocal", [](const Node &n) { return 1 / n[0]; }},
      {"Mod", [](const Node &n) { return binary(n.flag("fmod") ? Rem : FloorMod, n[0], n[1]); }},
      {"Pow", power},
      {"BitShift", shift},
      {"IsInf", infinite},
      {"Where", where},
      {"Clip", clip},
      {"Shrink", shrink},
      {"Relu Tanh Sigmoid Softplus Softsign LeakyRelu ThresholdedRelu Elu HardSigmoid", activation},
      {"PRelu", sloped},
      {"Selu",
       [](const Node &n) {
         return scaledElu(n[0], n.real("alpha", 1.67326319217681885)) *
                n.real("gamma", 1.05070102214813232);
       }},
      {"Celu", [](const Node &n) { return elu(n[0] / n.real("alpha", 1)) * n.real("alpha", 1); }},
      {"Mish", [](const Node &n) { return n[0] * tanh(softplus(n[0])); }},
      {"Gelu .Gelu", [](const Node &n) { return geluOf(n, n[0]); }},
      {"GeGLU", [](const Node &n) { return geluOf(n, n[0]) * n[1]; }},
      {"Swish", [](const Node &n) { return swishBy(n[0], n.real("alpha", 1)); }},
      {"SwiGLU", [](const Node &n) { return swishBy(n[0], n.real("alpha", 1)) * n[1]; }},
      {".QuickGelu", [](const Node &n) { return swishBy(n[0], n.real("alpha", 1.702)); }},
      {".BiasGelu", [](const Node &n) { return gelu(n[0] + n[1]); }},
      {".FastGelu", [](const Node &n) { return geluTanh(plus(n[0], n.optional(1))); }},
      {".BiasAdd", [](const Node &n) { return n[0] + n[1] + n[2]; }},
      {"Cast", [](const Node &n) { return castTo(n, n.integer("to")); }},
      {"CastLike", castLike},
      {"BitCast", [](const Node &n) { return bitcast(n[0], n.dtype("to", n[0].dtype())); }},
  };
}

} // namespace lathe::onnx
