#include "formats/hlo/form/Snippets.h"

#include "formats/hlo/form/Diagnostics.h"
#include "ir/dialect/MlirText.h"
#include "mlir/AsmParser/AsmParser.h"

namespace lathe::hlo {

template <typename T>
static T fromText(StringRef text, mlir::MLIRContext *context, function_ref<T(StringRef)> parse) {
  requireSafeText(text);
  T parsed;
  refuseOnFailure(context, [&] { return mlir::success((parsed = parse(text)) != nullptr); });
  return parsed;
}

mlir::Type typeFromText(StringRef text, mlir::MLIRContext *context) {
  return fromText<mlir::Type>(text, context,
                              [&](StringRef all) { return mlir::parseType(all, context); });
}

mlir::Attribute attributeFromText(StringRef text, mlir::MLIRContext *context) {
  return fromText<mlir::Attribute>(
      text, context, [&](StringRef all) { return mlir::parseAttribute(all, context); });
}

} // namespace lathe::hlo
