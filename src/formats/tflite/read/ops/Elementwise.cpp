#include "formats/tflite/read/ops/Families.h"
#include "formulas/Arrays.h"

namespace lathe::tflite::reading {

namespace {

constexpr std::pair<Code, Unary> kUnary[] = {
    {Code::ABS, Unary::Abs},         {Code::CEIL, Unary::Ceil},
    {Code::COMPLEX_ABS, Unary::Abs}, {Code::COS, Unary::Cos},
    {Code::ELU, Unary::Elu},         {Code::EXP, Unary::Exp},
    {Code::FLOOR, Unary::Floor},     {Code::HARD_SWISH, Unary::HardSwish},
    {Code::IMAG, Unary::Imag},       {Code::LOG, Unary::Log},
    {Code::LOGICAL_NOT, Unary::Not}, {Code::LOGISTIC, Unary::Sigmoid},
    {Code::NEG, Unary::Neg},         {Code::REAL, Unary::Real},
    {Code::ROUND, Unary::Round},     {Code::RSQRT, Unary::Rsqrt},
    {Code::SIGN, Unary::Sign},       {Code::SIN, Unary::Sin},
    {Code::SQRT, Unary::Sqrt},       {Code::SQUARE, Unary::Square},
    {Code::TANH, Unary::Tanh},
};

constexpr std::pair<Code, Binary> kBinary[] = {
    {Code::ATAN2, Binary::Atan2},
    {Code::BITWISE_XOR, Binary::Xor},
    {Code::EQUAL, Binary::Equal},
    {Code::FLOOR_DIV, Binary::FloorDiv},
    {Code::FLOOR_MOD, Binary::FloorMod},
    {Code::GREATER, Binary::Greater},
    {Code::GREATER_EQUAL, Binary::GreaterEqual},
    {Code::LESS, Binary::Less},
    {Code::LESS_EQUAL, Binary::LessEqual},
    {Code::LOGICAL_AND, Binary::And},
    {Code::LOGICAL_OR, Binary::Or},
    {Code::MAXIMUM, Binary::LooseMax},
    {Code::MINIMUM, Binary::LooseMin},
    {Code::NOT_EQUAL, Binary::NotEqual},
    {Code::POW, Binary::Pow},
    {Code::PRELU, Binary::Prelu},
    {Code::SQUARED_DIFFERENCE, Binary::SquaredDifference},
    {Code::STABLEHLO_ADD, Binary::Add},
    {Code::STABLEHLO_AND, Binary::And},
    {Code::STABLEHLO_MAXIMUM, Binary::LooseMax},
    {Code::STABLEHLO_MINIMUM, Binary::LooseMin},
    {Code::STABLEHLO_MULTIPLY, Binary::Mul},
    {Code::STABLEHLO_SHIFT_LEFT, Binary::ShiftLeft},
};

template <typename Options, Binary function> Vals arithmetic(Node &n) {
  return activate(binary(function, n[0], n[1]), n.options<Options>().fused_activation_function());
}

/// The older SELECT lines a vector of conditions up with the first axis, and not the last.
Vals selectRows(Node &n) {
  Val condition = n[0], x = n.moved(1);
  if (condition.rank() == 1 && x.rank() != 1)
    condition = x.rank() == 0 ? scalar(condition) : expandAxes(condition, range(1, x.rank()));
  return select(condition, x, n.moved(2));
}

Vals roundToGrid(Node &n) {
  const auto &options = n.options<schema::FakeQuantOptions>();
  return fakeQuantize(n[0], scalarOf(DType::F32, options.min()),
                      scalarOf(DType::F32, options.max()), options.num_bits(),
                      options.narrow_range());
}

Vals findBuckets(Node &n) {
  SmallVector<float, 6> edges = listOf(n.options<schema::BucketizeOptions>().boundaries());
  DType type = n[0].dtype() == DType::F64 ? DType::F64 : DType::F32;
  return bucketize(cast(n[0], type), constant(Tensor::of<float>(edges).cast(type)));
}

} // namespace

void addElementwise(Lowerings &table) {
  for (auto [code, function] : kUnary)
    table.builtin[code] = [function](Node &n) { return unary(function, n[0]); };
  for (auto [code, function] : kBinary)
    table.builtin[code] = [function](Node &n) { return binary(function, n[0], n[1]); };
  table.builtin.insert({
      {Code::ADD, arithmetic<schema::AddOptions, Binary::Add>},
      {Code::SUB, arithmetic<schema::SubOptions, Binary::Sub>},
      {Code::MUL, arithmetic<schema::MulOptions, Binary::Mul>},
      {Code::DIV, arithmetic<schema::DivOptions, Binary::Div>},
      {Code::RELU, [](Node &n) { return relu(n[0]); }},
      {Code::RELU6, [](Node &n) { return clamp(n[0], 0, 6); }},
      {Code::RELU_0_TO_1, [](Node &n) { return clamp(n[0], 0, 1); }},
      {Code::RELU_N1_TO_1, [](Node &n) { return clamp(n[0], -1, 1); }},
      {Code::LEAKY_RELU,
       [](Node &n) { return prelu(n[0], n.options<schema::LeakyReluOptions>().alpha()); }},
      {Code::GELU,
       [](Node &n) {
         return n.options<schema::GeluOptions>().approximate() ? geluTanh(n[0]) : gelu(n[0]);
       }},
      {Code::ADD_N,
       [](Node &n) {
         Vals terms = n.all();
         return std::accumulate(terms.begin() + 1, terms.end(), terms[0], add);
       }},
      {Code::RIGHT_SHIFT,
       [](Node &n) {
         Val x = n.stored(0);
         return shiftRight(x, clamp(n.stored(1), 0, static_cast<double>(bitWidth(x.dtype()) - 1)));
       }},
      {Code::SELECT, selectRows},
      {Code::SELECT_V2, [](Node &n) { return select(n[0], n.moved(1), n.moved(2)); }},
      {Code::BUCKETIZE, findBuckets},
      {Code::CAST, [](Node &n) { return cast(n.stored(0), n.resultType()); }},
      {Code::BITCAST, [](Node &n) { return bitcast(n.stored(0), n.resultType()); }},
      // Unlike the others, this kernel heeds the scale of an int32.
      {Code::QUANTIZE, [](Node &n) { return cast(n.weights(0), DType::F32); }},
      {Code::DEQUANTIZE,
       [](Node &n) {
         Val x = n[0];
         InputRounding::markExact(x);
         return cast(x, n.resultType());
       }},
      {Code::FAKE_QUANT, roundToGrid},
      // A sparse constant is dense by the time that it is an operand.
      {Code::DENSIFY, [](Node &n) { return n.stored(0); }},
  });
}

} // namespace lathe::tflite::reading
