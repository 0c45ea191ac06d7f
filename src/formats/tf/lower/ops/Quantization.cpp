#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Gradients.h"

namespace lathe::tf {
namespace {

Val fakeQuantized(const Node &n, Val low, Val high) {
  return fakeQuantize(n[0], low, high, n.integer("num_bits", 8), n.flag("narrow_range"));
}

/// A range of 0 to 0 lets all of the gradient through.
Vals fakeQuantGradients(const Node &n, Val low, Val high) {
  LATHE_REQUIRE(low.rank() <= n[0].rank(), "its range has more axes than its input");
  NudgedGrid grid(low, high, n.integer("num_bits", 8), n.flag("narrow_range"));
  return straightThroughGradients(n[0], n[1], select(grid.isEmpty, -kInfinity, grid.least),
                                  select(grid.isEmpty, kInfinity, grid.most),
                                  range(n[0].rank() - low.rank()));
}

template <auto lower> auto byAttributes(const Node &n) {
  double low = n.real("min", -6), high = n.real("max", 6);
  LATHE_REQUIRE(low < high, "min must be below max, but they are {0} and {1}", low, high);
  return lower(n, scalarOf(DType::F32, low), scalarOf(DType::F32, high));
}

/// The axes that share one range: all, or all but `axis`.
Ints sharingAxes(const Node &n) {
  int64_t axis = n.integer("axis", -1), rank = n[0].rank();
  return axis == -1 ? range(rank) : otherAxes({normalizeAxis(axis, rank)}, rank);
}

/// An end of the range, shaped to broadcast against the data.
Val rangeEnd(const Node &n, int64_t operand) {
  return n.integer("axis", -1) == -1 ? reshape(n[operand], {})
                                     : expandAxes(n[operand], sharingAxes(n));
}

/// The scale that takes an end of a range to `step`, or infinity if their signs differ.
Val scaleReaching(double step, Val end) {
  return select(greater(step * end, 0), step / end, kInfinity);
}

/// Scales by as much as both ends of the range allow, which leaves zero where it is.
Val quantizedAndDequantized(const Node &n) {
  Val x = n[0];
  int64_t bits = n.numOperands() > 3 ? n.intOperand(3) : n.integer("num_bits", 8);
  LATHE_REQUIRE(bits > 0 && bits < 63, "cannot quantize to {0} bits", bits);
  bool hasSign = n.flag("signed_input", true), isGiven = n.flag("range_given", n.numOperands() > 3);
  double most = std::ldexp(1, bits - hasSign) - 1;
  double least = hasSign ? -most - !n.flag("narrow_range") : 0;
  Val low = isGiven ? rangeEnd(n, 1) : reduce(Combiner::Min, x, sharingAxes(n), true);
  Val high = isGiven ? rangeEnd(n, 2) : reduce(Combiner::Max, x, sharingAxes(n), true);

  Val byLow = scaleReaching(least, low), byHigh = scaleReaching(most, high),
      isLowBound = less(byLow, byHigh);
  Val step = select(isLowBound, low / least, high / most), scale = looseMin(byLow, byHigh);
  if (isGiven)
    x = looseMax(looseMin(x, select(isLowBound, most * step, high)),
                 select(isLowBound, low, least * step));
  x = x * select(isInf(scale), 0, scale);
  bool halvesUp = n.choice("round_mode", {"HALF_TO_EVEN", "HALF_UP"}, "HALF_TO_EVEN") == 1;
  return (halvesUp ? floor(x + 0.5) : round(x)) * step;
}

/// TensorFlow gives no gradient to the range.
Vals clippedGradients(const Node &n) {
  Val none = zeros(n[0].dtype(), n[2].sizes());
  return {straightThroughGradients(n[0], n[1], rangeEnd(n, 2), rangeEnd(n, 3), {})[0], none, none};
}

enum class Mode { Scaled, MinCombined, MinFirst };

Mode modeOf(const Node &n) {
  return Mode(n.choice("mode", {"SCALED", "MIN_COMBINED", "MIN_FIRST"}, "MIN_COMBINED"));
}

std::pair<double, double> limitsOf(DType stored) {
  LATHE_REQUIRE(isInteger(stored), "{0} is not a quantized type", nameOf(stored));
  return {Tensor::lowest(stored).toVector<double>()[0],
          Tensor::highest(stored).toVector<double>()[0]};
}

/// The integers, and the range that they stand for, which holds zero and is not too narrow.
Vals quantized(const Node &n) {
  auto [least, most] = limitsOf(n.resultType());
  Val x = n[0], low = looseMin(rangeEnd(n, 1), 0), high = rangeEnd(n, 2);
  Val narrowest =
      looseMax(looseMax(abs(rangeEnd(n, 1)), abs(high)), 1) * n.real("ensure_minimum_range", 0.01);
  high = relu(looseMax(high, low + narrowest));
  Val scale = (most - least) / (high - low), steps;
  if (modeOf(n) == Mode::Scaled) {
    least += n.flag("narrow_range");
    scale = looseMin(scaleReaching(least, low), scaleReaching(most, high));
    low = least / scale;
    high = most / scale;
    bool toEven = n.text("round_mode", "") == "HALF_TO_EVEN";
    steps = toEven ? round(x * scale) : roundAway(x * scale);
  } else if (modeOf(n) == Mode::MinFirst) {
    steps = roundAway(x * scale) - (roundAway(low * scale) - least);
  } else {
    steps = roundAway((x - low) * scale + least);
  }
  return {cast(clamp(steps, least, most), n.resultType()), reshape(low, n[1].sizes()),
          reshape(high, n[2].sizes())};
}

Val dequantized(const Node &n) {
  DType stored = n[0].dtype();
  auto [least, most] = limitsOf(stored);
  Val low = rangeEnd(n, 1), high = rangeEnd(n, 2), step = (high - low) / (most - least);
  auto scaled = [&](Val scale, double zero) {
    return dequantize(n[0], scale, scalarOf(stored, zero));
  };
  if (modeOf(n) == Mode::Scaled) {
    Val byLow = least == 0 ? high / most : low / (least + n.flag("narrow_range"));
    return cast(scaled(looseMax(byLow, high / most), 0), n.resultType());
  }
  if (modeOf(n) == Mode::MinFirst)
    low = select(equal(step, 0), low, roundAway(low / step) * step);
  return cast(scaled(select(equal(step, 0), 1e-30, step), least) + low, n.resultType());
}

} // namespace

Rows quantizationRows() {
  return {
      {"FakeQuantWithMinMaxArgs", byAttributes<fakeQuantized>},
      {"FakeQuantWithMinMaxArgsGradient", byAttributes<fakeQuantGradients>},
      {"FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient",
       [](const Node &n) { return fakeQuantGradients(n, n[2], n[3]); }},
      {"QuantizeAndDequantizeV4Grad", clippedGradients},
      {"FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel",
       [](const Node &n) { return fakeQuantized(n, n[1], n[2]); }},
      {"QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4",
       quantizedAndDequantized},
      {"QuantizeV2", quantized},
      {"Dequantize", dequantized},
  };
}

} // namespace lathe::tf
