// Stateless random ops give the bits of TensorFlow's CPU kernels, which use Philox 4x32-10.
// Only XLA has ThreeFry, and those bits are XLA's.
#include "formats/tf/lower/ops/StatelessRandom.h"

#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Merge.h"
#include "formulas/RandomBits.h"
#include "formulas/SpecialFunctions.h"
#include "ir/dialect/Program.h"

namespace lathe::tf {
namespace {

constexpr DType kWord = DType::U32;
constexpr int64_t kPhilox = 1, kThreeFry = 2, kAnyAlgorithm = 3;

Val words(IntsRef values) { return intsConstant(values, kWord); }
Val wordsOf(Val wide) { return flatten(bitcast(wide, kWord)); }

/// The upper word of a product, from 16-bit halves, since few targets have 64-bit words.
Val upperProduct(Val a, Val b) {
  Val a0 = a & 0xffff, a1 = shiftRight(a, 16), b0 = b & 0xffff, b1 = shiftRight(b, 16);
  Val middle = a1 * b0 + shiftRight(a0 * b0, 16);
  return a1 * b1 + shiftRight(middle, 16) + shiftRight(a0 * b1 + (middle & 0xffff), 16);
}

/// The words of `counter` plus those of `amount`, the lowest first.
Vals advanced(Val counter, ArrayRef<Val> amount) {
  Vals digits;
  Val carry = scalarOf(kWord, 0);
  for (int64_t i : range(4)) {
    Val digit = pickAt(counter, 0, i),
        more = i < std::ssize(amount) ? amount[i] : scalarOf(kWord, 0);
    Val sum = digit + more + carry;
    carry = shiftRight((digit & more) | ((digit | more) & ~sum), 31);
    digits.push_back(sum);
  }
  return digits;
}

/// A key of two words and a counter of four, the lowest first.
struct Generator {
  /// The first `count` words of the stream.
  Val take(const Size &count) const {
    return sliceAxis(blocksAt(cast(iota(ceilDiv(count, 4)), kWord)), 0, 0, count);
  }

  /// The words of the blocks of four at a vector of places, whose higher words may follow.
  Val blocksAt(ArrayRef<Val> places) const {
    Vals digits = advanced(counter, places);
    Val even = stack({digits[0], digits[2]}, 1), odd = stack({digits[1], digits[3]}, 1);
    Val multipliers = words({0xCD9E8D57, 0xD2511F53}), roundKey = key;
    for (int round = 0; round < 10; ++round) {
      Val crossed = reverse(even, {1});
      even = upperProduct(crossed, multipliers) ^ odd ^ roundKey;
      odd = crossed * multipliers;
      roundKey = roundKey + words({0x9E3779B9, 0xBB67AE85});
    }
    return flatten(stack({even, odd}, 2));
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
  if (n[1].dtype() != DType::U64)
    return seeded(n[1]);
  LATHE_REQUIRE(!isThreeFry(n.intOperand(3)), "of the random algorithms, it takes only Philox");
  return {wordsOf(n[1]), wordsOf(n[2])};
}

/// The key and the counter as XLA holds them, if the op asks for ThreeFry.
Val threeFryState(const Node &n) {
  if (n[1].dtype() != DType::U64 || !isThreeFry(n.intOperand(3)))
    return {};
  return concat({n[1], sliceAxis(n[2], 0, 0, 1)}, 0);
}

Vals keyAndCounter(const Node &n) {
  Generator generator = seeded(n[0]);
  Vals results = {bitcast(reshape(generator.key, {1, 2}), DType::U64),
                  bitcast(reshape(generator.counter, {2, 2}), DType::U64)};
  if (n.numResults() > 2)
    results.push_back(scalarOf(DType::I32, kPhilox));
  return results;
}

int64_t wordsIn(DType dtype) { return dtype == DType::F64 ? 2 : 1; }
DType workingType(DType dtype) { return dtype == DType::F64 ? dtype : DType::F32; }

/// Floats in [0, 1), whose fractions are the low bits of a word, or of two.
Val fractions(Val stream, DType dtype) {
  auto low = [&](Val bits, int64_t width) {
    return cast(cast(bits & ((int64_t{1} << width) - 1), DType::I32), dtype) *
           std::ldexp(1, -width);
  };
  if (dtype != DType::F64)
    return low(stream, fractionBits(dtype));
  Val pairs = reshape(stream, {stream.size(0) / 2, 2});
  return low(pickAt(pairs, 1, 0), 20) + cast(pickAt(pairs, 1, 1), dtype) * 0x1p-52;
}

Val uniform(const Node &n) {
  Sizes shape(n[0]);
  DType dtype = n.resultType();
  if (Val state = threeFryState(n))
    return threeFryFractions(state, dtype, shape);
  return reshape(fractions(generatorOf(n).take(shape.product() * wordsIn(dtype)), dtype), shape);
}

Val normals(Val stream, DType dtype) {
  Val draws = fractions(stream, workingType(dtype));
  draws = reshape(draws, {draws.size(0) / 2, 2});
  return boxMuller(pickAt(draws, 1, 0), pickAt(draws, 1, 1), 1);
}

/// The first of `values` as the op's result.
Val resultFrom(const Node &n, Val values) {
  Sizes shape(n[0]);
  return cast(reshape(sliceAxis(flatten(values), 0, 0, shape.product()), shape), n.resultType());
}

Val normal(const Node &n) {
  if (Val state = threeFryState(n))
    return threeFryNormals(state, n.resultType(), n[0]);
  Size count = ceilDiv(Sizes(n[0]).product(), 2) * 2 * wordsIn(n.resultType());
  return resultFrom(n, normals(generatorOf(n).take(count), n.resultType()));
}

/// Each group of results has a stretch of the stream, and takes its first values that are within 2.
Val truncatedNormal(const Node &n) {
  if (Val state = threeFryState(n))
    return normalWithinTwo(threeFryFractions(state, n.resultType(), n[0]));
  // Too few of these many are within 2 once in 10^14 groups.
  constexpr int64_t kCandidates = 16;
  int64_t width = 4 / wordsIn(n.resultType()), blocks = kCandidates / width;
  int64_t stretch = llvm::Log2_64(64 * width);
  Size groups = ceilDiv(Sizes(n[0]).product(), width);
  Val group = cast(broadcast(iota(groups, 0, 2), {groups, blocks}), kWord);
  Val stream = generatorOf(n).blocksAt({flatten(shiftLeft(group, stretch) + words(range(blocks))),
                                        flatten(shiftRight(group, 32 - stretch))});
  Val candidates = reshape(normals(stream, n.resultType()), {groups, 1, kCandidates});
  Val isWithin = less(abs(candidates), 2);
  Val place = scan(Combiner::Sum, cast(isWithin, DType::I32), 2, true);
  Val chosen = select(isWithin & equal(place, iota(width, 0, 2)), candidates, 0);
  return resultFrom(n, reduce(Combiner::Sum, chosen, {2}));
}

Val anyIntegers(const Node &n, DType dtype) {
  LATHE_REQUIRE(isInteger(dtype) && bitWidth(dtype) >= 32, "cannot draw {0}", nameOf(dtype));
  Sizes shape(n[0]);
  if (Val state = threeFryState(n))
    return randomBits(BitGenerator::ThreeFry, state, dtype, shape)[1];
  if (bitWidth(dtype) == 64)
    shape.push_back(2);
  return bitcast(reshape(generatorOf(n).take(shape.product()), shape), dtype);
}

Val boundedIntegers(const Node &n) {
  Val low = n[n.numOperands() - 2], high = n[n.numOperands() - 1];
  DType word = integerType(bitWidth(low.dtype()), false);
  return low + bitcast(rem(anyIntegers(n, word), bitcast(high - low, word)), low.dtype());
}

/// TensorFlow's own values depend on how its threads divide the rows. These are those of one
/// thread.
Val multinomial(const Node &n) {
  Val logits = n.ranked(0, 2);
  Sizes shape = {logits.size(0), Size(n[1])};
  Val pairs = reshape(seeded(n[2]).take(shape.product() * 2), join(shape, Sizes{2}));
  // The first 24 bits of the fraction of a float64.
  Val bits = shiftLeft(pickAt(pairs, 2, 0) & 0xfffff, 4) | shiftRight(pickAt(pairs, 2, 1), 28);
  Val draws = cast(cast(bits, DType::I32), DType::F32) * 0x1p-24;
  return cast(sampleClasses(select(isFinite(logits), logits, -kInfinity), draws), n.resultType());
}

/// For ops whose values differ between TensorFlow's own kernels.
Val fractionsOfOurOwn(const Node &n, const Sizes &shape, DType dtype) {
  assume(Emitter::current().builder.getInsertionBlock()->getParentOp(),
         format("{0} has TensorFlow's distribution, but other values for a seed", n.kind()));
  return reshape(fractions(generatorOf(n).take(shape.product() * wordsIn(dtype)), dtype), shape);
}

Val parameterizedNormal(const Node &n) {
  return truncatedNormalOf(fractionsOfOurOwn(n, n[0], workingType(n.resultType())), n.operands(2));
}

/// Rounds up with the probability of the fraction.
Val stochasticCast(const Node &n) {
  DType working = workingType(n[0].dtype()), dtype = n.resultType();
  Val x = cast(n[0], working), whole = floor(x);
  Val y = whole + cast(less(fractionsOfOurOwn(n, x.sizes(), working), x - whole), working);
  double limit = std::ldexp(1, bitWidth(dtype) - 1);
  Val within = cast(select(less(abs(y), limit), y, 0), dtype);
  return select(greaterEqual(y, limit), constant(Tensor::highest(dtype)),
                select(lessEqual(y, -limit), constant(Tensor::lowest(dtype)), within));
}

} // namespace

bool isThreeFry(int64_t algorithm) {
  LATHE_REQUIRE(algorithm >= kPhilox && algorithm <= kAnyAlgorithm,
                "the random algorithm {0} is unknown", algorithm);
  return algorithm == kThreeFry;
}

Val counterAfter(Val counter, Val outputs) {
  Val count =
      wordsOf(cast(outputs, bitWidth(outputs.dtype()) == 64 ? outputs.dtype() : DType::I64));
  Val low = pickAt(count, 0, 0), high = pickAt(count, 0, 1);
  Vals digits =
      advanced(wordsOf(counter), {shiftLeft(low, 8), shiftLeft(high, 8) | shiftRight(low, 24)});
  return bitcast(reshape(stack(digits, 0), {2, 2}), counter.dtype());
}

Val normalWithinTwo(Val uniform) {
  Val x = (2 * uniform - 1) * std::erf(std::numbers::sqrt2);
  return clamp(std::numbers::sqrt2 * erfInv(x), -2, 2);
}

Val truncatedNormalOf(Val uniform, ArrayRef<Val> parameters) {
  LATHE_REQUIRE(parameters.size() == 4, "it takes a mean, a deviation and two bounds");
  Vals p = mapEach(parameters, [&](Val x) { return cast(x, uniform.dtype()); });
  Val z = truncatedNormalQuantile(uniform, (p[2] - p[0]) / p[1], (p[3] - p[0]) / p[1]);
  return cast(looseMin(looseMax(p[0] + p[1] * z, p[2]), p[3]), parameters[0].dtype());
}

Rows statelessRandomRows() {
  return {
      {"StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", keyAndCounter},
      {"StatelessRandomGetAlg", [](const Node &) { return scalarOf(DType::I32, kPhilox); }},
      {"StatelessRandomUniform StatelessRandomUniformV2", uniform},
      {"StatelessRandomNormal StatelessRandomNormalV2", normal},
      {"StatelessTruncatedNormal StatelessTruncatedNormalV2", truncatedNormal},
      {"StatelessParameterizedTruncatedNormal", parameterizedNormal},
      {"StatelessMultinomial", multinomial},
      {"StochasticCastToInt", stochasticCast},
      {"StatelessRandomUniformInt StatelessRandomUniformIntV2", boundedIntegers},
      {"StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2",
       [](const Node &n) { return anyIntegers(n, n.resultType()); }},
  };
}

} // namespace lathe::tf
