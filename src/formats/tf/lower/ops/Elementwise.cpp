#include "formats/tf/lower/ops/Rows.h"
#include "formulas/LinearAlgebra.h"
#include "formulas/SpecialFunctions.h"

namespace lathe::tf {
namespace {

constexpr double kSeluScale = 1.0507009873554805, kSeluAlpha = 1.6732632423543772;

template <Val (*function)(Val)> Val ofOne(const Node &n) { return function(n[0]); }
template <Binary function> Val ofTwo(const Node &n) { return binary(function, n[0], n[1]); }

Val squaredDistance(const Node &n) {
  if (!isComplex(n[0].dtype()))
    return squaredDifference(n[0], n[1]);
  Val difference = n[0] - n[1];
  return difference * conj(difference);
}

Val truncatedQuotient(const Node &n) {
  Val quotient = n[0] / n[1];
  return isFloat(quotient.dtype()) ? sign(quotient) * floor(abs(quotient)) : quotient;
}

/// TensorFlow holds the amount between zero and one less than the width.
template <Binary shift> Val shifted(const Node &n) {
  return binary(shift, n[0], clamp(n[1], 0, bitWidth(n[0].dtype()) - 1));
}

template <Binary comparison> Val compared(const Node &n) {
  Val x = n[0], y = n[1];
  if (!n.flag("incompatible_shape_error", true))
    for (auto [a, b] : llvm::zip(llvm::reverse(x.shape()), llvm::reverse(y.shape())))
      if (differs(Dim(a), Dim(b)) && a != 1 && b != 1)
        return scalarOf(DType::Bool, comparison == Binary::NotEqual);
  return binary(comparison, x, y);
}

Val sumOfAll(const Node &n) {
  Val sum = n[0];
  for (Val term : n.operands(1))
    sum = sum + term;
  return sum;
}

/// The first version takes a vector as a choice of rows.
Val selectRows(const Node &n) {
  Val condition = n[0];
  if (condition.rank() == 1)
    condition = expandAxes(condition, range(1, n[1].rank()));
  return select(condition, n[1], n[2]);
}

Val clipped(const Node &n) {
  std::optional<double> low = n[1].splat(), high = n[2].splat();
  if (low && high && *low <= *high)
    return clamp(n[0], *low, *high);
  return looseMax(looseMin(n[0], n[2]), n[1]);
}

/// `Truncate` clears the bits of a float that a narrower one would round.
Val converted(const Node &n) {
  Val x = n[0];
  DType from = x.dtype(), to = n.resultType();
  if (n.flag("Truncate") && isFloat(partOf(from)) && isFloat(partOf(to)) &&
      byteWidth(partOf(to)) < byteWidth(partOf(from))) {
    LATHE_REQUIRE(isFloat(from), "complex numbers cannot be cast with Truncate");
    int64_t cleared = fractionBits(from) - fractionBits(partOf(to));
    Val bits = bitcast(x, integerType(bitWidth(from), true));
    x = select(isNan(x), x, bitcast(bits & -(int64_t{1} << cleared), from));
  }
  return cast(x, to);
}

Val crossProduct(const Node &n) {
  auto turned = [](Val x) { return concat({sliceAxis(x, -1, 1, 2), sliceAxis(x, -1, 0, 1)}, -1); };
  unify(n[0].dim(-1), 3, "the length of a vector in a cross product");
  return turned(n[0] * turned(n[1]) - turned(n[0]) * n[1]);
}

Val bucketized(const Node &n) {
  Val x = isFloat(n[0].dtype()) ? n[0] : cast(n[0], DType::F32);
  return bucketize(x, constant(Tensor::of<double>(n.reals("boundaries")).cast(x.dtype())));
}

Val selu(Val x) { return kSeluScale * prelu(elu(x), kSeluAlpha); }

} // namespace

Rows elementwiseRows() {
  return {
      {"Abs ComplexAbs", ofOne<abs>},
      {"Neg", ofOne<neg>},
      {"Sign", ofOne<sign>},
      {"Square", ofOne<square>},
      {"Sqrt", ofOne<sqrt>},
      {"Rsqrt", ofOne<rsqrt>},
      {"Reciprocal Inv", [](const Node &n) { return 1 / n[0]; }},
      {"Exp", ofOne<exp>},
      {"Expm1", ofOne<expm1>},
      {"Log", ofOne<log>},
      {"Log1p", ofOne<log1p>},
      {"Sin", ofOne<sin>},
      {"Cos", ofOne<cos>},
      {"Tan", ofOne<tan>},
      {"Asin", ofOne<asin>},
      {"Acos", ofOne<acos>},
      {"Atan", ofOne<atan>},
      {"Sinh", ofOne<sinh>},
      {"Cosh", ofOne<cosh>},
      {"Tanh", ofOne<tanh>},
      {"Asinh", ofOne<asinh>},
      {"Acosh", ofOne<acosh>},
      {"Atanh", ofOne<atanh>},
      {"Floor", ofOne<floor>},
      {"Ceil", ofOne<ceil>},
      {"Round Rint", [](const Node &n) { return isInteger(n[0].dtype()) ? n[0] : round(n[0]); }},
      {"IsNan", ofOne<isNan>},
      {"IsInf", ofOne<isInf>},
      {"IsFinite", ofOne<isFinite>},

      {"Sigmoid", ofOne<sigmoid>},
      {"Softplus", ofOne<softplus>},
      {"Softsign", [](const Node &n) { return n[0] / (1 + abs(n[0])); }},
      {"Elu", ofOne<elu>},
      {"Selu", ofOne<selu>},
      {"Relu", ofOne<relu>},
      {"Relu6", [](const Node &n) { return clamp(n[0], 0, 6); }},
      {"LeakyRelu", [](const Node &n) { return prelu(n[0], n.real("alpha", 0.2)); }},

      {"Erf", ofOne<erf>},
      {"Erfc", ofOne<erfc>},
      {"Erfinv", ofOne<erfInv>},
      {"Ndtri", ofOne<normalQuantile>},
      {"Lgamma", ofOne<lgamma>},
      {"Digamma", ofOne<digamma>},
      {"BesselI0e", ofOne<besselI0e>},
      {"BesselI1e", ofOne<besselI1e>},
      {"BesselI0", [](const Node &n) { return besselI0e(n[0]) * exp(abs(n[0])); }},
      {"BesselI1", [](const Node &n) { return besselI1e(n[0]) * exp(abs(n[0])); }},
      {"Igamma", [](const Node &n) { return igamma(n[0], n[1]); }},
      {"Igammac", [](const Node &n) { return igammac(n[0], n[1]); }},
      {"Betainc", [](const Node &n) { return betainc(n[0], n[1], n[2]); }},
      {"Polygamma", [](const Node &n) { return polygamma(n[0], n[1]); }},
      {"Zeta", [](const Node &n) { return zeta(n[0], n[1]); }},
      {"NextAfter", [](const Node &n) { return nextAfter(n[0], n[1]); }},

      {"Complex", ofTwo<Binary::Complex>},
      {"Real", ofOne<real>},
      {"Imag", ofOne<imag>},
      {"Conj", ofOne<conjugate>},
      {"Angle", [](const Node &n) { return atan2(imag(n[0]), real(n[0])); }},

      {"Add AddV2", ofTwo<Binary::Add>},
      {"AddN AccumulateNV2", sumOfAll},
      {"Sub", ofTwo<Binary::Sub>},
      {"Mul", ofTwo<Binary::Mul>},
      {"Div RealDiv", ofTwo<Binary::Div>},
      {"TruncateDiv", truncatedQuotient},
      {"FloorDiv", ofTwo<Binary::FloorDiv>},
      {"Mod TruncateMod", ofTwo<Binary::Rem>},
      {"FloorMod", ofTwo<Binary::FloorMod>},
      {"Pow", ofTwo<Binary::Pow>},
      {"Atan2", ofTwo<Binary::Atan2>},
      {"Minimum", ofTwo<Binary::Min>},
      {"Maximum", ofTwo<Binary::Max>},
      {"SquaredDifference", squaredDistance},
      {"MulNoNan", [](const Node &n) { return select(equal(n[1], 0), 0, n[0] * n[1]); }},
      {"DivNoNan", [](const Node &n) { return select(equal(n[1], 0), 0, n[0] / n[1]); }},
      {"Xdivy", [](const Node &n) { return select(equal(n[0], 0), 0, n[0] / n[1]); }},
      {"Xlogy", [](const Node &n) { return select(equal(n[0], 0), 0, n[0] * log(n[1])); }},
      {"Xlog1py", [](const Node &n) { return select(equal(n[0], 0), 0, n[0] * log1p(n[1])); }},
      {"Cross", crossProduct},

      {"LogicalNot Invert", ofOne<bitNot>},
      {"LogicalAnd BitwiseAnd", ofTwo<Binary::And>},
      {"LogicalOr BitwiseOr", ofTwo<Binary::Or>},
      {"BitwiseXor", ofTwo<Binary::Xor>},
      {"LeftShift", shifted<Binary::ShiftLeft>},
      {"RightShift", shifted<Binary::ShiftRight>},
      {"PopulationCount", [](const Node &n) { return cast(popCount(n[0]), DType::U8); }},

      {"Equal", compared<Binary::Equal>},
      {"NotEqual", compared<Binary::NotEqual>},
      {"Less", ofTwo<Binary::Less>},
      {"LessEqual", ofTwo<Binary::LessEqual>},
      {"Greater", ofTwo<Binary::Greater>},
      {"GreaterEqual", ofTwo<Binary::GreaterEqual>},
      {"ApproximateEqual",
       [](const Node &n) { return less(abs(n[0] - n[1]), n.real("tolerance", 1e-5)); }},
      {"Select", selectRows},
      {"SelectV2", [](const Node &n) { return select(n[0], n[1], n[2]); }},
      {"ClipByValue", clipped},
      {"Bucketize", bucketized},
      {"Cast", converted},
      {"Bitcast", [](const Node &n) { return bitcast(n[0], n.resultType()); }},

      // These take the incoming gradient, and then the activation's input or output.
      {"ReluGrad", [](const Node &n) { return select(greater(n[1], 0), n[0], 0); }},
      {"Relu6Grad",
       [](const Node &n) { return select(greater(n[1], 0) & less(n[1], 6), n[0], 0); }},
      {"LeakyReluGrad",
       [](const Node &n) { return select(greater(n[1], 0), n[0], n[0] * n.real("alpha", 0.2)); }},
      {"EluGrad", [](const Node &n) { return n[0] * select(less(n[1], 0), n[1] + 1, 1); }},
      {"SeluGrad",
       [](const Node &n) {
         return n[0] * select(less(n[1], 0), n[1] + kSeluScale * kSeluAlpha, kSeluScale);
       }},
      {"SoftplusGrad", [](const Node &n) { return n[0] * sigmoid(n[1]); }},
      {"SoftsignGrad", [](const Node &n) { return n[0] / square(1 + abs(n[1])); }},
      // These take the output, and then the incoming gradient.
      {"SigmoidGrad", [](const Node &n) { return n[1] * conjugate(n[0] * (1 - n[0])); }},
      {"TanhGrad", [](const Node &n) { return n[1] * conjugate(1 - square(n[0])); }},
      {"SqrtGrad", [](const Node &n) { return 0.5 * n[1] / conjugate(n[0]); }},
      {"RsqrtGrad", [](const Node &n) { return -0.5 * n[1] * conjugate(n[0] * square(n[0])); }},
      {"ReciprocalGrad InvGrad", [](const Node &n) { return -n[1] * conjugate(square(n[0])); }},
  };
}

} // namespace lathe::tf
