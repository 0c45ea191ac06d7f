// Ops that give sizes, or tensors made from sizes and attributes.
#include "formats/onnx/read/ops/Rows.h"

namespace lathe::onnx {
namespace {

Items literal(const Node &n) {
  for (StringRef name : {"value", "sparse_value"})
    if (n.has(name))
      return {n.tensor(name)};
  if (n.has("value_float"))
    return {scalarOf(DType::F32, n.real("value_float", 0))};
  if (n.has("value_floats"))
    return {constant(Tensor::of<double>(n.reals("value_floats")).cast(DType::F32))};
  if (n.has("value_int"))
    return {constant(Tensor::of<int64_t>(n.longs("value_int"), {}))};
  LATHE_REQUIRE(n.has("value_ints"), "it holds no numbers");
  return {intsConstant(n.longs("value_ints"), DType::I64)};
}

Items filled(const Node &n) {
  Item value = n.has("value") ? n.tensor("value") : scalarOf(DType::F32, 0);
  return {Item(broadcast(reshape(value.tensor, {}), n.sizes(0)), value.narrow)};
}

Val shape(const Node &n) {
  int64_t rank = n[0].rank();
  auto bound = [&](StringRef name, int64_t otherwise) {
    int64_t axis = n.has(name) && !n.longs(name).empty() ? n.longs(name)[0] : otherwise;
    return axis < 0 ? axis + rank : axis;
  };
  return cast(n[0].sizes().sub(bound("start", 0), bound("end", rank)).vector(), DType::I64);
}

/// ONNX Runtime divides in float64, where 0.3f / 0.1f is above 3. Halves of 12 bits multiply
/// exactly, and so tell what the float32 quotient leaves over (Dekker).
Val stepsWithin(Val span, Val step) {
  Val count = ceil(span / step);
  int exponent = 0;
  if (span.dtype() == DType::F64 || std::abs(std::frexp(step.splat().value_or(0), &exponent)) == .5)
    return count;
  auto halves = [](Val x) {
    Val high = x * 4097 - (x * 4097 - x);
    return std::pair(high, x - high);
  };
  auto [a, b] = halves(count);
  auto [c, d] = halves(step);
  Val rest = span - a * c - a * d - b * c - b * d;
  return select(greater(rest * sign(step), 0), count + 1, count);
}

Val progression(const Node &n) {
  Val start = n.scalar(0), limit = n.scalar(1), step = n.scalar(2);
  DType dtype = start.dtype();
  LATHE_REQUIRE(step.splat() != 0, "it has a step of zero");
  if (isFloat(dtype) && dtype != DType::F64)
    for (Val *x : {&start, &limit, &step})
      *x = cast(*x, DType::F32);
  Val count = isFloat(dtype)     ? cast(stepsWithin(limit - start, step), DType::I32)
              : step.splat() > 0 ? floorDiv(limit - start + (step - 1), step)
                                 : -floorDiv(start - limit, step);
  return cast(cast(iota(larger(Size(count), 0)), start.dtype()) * step + start, dtype);
}

/// For each place of a matrix, how far it lies to the right of the diagonal.
Val diagonals(Val x) { return iota(x.size(-1)) - iota(x.size(-2), 0, 2); }

Val triangle(const Node &n) {
  Val k = n.has(1) ? n.sizes(1).vector() : intsConstant(0);
  Val kept =
      binary(n.flag("upper", true) ? Binary::GreaterEqual : Binary::LessEqual, diagonals(n[0]), k);
  return select(kept, n[0], 0);
}

Val eye(const Node &n) {
  return cast(equal(diagonals(n.ranked(0, 2)), n.integer("k", 0)), n.dtype("dtype", n[0].dtype()));
}

} // namespace

Rows shapeRows() {
  return {
      {"Constant", literal},
      {"ConstantOfShape", filled},
      {"Shape", shape},
      {"Size", [](const Node &n) { return n[0].sizes().product().val(DType::I64); }},
      {"Range", progression},
      {"Trilu .Trilu", triangle},
      {"EyeLike", eye},
  };
}

} // namespace lathe::onnx
