// The attributes of the dtensor dialect.
#include "formats/tf/dialect/Dialect.h"

#include "tf/DTensorDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "tf/DTensorAttributes.cpp.inc"

namespace lathe::tf {
namespace {

/// Layouts and meshes are free text between angle brackets.
template <typename Attr> mlir::Attribute parseFreeText(mlir::AsmParser &parser) {
  StringRef whole = static_cast<mlir::DialectAsmParser &>(parser).getFullSymbolSpec();
  return Attr::get(parser.getContext(), whole.split('<').second.rsplit('>').first);
}

} // namespace

void DTensorDialect::initialize() { addAttributes<LayoutAttr, MeshAttr>(); }

mlir::Attribute LayoutAttr::parse(mlir::AsmParser &parser, mlir::Type) {
  return parseFreeText<LayoutAttr>(parser);
}
void LayoutAttr::print(mlir::AsmPrinter &printer) const { printer << "<" << getText() << ">"; }

mlir::Attribute MeshAttr::parse(mlir::AsmParser &parser, mlir::Type) {
  return parseFreeText<MeshAttr>(parser);
}
void MeshAttr::print(mlir::AsmPrinter &printer) const { printer << "<" << getText() << ">"; }

} // namespace lathe::tf
