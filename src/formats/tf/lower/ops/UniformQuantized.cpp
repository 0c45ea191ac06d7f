// The UniformQuantized ops, in the integer arithmetic of TensorFlow's CPU kernels.
#include "formats/tf/lower/ops/DimensionNumbers.h"
#include "formats/tf/lower/ops/QuantizedAxes.pb.h"
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Levels.h"
#include "ir/rewrite/Fold.h"

namespace lathe::tf {
namespace {

/// A scale and a zero point that broadcast against a tensor, and the range of its levels.
struct LevelGrid {
  /// From the operand `first` and the next, and the attributes that begin with `prefix`.
  LevelGrid(const Node &n, int64_t first, StringRef prefix, Val x)
      : axis(n.integer(format("{0}quantization_axis", prefix), -1)),
        least(n.integer(format("{0}quantization_min_val", prefix))),
        most(n.integer(format("{0}quantization_max_val", prefix))),
        scale(perPlace(n[first], x, axis)), zeroPoint(perPlace(n[first + 1], x, axis)) {}

  Val centered(Val levels) const { return cast(levels, DType::I32) - zeroPoint; }
  Val levels(Val centered, DType dtype) const {
    return cast(clamp(centered + zeroPoint, least, most), dtype);
  }

  int64_t axis, least, most;
  Val scale, zeroPoint;
};

Val wide(Val x) { return cast(x, DType::F64); }

/// The int32 `x` times a float64 `ratio`, which is first rounded to 31 bits. Halves go up.
Val rescaled(Val x, Val ratio) {
  Tensor ratios = constantValue(ratio);
  LATHE_REQUIRE(ratios, "its scales must be known at compile time");
  Ints factors, shifts;
  for (double each : ratios.toVector<double>()) {
    LATHE_REQUIRE(each > 0 && each < 0x1p30, "its scales have the ratio {0}", each);
    int exponent = 0;
    double fraction = std::frexp(each, &exponent);
    factors.push_back(exponent < -31 ? 0 : std::llround(fraction * 0x1p31));
    shifts.push_back(31 - std::max(exponent, -31));
  }
  auto table = [&](IntsRef values) {
    return constant(Tensor::of<int64_t>(values, ratios.shape()));
  };
  Val divisor = shiftLeft(1, table(shifts));
  Val y = floorDiv(cast(x, DType::I64) * table(factors) + divisor / 2, divisor);
  return cast(clamp(y, INT32_MIN, INT32_MAX), DType::I32);
}

Val quantized(const Node &n) {
  LevelGrid grid(n, 1, "", n[0]);
  Val steps = floor(cast(n[0], DType::F32) * (1 / grid.scale) + 0.5);
  return grid.levels(cast(steps, DType::I32), n.resultType());
}

Val dequantized(const Node &n) {
  LevelGrid grid(n, 1, "", n[0]);
  return cast(cast(grid.centered(n[0]), DType::F32) * grid.scale, n.resultType());
}

Val onScaleOf(const LevelGrid &to, const LevelGrid &from, Val levels) {
  return rescaled(from.centered(levels), wide(from.scale) / wide(to.scale));
}

Val requantized(const Node &n) {
  LevelGrid to(n, 3, "output_", n[0]);
  return to.levels(onScaleOf(to, {n, 1, "input_", n[0]}, n[0]), n.resultType());
}

Val sum(const Node &n) {
  LevelGrid to(n, 6, "output_", n[n[0].rank() < n[1].rank()]);
  return to.levels(onScaleOf(to, {n, 2, "lhs_", n[0]}, n[0]) +
                       onScaleOf(to, {n, 4, "rhs_", n[1]}, n[1]),
                   n.resultType());
}

Val clipped(const Node &n) {
  int64_t axis = n.integer("quantization_axis", -1);
  return min(max(n[0], perPlace(n[1], n[0], axis)), perPlace(n[2], n[0], axis));
}

/// The right operand may have a grid for each of the result's `channels`.
Val product(const Node &n, int64_t channels, function_ref<Val(Val, Val)> multiply) {
  LevelGrid left(n, 2, "lhs_", n[0]), right(n, 4, "rhs_", n[1]);
  LATHE_REQUIRE(left.scale.rank() == 0, "its left operand must have one scale");
  Val y = multiply(left.centered(n[0]), right.centered(n[1]));
  LevelGrid to(n, 6, "output_", y);
  Val ratio = wide(left.scale) * wide(perPlace(n[4], y, channels)) / wide(to.scale);
  return to.levels(rescaled(y, ratio), n.resultType());
}

/// Without dimension numbers, each tensor has its channels second.
ConvAxes axesOf(const Node &n) {
  if (!n.text("dimension_numbers", "").empty())
    return convAxesOf(messageOf<proto::QuantizedConvolutionDimensions>(n));
  Ints order = join(Ints{0}, range(2, n[0].rank()), Ints{1});
  return {order, order, order};
}

Margins paddingOf(const Node &n, const GeneralConv &form) {
  int64_t rank = form.axes.input.size() - 2;
  int64_t kind = n.choice("padding", {"VALID", "SAME", "EXPLICIT"});
  if (kind != 1)
    return Margins::ofPairs(kind == 0 ? Ints(2 * rank) : n.integers("explicit_padding"), rank);
  Margins same;
  for (auto [from, tap, stride, spread, dilation] : llvm::zip(
           llvm::drop_end(llvm::drop_begin(form.axes.input)), llvm::drop_begin(form.axes.kernel),
           form.strides, form.inputDilations, form.kernelDilations)) {
    LATHE_REQUIRE(stride > 0, "a stride is not positive");
    Size size = (n[0].size(from) - 1) * spread + 1, reach = (n[1].size(tap) - 1) * dilation + 1;
    Size total = larger((ceilDiv(size, stride) - 1) * stride + reach - size, 0);
    same.low.push_back(total / 2);
    same.high.push_back(total - total / 2);
  }
  return same;
}

Val convolution(const Node &n) {
  ConvAxes axes = axesOf(n);
  auto steps = [&](StringRef name) {
    Ints given = n.integers(name, Ints());
    return given.empty() ? Ints(axes.input.size() - 2, 1) : given;
  };
  GeneralConv form{.axes = axes,
                   .strides = steps("window_strides"),
                   .inputDilations = steps("lhs_dilation"),
                   .kernelDilations = steps("rhs_dilation"),
                   .featureGroups = n.integer("feature_group_count", 1),
                   .batchGroups = n.integer("batch_group_count", 1)};
  form.padding = paddingOf(n, form);
  return product(n, axes.output.back(), form);
}

} // namespace

Rows uniformQuantizedRows() {
  return {
      {"UniformQuantize", quantized},
      {"UniformDequantize", dequantized},
      {"UniformRequantize", requantized},
      {"UniformQuantizedAdd", sum},
      {"UniformQuantizedClipByValue", clipped},
      {"UniformQuantizedDot",
       [](const Node &n) { return product(n, 1, [](Val a, Val b) { return matmul(a, b); }); }},
      {"UniformQuantizedConvolution", convolution},
  };
}

} // namespace lathe::tf
