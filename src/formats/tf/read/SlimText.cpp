#include "formats/tf/read/SlimText.h"

#include "formats/hlo/text/HexConstants.h"
#include "formats/tf/read/Message.h"
#include "formats/tf/read/Values.h"
#include "support/Refusal.h"

namespace lathe::tf {

static constexpr StringRef kDigitsMark = "digits$";

SlimText::SlimText(FileRef from) : file(std::move(from)) {
  constexpr StringRef kValue = "value = ", kDense = "value = dense";
  // No type, and no other attributes of a constant, are longer than this.
  constexpr size_t kNear = 512;
  StringRef rest = file->bytes();
  for (size_t at = 0; (at = rest.find(kDense)) != StringRef::npos;) {
    text += rest.take_front(at + kValue.size());
    rest = rest.drop_front(at + kDense.size());
    StringRef after = rest, hex = hlo::takeLargeHex(after);
    bool isConstant =
        StringRef(text).take_back(kNear).rsplit("\"tf.").second.starts_with("Const\"");
    // With a type of TensorFlow's own, the digits are a string.
    if (hex.empty() || !isConstant || after.take_front(kNear).split('>').first.contains('!')) {
      text += "dense";
      continue;
    }
    text += format("#tf_type<tensor_proto : \"0x{0}\">",
                   llvm::toHex(format("{0}{1}", kDigitsMark, digits.size())));
    digits.push_back(hex);
    file->evict(hex);
    rest = after;
  }
  text += rest;
  file->evict(file->bytes());
}

void SlimText::decode(ConstOp constant) const {
  auto encoded = dyn_cast<TensorProtoAttr>(constant.getValue());
  std::string bytes;
  if (!encoded || !llvm::tryGetFromHex(encoded.getValue().substr(2), bytes))
    return;
  size_t index = 0;
  if (StringRef rest = bytes;
      rest.consume_front(kDigitsMark) && llvm::to_integer(rest, index) && index < digits.size())
    return constant.setValueAttr(hlo::hexAttribute(encoded.getType(), digits[index], file));
  proto::Tensor tensor;
  if (parseTextMessage(StringRef(bytes).split('$').second, tensor) || !tensor.dtype() ||
      !storageType(tensor.dtype()))
    return;
  constant.setValueAttr(toAttribute(decodeTensor(tensor, file), constant.getContext()));
}

} // namespace lathe::tf
