// The generators are those of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3". A wide
// number is a list of uint32 words, the lowest first.
#include "formulas/RandomBits.h"

#include "ir/build/Build.h"

namespace lathe {
namespace {

Vals plus(ArrayRef<Val> number, Val amount) {
  Vals sum;
  for (Val word : number) {
    sum.push_back(word + amount);
    amount = cast(less(sum.back(), word), DType::U32);
  }
  return sum;
}

Vals threeFry(ArrayRef<Val> counter, ArrayRef<Val> key) {
  constexpr int kRotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  Vals keys = {key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDAU};
  Val a = counter[0] + keys[0], b = counter[1] + keys[1];
  for (int group = 1; group <= 5; ++group) {
    for (int rotation : kRotations[(group - 1) % 2]) {
      a = a + b;
      b = (shiftLeft(b, rotation) | shiftRight(b, 32 - rotation)) ^ a;
    }
    a = a + keys[group % 3];
    b = b + (keys[(group + 1) % 3] + group);
  }
  return {a, b};
}

/// The upper word of x * factor, from products of 16-bit halves.
Val upperProduct(Val x, uint32_t factor) {
  Val low = x & 0xFFFF, high = shiftRight(x, 16);
  Val middle = high * (factor & 0xFFFF) + shiftRight(low * (factor & 0xFFFF), 16);
  Val other = low * (factor >> 16) + (middle & 0xFFFF);
  return high * (factor >> 16) + shiftRight(middle, 16) + shiftRight(other, 16);
}

Vals philox(Vals x, ArrayRef<Val> key) {
  constexpr uint32_t kFactors[] = {0xD2511F53, 0xCD9E8D57}, kKeySteps[] = {0x9E3779B9, 0xBB67AE85};
  for (uint32_t turn = 0; turn < 10; ++turn)
    x = {upperProduct(x[2], kFactors[1]) ^ x[1] ^ (key[0] + turn * kKeySteps[0]),
         x[2] * kFactors[1],
         upperProduct(x[0], kFactors[0]) ^ x[3] ^ (key[1] + turn * kKeySteps[1]),
         x[0] * kFactors[0]};
  return x;
}

/// ThreeFry lays the two words of a block side by side along the first even axis, or else the
/// longest.
int64_t pairedAxis(const Sizes &shape) {
  int64_t longest = 0;
  for (auto [axis, size] : llvm::enumerate(shape)) {
    LATHE_REQUIRE(size.isStatic() || shape.size() == 1,
                  "ThreeFry's bits depend on which sizes are even; fix them with --input");
    if (size.value() % 2 == 0)
      return axis;
    longest = size.value() > shape[longest].value() ? axis : longest;
  }
  return longest;
}

} // namespace

Vals randomBits(BitGenerator generator, Val state, DType dtype, const Sizes &shape) {
  bool isPhilox = generator == BitGenerator::Philox, isWide = bitWidth(dtype) == 64;
  int64_t length = state.rank() == 1 && state.dtype() == DType::U64 ? state.shape()[0] : 0;
  LATHE_REQUIRE(length == 2 || (length == 3 && isPhilox), "the generator's state cannot be {0}",
                typeText(state.spec()));
  LATHE_REQUIRE(isInteger(dtype), "random bits cannot be {0}", nameOf(dtype));
  Val list = reshape(bitcast(state, DType::U32), {2 * length});
  Vals words;
  for (int64_t i : range(2 * length))
    words.push_back(pickAt(list, 0, i));
  ArrayRef<Val> key = ArrayRef<Val>(words).take_front(2);
  Vals counter(words.begin() + 2, words.end());
  if (isPhilox && length == 2)
    counter.append(key.begin(), key.end());
  auto counters = [&](const Size &count) { return plus(counter, cast(iota(count), DType::U32)); };

  Size blocks = 0;
  Val bits;
  if (isPhilox || isWide) {
    Size count = shape.product() * (isWide ? 2 : 1);
    int64_t width = isPhilox ? 4 : 2;
    blocks = ceilDiv(count, width);
    bits = stack(isPhilox ? philox(counters(blocks), key) : threeFry(counters(blocks), key), 1);
    bits = sliceAxis(reshape(bits, {blocks * width}), 0, 0, count);
  } else {
    Sizes full = shape.empty() ? Sizes{1} : shape;
    int64_t axis = pairedAxis(full);
    Size half = ceilDiv(full[axis], 2), before = full.sub(0, axis).product();
    Size after = full.sub(axis + 1).product();
    blocks = before * half * after;
    Vals pair = threeFry(counters(blocks), key);
    for (Val &word : pair)
      word = reshape(word, {before * half, after});
    bits = sliceAxis(reshape(stack(pair, 1), {before, half * 2, after}), 1, 0, full[axis]);
  }
  bits = isWide ? bitcast(reshape(bits, join(shape, Sizes{2})), dtype)
                : cast(reshape(bits, shape), dtype);

  Vals next = join(key, plus(counter, cast(blocks.val(), DType::U32)));
  next.truncate(2 * length);
  return {bitcast(reshape(stack(next, 0), {length, 2}), DType::U64), bits};
}

Val boxMuller(Val first, Val second, int64_t axis) {
  Val radius = sqrt(-2 * log(looseMax(first, 1e-7))), angle = 2 * std::numbers::pi * second;
  return stack({radius * sin(angle), radius * cos(angle)}, axis);
}

Val threeFryFractions(Val state, DType dtype, const Sizes &shape) {
  LATHE_REQUIRE(dtype == DType::F32 || dtype == DType::F64, "ThreeFry cannot draw {0}",
                nameOf(dtype));
  int64_t width = bitWidth(dtype), kept = width == 32 ? 23 : 52;
  Val bits = randomBits(BitGenerator::ThreeFry, state, integerType(width, false), shape)[1];
  return cast(cast(shiftRight(bits, width - kept), integerType(width, true)), dtype) *
         std::ldexp(1, -kept);
}

Val threeFryNormals(Val state, DType dtype, const Sizes &shape) {
  Sizes full = shape.empty() ? Sizes{1} : shape;
  int64_t axis = pairedAxis(full);
  Size half = ceilDiv(full[axis], 2);
  Val draws =
      threeFryFractions(state, dtype, join(full.sub(0, axis), Sizes{half, 2}, full.sub(axis + 1)));
  Val pairs = boxMuller(pickAt(draws, axis + 1, 0), pickAt(draws, axis + 1, 1), axis + 1);
  return reshape(sliceAxis(reshape(pairs, full.with(axis, half * 2)), axis, 0, full[axis]), shape);
}

} // namespace lathe
