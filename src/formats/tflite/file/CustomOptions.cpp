#include "formats/tflite/graph/Translator.h"
#include "support/Names.h"

#include <flatbuffers/flexbuffers.h>

namespace lathe::tflite::writer {
namespace {

void encode(flexbuffers::Builder &builder, mlir::Attribute attribute, StringRef key) {
  llvm::TypeSwitch<mlir::Attribute>(attribute)
      .Case([&](mlir::BoolAttr flag) { builder.Bool(flag.getValue()); })
      .Case([&](mlir::IntegerAttr number) {
        llvm::APInt value = number.getValue();
        LATHE_REQUIRE(value.getBitWidth() > 0 && value.getBitWidth() <= 64,
                      "the attribute {0} of a custom op is an integer of {1} bits", quoted(key),
                      value.getBitWidth());
        number.getType().isUnsignedInteger() ? builder.UInt(value.getZExtValue())
                                             : builder.Int(value.getSExtValue());
      })
      .Case([&](mlir::FloatAttr number) { builder.Double(number.getValueAsDouble()); })
      .Case([&](mlir::StringAttr text) { builder.String(text.str()); })
      .Case([&](mlir::ArrayAttr list) {
        builder.Vector([&] {
          for (mlir::Attribute element : list)
            encode(builder, element, key);
        });
      })
      .Case([&](mlir::DictionaryAttr map) {
        builder.Map([&] {
          for (mlir::NamedAttribute entry : map) {
            builder.Key(entry.getName().str());
            encode(builder, entry.getValue(), entry.getName());
          }
        });
      })
      .Case([&](mlir::TypeAttr type) {
        std::optional<DType> dtype = toDType(type.getValue());
        LATHE_REQUIRE(dtype, "the attribute {0} of a custom op is a type that TFLite lacks",
                      quoted(key));
        builder.Int(static_cast<int64_t>(tensorTypeFor(*dtype)));
      })
      .Default([&](mlir::Attribute) {
        refuse("the attribute {0} of a custom op is not a number, a string, a type or a list of "
               "those, so TFLite cannot hold it",
               quoted(key));
      });
}

} // namespace

std::vector<uint8_t> encodeCustomOptions(mlir::Attribute options) {
  if (auto bytes = dyn_cast<mlir::StringAttr>(options))
    return {bytes.begin(), bytes.end()};
  flexbuffers::Builder builder;
  encode(builder, options, "options");
  builder.Finish();
  return builder.GetBuffer();
}

} // namespace lathe::tflite::writer
