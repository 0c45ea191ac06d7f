#include "formats/hlo/lower/Node.h"
#include "formulas/RandomBits.h"

namespace lathe::hlo {
namespace {

Val draw(const Node &node) {
  DType dtype = node.resultType();
  Val a = node[0], b = node[1];
  Sizes shape = node.shapeOperand(2);
  if (node.text("rng_distribution") == "NORMAL") {
    LATHE_REQUIRE(isFloat(dtype), "normal values must be floats");
    return cast(random(Distribution::Normal, shape), dtype) * b + a;
  }
  Val unit = random(Distribution::Uniform, shape);
  if (!isFloat(dtype)) {
    double span = b.splat().value_or(kInfinity) - a.splat().value_or(0);
    LATHE_REQUIRE(isInteger(dtype) && a.splat() && span <= 0x1p16,
                  "uniform integers need constant bounds that are at most 65536 apart");
    return cast(unit * span, dtype) + a;
  }
  if (bitWidth(dtype) == 16) {
    // Rounding to nearest could reach 1.
    double steps = dtype == DType::F16 ? 0x1p10 : 0x1p7;
    unit = floor(unit * steps) / steps;
  }
  return cast(unit, dtype) * (b - a) + a;
}

/// XLA's default on a CPU is Philox.
Vals bits(const Node &node, const Sizes &shape) {
  bool isThreeFry = node.text("rng_algorithm") == "THREE_FRY";
  return randomBits(isThreeFry ? BitGenerator::ThreeFry : BitGenerator::Philox, node[0],
                    node.resultType(1), shape);
}

} // namespace

void addRandom(Lowerings &table) {
  table["stablehlo.rng"] = {draw};
  table["stablehlo.rng_bit_generator"] = {[](const Node &n) { return bits(n, n.resultShape(1)); }};
  table["@stablehlo.dynamic_rng_bit_generator"] = {
      [](const Node &n) { return bits(n, n.shapeOperand(1, 1)); }};
}

} // namespace lathe::hlo
