// Stateless random ops give the bits of TensorFlow's CPU kernels, which use Philox 4x32-10.
#include "formats/tf/lower/ops/Rows.h"

namespace lathe::tf {
namespace {

constexpr DType kWord = DType::U32;
constexpr int64_t kPhilox = 1, kAnyAlgorithm = 3;

Val words(IntsRef values) { return intsConstant(values, kWord); }
Val wordsOf(Val wide) { return flatten(bitcast(wide, kWord)); }

/// The upper word of a product, from 16-bit halves, since few targets have 64-bit words.
Val upperProduct(Val a, Val b) {
  Val a0 = a & 0xffff, a1 = shiftRight(a, 16), b0 = b & 0xffff, b1 = shiftRight(b, 16);
  Val middle = a1 * b0 + shiftRight(a0 * b0, 16);
  return a1 * b1 + shiftRight(middle, 16) + shiftRight(a0 * b1 + (middle & 0xffff), 16);
}

/// A key of two words and a counter of four, the lowest first.
struct Generator {
  /// The first `count` words of the stream.
  Val take(const Size &count) const {
    Size blocks = ceilDiv(count, 4);
    Vals digits;
    Val carry = cast(iota(blocks), kWord);
    for (int64_t i : range(4)) {
      Val digit = pickAt(counter, 0, i), sum = digit + carry;
      carry = shiftRight((digit & carry) | ((digit | carry) & ~sum), 31);
      digits.push_back(sum);
    }
    Val even = stack({digits[0], digits[2]}, 1), odd = stack({digits[1], digits[3]}, 1);
    Val multipliers = words({0xCD9E8D57, 0xD2511F53}), roundKey = key;
    for (int round = 0; round < 10; ++round) {
      Val crossed = reverse(even, {1});
      even = upperProduct(crossed, multipliers) ^ odd ^ roundKey;
      odd = crossed * multipliers;
      roundKey = roundKey + words({0x9E3779B9, 0xBB67AE85});
    }
    return sliceAxis(flatten(stack({even, odd}, 2)), 0, 0, count);
  }

  Val key, counter;
};

Generator seeded(Val seed) {
  unify(seed.sizes().product().dim(), 2, "the length of a seed");
  Val mixed = Generator{words({0x3ec8f720, 0x02461e29}), wordsOf(cast(seed, DType::I64))}.take(4);
  return {sliceAxis(mixed, 0, 0, 2), padAxis(sliceAxis(mixed, 0, 2, 2), 0, 2, 0)};
}

/// After the shape, the first version of an op takes a seed, and the second a key and a counter.
Generator generatorOf(const Node &n) {
  if (!n.kind().ends_with("V2"))
    return seeded(n[1]);
  int64_t algorithm = n.intOperand(3);
  LATHE_REQUIRE(algorithm == kPhilox || algorithm == kAnyAlgorithm,
                "of the random algorithms, only Philox is supported");
  return {wordsOf(n[1]), wordsOf(n[2])};
}

Vals keyAndCounter(const Node &n) {
  Generator generator = seeded(n[0]);
  Vals results = {bitcast(reshape(generator.key, {1, 2}), DType::U64),
                  bitcast(reshape(generator.counter, {2, 2}), DType::U64)};
  if (n.numResults() > 2)
    results.push_back(scalarOf(DType::I32, kPhilox));
  return results;
}

/// Floats in [0, 1), whose fractions are the low bits of a word, or of two.
Val fractions(const Generator &generator, const Size &count, DType dtype) {
  auto low = [&](Val bits, int64_t width) {
    return cast(cast(bits & ((int64_t{1} << width) - 1), DType::I32), dtype) *
           std::ldexp(1, -width);
  };
  if (dtype != DType::F64)
    return low(generator.take(count), fractionBits(dtype));
  Val pairs = reshape(generator.take(count * 2), {count, 2});
  return low(pickAt(pairs, 1, 0), 20) + cast(pickAt(pairs, 1, 1), dtype) * 0x1p-52;
}

Val uniform(const Node &n) {
  Sizes shape(n[0]);
  return reshape(fractions(generatorOf(n), shape.product(), n.resultType()), shape);
}

/// By the Box-Muller transform.
Val normal(const Node &n) {
  Sizes shape(n[0]);
  Size pairs = ceilDiv(shape.product(), 2);
  DType working = n.resultType() == DType::F64 ? DType::F64 : DType::F32;
  Val draws = reshape(fractions(generatorOf(n), pairs * 2, working), {pairs, 2});
  Val radius = sqrt(-2 * log(looseMax(pickAt(draws, 1, 0), 1e-7)));
  Val angle = 2 * std::numbers::pi * pickAt(draws, 1, 1);
  Val values = flatten(stack({radius * sin(angle), radius * cos(angle)}, 1));
  return cast(reshape(sliceAxis(values, 0, 0, shape.product()), shape), n.resultType());
}

Val anyIntegers(const Node &n, DType dtype) {
  LATHE_REQUIRE(isInteger(dtype) && bitWidth(dtype) >= 32, "cannot draw {0}", nameOf(dtype));
  Sizes shape(n[0]);
  if (bitWidth(dtype) == 64)
    shape.push_back(2);
  return bitcast(reshape(generatorOf(n).take(shape.product()), shape), dtype);
}

Val boundedIntegers(const Node &n) {
  Val low = n[n.numOperands() - 2], high = n[n.numOperands() - 1];
  DType word = integerType(bitWidth(low.dtype()), false);
  return low + bitcast(rem(anyIntegers(n, word), bitcast(high - low, word)), low.dtype());
}

} // namespace

Rows statelessRandomRows() {
  return {
      {"StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", keyAndCounter},
      {"StatelessRandomGetAlg", [](const Node &) { return scalarOf(DType::I32, kPhilox); }},
      {"StatelessRandomUniform StatelessRandomUniformV2", uniform},
      {"StatelessRandomNormal StatelessRandomNormalV2", normal},
      {"StatelessRandomUniformInt StatelessRandomUniformIntV2", boundedIntegers},
      {"StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2",
       [](const Node &n) { return anyIntegers(n, n.resultType()); }},
  };
}

} // namespace lathe::tf
