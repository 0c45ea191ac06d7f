// Small numbers that share words.
#include "formats/onnx/read/ops/Rows.h"

namespace lathe::onnx {
namespace {

/// 1, base, base^2, ...
Val powersOf(int64_t base, int64_t count) {
  Ints powers = {1};
  while (powers.size() < count)
    powers.push_back(powers.back() * base);
  return intsConstant(powers, DType::I64);
}

/// The `count` digits of each number along the last axis, from the lowest.
Val toDigits(Val x, int64_t base, int64_t count) {
  Val digits = floorMod(floorDiv(expandAxes(cast(x, DType::I64), -1), powersOf(base, count)), base);
  return reshape(digits, x.sizes().with(-1, x.size(-1) * count));
}

/// The inverse, with zeros for the digits that the last number lacks.
Val fromDigits(Val digits, int64_t base, int64_t count) {
  Size numbers = ceilDiv(digits.size(-1), count);
  digits = padAxis(cast(digits, DType::I64), -1, 0, numbers * count - digits.size(-1));
  digits = reshape(digits, join(digits.sizes().with(-1, numbers), Sizes{count}));
  return reduce(Combiner::Sum, digits * powersOf(base, count), -1);
}

/// Codes form groups, which are numbers of `bits` bits.
struct Groups {
  explicit Groups(const Node &n)
      : radix(n.has("bits") ? 1 << std::clamp<int64_t>(n.integer("bits"), 0, 9)
                            : n.integer("radix")),
        size(n.integer("group_size", 1)) {
    LATHE_REQUIRE(radix >= 2 && radix <= 256 && size > 0 && std::pow(radix, size) < 0x1p63,
                  "its codes cannot form groups of {0} in base {1}", size, radix);
    int64_t values = 1;
    for (int64_t digit = 0; digit < size; ++digit)
      values *= radix;
    bits = llvm::Log2_64_Ceil(values);
  }

  int64_t radix, size, bits;
};

Val pack(const Node &n) {
  Groups groups(n);
  int64_t axis = n.axis(n[0].rank(), -1);
  DType word = n.dtype("output_type", DType::U8);
  LATHE_REQUIRE(word == DType::U8 || word == DType::U32, "its words cannot be {0}", nameOf(word));
  Val bits =
      toDigits(fromDigits(moveAxis(n[0], axis, -1), groups.radix, groups.size), 2, groups.bits);
  return moveAxis(cast(fromDigits(bits, 2, bitWidth(word)), word), -1, axis);
}

Val unpack(const Node &n) {
  Groups groups(n);
  int64_t axis = n.axis(n[0].rank(), -1);
  LATHE_REQUIRE(byteWidth(n[0].dtype()) <= 4, "its words cannot be {0}", nameOf(n[0].dtype()));
  Val bits = toDigits(moveAxis(n[0], axis, -1), 2, bitWidth(n[0].dtype()));
  Val codes = toDigits(fromDigits(bits, 2, groups.bits), groups.radix, groups.size);
  return moveAxis(cast(sliceAxis(codes, -1, 0, Size(n.scalar(1))), DType::U8), -1, axis);
}

/// A block of 32 has a float16 scale, perhaps a float16 offset, and then its levels.
Val unpackBlocks(const Node &n) {
  enum Format : uint8_t { Q4, Q4WithOffset, Q8 };
  int64_t format = n.choice("format", {"gguf:q4_0", "gguf:q4_1", "gguf:q8_0"});
  int64_t head = format == Q4WithOffset ? 4 : 2, tail = format == Q8 ? 32 : 16;
  Val blocks = reshape(n.ranked(0, 1), {-1, head + tail}), bytes = sliceAxis(blocks, 1, head, tail);
  auto half = [&](int64_t at) {
    return expandAxes(cast(bitcast(sliceAxis(blocks, 1, at, 2), DType::F16), DType::F32), 1);
  };
  Val levels =
      bitcast(format == Q8 ? bytes : concat({bytes & 15, shiftRight(bytes, 4)}, 1), DType::I8);
  Val y = dequantize(format == Q4 ? levels - 8 : levels, half(0), scalarOf(DType::I8, 0));
  return cast(reshape(format == Q4WithOffset ? y + half(2) : y, n.ints("shape")),
              n.dtype("output_dtype", DType::F32));
}

} // namespace

Rows packingRows() {
  return {{"Pack", pack}, {"Unpack", unpack}, {"DequantizePacked", unpackBlocks}};
}

} // namespace lathe::onnx
