// Stateful random ops have TensorFlow's distributions, and the target runtime's values.
#include "formats/tf/lower/ops/Rows.h"
#include "formats/tf/lower/ops/StatelessRandom.h"
#include "formulas/Merge.h"
#include "formulas/SpecialFunctions.h"

namespace lathe::tf {
namespace {

Val drawn(const Node &n, Distribution distribution, const Sizes &shape) {
  return random(distribution, shape, n.integer("seed", 0), n.integer("seed2", 0));
}

/// A narrow type gets only multiples of its step below 2, so that none rounds up to 1.
Val uniform(const Node &n) {
  Val x = drawn(n, Distribution::Uniform, n[0]);
  DType dtype = n.resultType();
  int64_t steps = int64_t{1} << fractionBits(dtype);
  return cast(bitWidth(dtype) == 16 ? floor(x * steps) / steps : x, dtype);
}

/// Takes 15 bits from each of four draws, so that wide ranges have no gaps and next to no bias.
Val uniformIntegers(const Node &n) {
  Val draws = drawn(n, Distribution::Uniform, join(Sizes(n[0]), Sizes{4}));
  Val digits = cast(cast(draws * 0x1p15, DType::I32), DType::I64);
  Val places = intsConstant({1, 1 << 15, 1 << 30, int64_t{1} << 45}, DType::I64);
  Val bits = reduce(Combiner::Sum, digits * places, {-1});
  Val low = cast(n[1], DType::I64), span = cast(n[2], DType::I64) - low;
  // A span that wrapped around holds all that 60 bits can.
  return cast(low + select(greater(span, 0), floorMod(bits, max(span, 1)), bits), n[1].dtype());
}

Val truncatedNormal(const Node &n) {
  return cast(normalWithinTwo(drawn(n, Distribution::Uniform, n[0])), n.resultType());
}

/// A parameter is a scalar, or has an element for each place along the first axis.
Val parameterizedNormal(const Node &n) {
  Val draws = drawn(n, Distribution::Uniform, n[0]);
  return truncatedNormalOf(draws, mapEach(n.operands(1), [&](Val x) {
                             return x.rank() == 1 ? expandAxes(x, range(1, draws.rank())) : x;
                           }));
}

Val multinomial(const Node &n) {
  Val draws = drawn(n, Distribution::Uniform, {n.ranked(0, 2).size(0), Size(n[1])});
  return cast(sampleClasses(n[0], draws), n.resultType());
}

Val shuffled(const Node &n) {
  if (n[0].rank() == 0)
    return n[0];
  return gather(n[0], sort(drawn(n, Distribution::Uniform, {n[0].size(0)}), 0)[1]);
}

} // namespace

Rows randomRows() {
  return {
      {"RandomUniform", uniform},
      {"RandomUniformInt", uniformIntegers},
      {"RandomStandardNormal",
       [](const Node &n) { return cast(drawn(n, Distribution::Normal, n[0]), n.resultType()); }},
      {"TruncatedNormal", truncatedNormal},
      {"ParameterizedTruncatedNormal", parameterizedNormal},
      {"RandomGammaGrad", [](const Node &n) { return gammaSampleByShape(n[0], n[1]); }},
      {"IgammaGradA", [](const Node &n) { return igammaByShape(n[0], n[1]); }},
      {"Multinomial", multinomial},
      {"RandomShuffle", shuffled},
  };
}

} // namespace lathe::tf
