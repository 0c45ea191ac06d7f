#include "formulas/Hashes.h"

#include "formulas/Arrays.h"

namespace lathe {
namespace {

using enum DType;

Val word(uint64_t value) { return scalarOf(U64, value); }
Val rotatedLeft(Val x, int bits) { return x * word(1ULL << bits) + shiftRight(x, 64 - bits); }
Val rotatedRight(Val x, int bits) { return rotatedLeft(x, 64 - bits); }
Val mixed(Val x) { return x ^ shiftRight(x, 47); }

/// 1, base, base^2, ...
Val powers(int64_t base, int64_t count) {
  Ints all = {1};
  while (all.size() < count)
    all.push_back(all.back() * base);
  return intsConstant(all, I64);
}

/// A row of bytes for each integer, with zeros after its text.
class DecimalText {
public:
  /// An int64 has at most 19 digits and a sign.
  static constexpr int64_t kDigits = 19, kRoom = 24;

  explicit DecimalText(Val ids) {
    LATHE_REQUIRE(isInteger(ids.dtype()) && holdsAllOf(I64, ids.dtype()),
                  "only the text of integers that fit in int64 can be hashed, not that of {0}",
                  nameOf(ids.dtype()));
    Val x = expandAxes(cast(flatten(ids), I64), {1}), isNegative = less(x, 0);
    Val leading = x / powers(10, kDigits), digits = abs(cast(rem(leading, 10), I32));
    Val count = max(expandAxes(countTrue(notEqual(leading, 0)), {1}), 1);
    Val end = count + cast(isNegative, I32), fromBack = end - 1 - iota(kRoom);
    Val shown = gather(digits, clamp(fromBack, 0, kDigits - 1), 1, 1) + int{'0'};
    bytes = cast(select(less(fromBack, 0), 0, select(less(fromBack, count), shown, int{'-'})), I64);
    length = squeeze(end, {1});
  }

  /// The little-endian number in `count` bytes from `start`, which counts as 0 if it is negative.
  Val load(Val start, int64_t count) const {
    Val places = expandAxes(max(start, 0), {1}) + iota(count);
    return pack(gather(bytes, places, 1, 1));
  }
  Val load(int64_t start, int64_t count) const { return pack(sliceAxis(bytes, 1, start, count)); }

  /// An int32 vector.
  Val length;

private:
  static Val pack(Val part) {
    return cast(reduce(Combiner::Sum, part * powers(256, part.shape()[1]), {1}), U64);
  }

  Val bytes;
};

Vals sipRounds(int64_t count, ArrayRef<Val> state) {
  return forLoop(count, state, [](Val, ArrayRef<Val> now) {
    Vals v(now.begin(), now.end());
    auto stir = [&](int into, int from, int bits) {
      v[into] = v[into] + v[from];
      v[from] = rotatedLeft(v[from], bits) ^ v[into];
    };
    stir(0, 1, 13);
    stir(2, 3, 16);
    v[0] = rotatedLeft(v[0], 32);
    stir(0, 3, 21);
    stir(2, 1, 17);
    v[2] = rotatedLeft(v[2], 32);
    return v;
  });
}

} // namespace

/// The hash has one form for up to 3 bytes, and three that differ only in two words.
Val fingerprintOfDecimal(Val ids) {
  Val k0 = word(0xc3a5c85c97cb3127), k1 = word(0xb492b66fbe98f273), k2 = word(0x9ae16a3b2f90404f);
  DecimalText text(ids);
  Val length = text.length, size = cast(length, U64), factor = k2 + size * 2;
  Val head = text.load(0, 8), tail = text.load(length - 8, 8);
  auto byLength = [&](Val upTo7, Val upTo16, Val longer) {
    return select(less(length, 8), upTo7, select(less(length, 17), upTo16, longer));
  };
  Val a = head * k1, b = text.load(8, 8), c = tail * factor, d = text.load(length - 16, 8) * k2;
  Val u = byLength(size + text.load(0, 4) * 8, rotatedRight(tail, 37) * factor + head + k2,
                   rotatedRight(a + b, 43) + rotatedRight(c, 30) + d);
  Val v = byLength(text.load(length - 4, 4), (rotatedRight(head + k2, 25) + tail) * factor,
                   a + rotatedRight(b + k2, 18) + c);
  Val hash = mixed((v ^ mixed((u ^ v) * factor)) * factor) * factor;

  Val front = text.load(0, 1) + text.load(length / 2, 1) * 256;
  Val back = size + text.load(length - 1, 1) * 4;
  return reshape(select(less(length, 4), mixed((front * k2) ^ (back * k0)) * k2, hash),
                 ids.sizes());
}

Val sipHashOfDecimal(Val ids, uint64_t key0, uint64_t key1) {
  DecimalText text(ids);
  Vals state;
  for (uint64_t start : {key0 ^ 0x736f6d6570736575, key1 ^ 0x646f72616e646f6d,
                         key0 ^ 0x6c7967656e657261, key1 ^ 0x7465646279746573})
    state.push_back(broadcast(word(start), text.length.sizes()));
  // The last word of a text has the length in its top byte.
  Val last = text.length / 8, mark = cast(text.length, U64) * word(1ULL << 56);
  state = forLoop(DecimalText::kRoom / 8, state, [&](Val index, ArrayRef<Val> now) {
    Val message = text.load(broadcast(index * 8, last.sizes()), 8);
    message = select(equal(index, last), message + mark, message);
    Vals next = sipRounds(2, {now[0], now[1], now[2], now[3] ^ message});
    next[0] = next[0] ^ message;
    for (auto [part, old] : llvm::zip(next, now))
      part = select(lessEqual(index, last), part, old);
    return next;
  });
  state[2] = state[2] ^ word(0xff);
  state = sipRounds(4, state);
  return reshape(state[0] ^ state[1] ^ state[2] ^ state[3], ids.sizes());
}

Val joinHashes(Val first, Val second) {
  Val factor = word(0xc6a4a7935bd1e995);
  return mixed(mixed((first ^ factor ^ (mixed(second * factor) * factor)) * factor) * factor);
}

/// Few runtimes divide unsigned numbers. Read as signed, a hash with its top bit set lacks 2^64.
Val bucketOf(Val hash, int64_t count) {
  LATHE_REQUIRE(count > 0, "there must be at least one bucket, not {0}", count);
  auto lacking = static_cast<int64_t>(-static_cast<uint64_t>(count) % count);
  Val number = cast(hash, I64), rest = floorMod(number, count);
  return select(less(number, 0), floorMod(rest - (count - lacking), count), rest);
}

} // namespace lathe
