#include "formats/hlo/text/HexConstants.h"

#include "formats/hlo/form/DeclaredTypes.h"
#include "formats/hlo/form/Elements.h"
#include "ir/dialect/Dialect.h"
#include "support/Refusal.h"
#include "tensor/kernels/MemoryOrder.h"
#include "tensor/kernels/Vectorized.h"

namespace lathe::hlo {

/// Above 15 for any other character.
static uint8_t valueOfDigit(uint8_t c) {
  uint8_t number = c - '0', letter = (c | 0x20) - 'a';
  return number < 10 ? number : letter < 6 ? letter + 10 : 0xff;
}

static void decodeHex(StringRef digits, char *out) {
  uint8_t seen = 0;
  vectorized([in = digits.data(), count = digits.size() / 2, out, &seen] {
    const char *from = in;
    char *to = out;
    uint8_t bits = 0;
    for (size_t at = 0, end = count; at < end; ++at) {
      uint8_t high = valueOfDigit(from[2 * at]), low = valueOfDigit(from[2 * at + 1]);
      bits |= high | low;
      to[at] = static_cast<char>(high << 4 | low);
    }
    seen = bits;
  });
  LATHE_REQUIRE(seen < 16, "a constant holds a character that is no hexadecimal digit");
}

/// Goes through `words` in the order in which they lie in the file.
static Tensor decodeWords(const Tensor &words, DType dtype) {
  Ints order = axesInMemoryOrder(words);
  Tensor stored = words.transpose(order), decoded = Tensor::empty(dtype, stored.shape());
  decodeHex((stored.isContiguous() ? stored : stored.dense()).bytes(), decoded.data());
  return decoded.transpose(inversePermutation(order));
}

StringRef takeLargeHex(StringRef &text) {
  constexpr size_t kLeastDigits = 4096;
  StringRef after = text;
  if (!after.consume_front("<\"0x"))
    return {};
  StringRef digits = after.take_front(after.find('"'));
  after = after.drop_front(digits.size());
  if (digits.size() < kLeastDigits || digits.size() % 2 != 0 || !after.consume_front("\">"))
    return {};
  text = after;
  return digits;
}

mlir::Attribute hexAttribute(mlir::Type type, StringRef digits, const FileRef &file) {
  auto tensor = dyn_cast<mlir::RankedTensorType>(type);
  std::optional<DType> dtype = tensor ? toDType(tensor.getElementType()) : std::nullopt;
  if (!dtype || dtype == DType::Bool || dtype == DType::C128 || !tensor.hasStaticShape()) {
    std::string bytes(digits.size() / 2, 0);
    decodeHex(digits, bytes.data());
    return elementsAttribute(type, bytes, nullptr);
  }
  Ints shape(tensor.getShape());
  LATHE_REQUIRE(digits.size() == 2 * elementCount(shape) * byteWidth(*dtype),
                "{0} hexadecimal digits cannot hold a {1}", digits.size(), declaredText(type));
  // The digits of an element are seen as one element of twice the width.
  DType word = bitWidth(*dtype) == 64 ? DType::C128 : integerType(2 * bitWidth(*dtype), false);
  auto decode = [dtype](ArrayRef<Tensor> words) { return decodeWords(words[0], *dtype); };
  Tensor words = Tensor::mapped(word, shape, file, digits);
  return toAttribute(Tensor::deferredByElement(*dtype, shape, words, decode), type.getContext());
}

} // namespace lathe::hlo
