// How the types and attributes of the tf_type dialect are spelled and compared.
#include "formats/tf/dialect/Dialect.h"
#include "mlir/IR/TypeUtilities.h"

#include "tf/TypeDialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "tf/Types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "tf/Attributes.cpp.inc"

namespace lathe::tf {
namespace {

/// The element types that have references. `stem` comes before "ref", if it is not `name`.
struct Referent {
  StringRef name, stem = name;
};
constexpr Referent kReferents[] = {{"float16", "half"}, {"float32", "f32"}, {"float64", "f64"},
                                   {"bfloat16"},        {"bool"},           {"int8"},
                                   {"int16"},           {"int32"},          {"int64"},
                                   {"uint8"},           {"uint16"},         {"uint32"},
                                   {"uint64"},          {"complex64"},      {"complex128"},
                                   {"qint8"},           {"qint16"},         {"qint32"},
                                   {"quint8"},          {"quint16"},        {"string"},
                                   {"resource"},        {"variant"}};

} // namespace

void TypeDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "tf/Types.cpp.inc"
      >();
  addAttributes<ShapeAttr, FuncAttr, PlaceholderAttr, TensorProtoAttr>();
}

mlir::Type TypeDialect::parseType(mlir::DialectAsmParser &parser) const {
  llvm::SMLoc place = parser.getCurrentLocation();
  StringRef word;
  mlir::Type type;
  if (generatedTypeParser(parser, &word, type).has_value())
    return type;
  for (const Referent &referent : kReferents)
    if (word == (referent.stem + "ref").str())
      return RefType::get(getContext(), elementTypeNamed(referent.name, getContext()));
  parser.emitError(place) << "unknown TensorFlow type '" << word << "'";
  return {};
}

void TypeDialect::printType(mlir::Type type, mlir::DialectAsmPrinter &printer) const {
  if (succeeded(generatedTypePrinter(type, printer)))
    return;
  for (const Referent &referent : kReferents)
    if (isSameElement(type, elementTypeNamed(referent.name, getContext())))
      printer << referent.stem << "ref";
}

mlir::Attribute ShapeAttr::parse(mlir::AsmParser &parser, mlir::Type) {
  if (parser.parseLess())
    return {};
  Ints sizes;
  bool unranked = succeeded(parser.parseOptionalStar());
  if (failed(parser.parseOptionalGreater()) &&
      (unranked || parser.parseDimensionList(sizes, true, false) || parser.parseGreater())) {
    parser.emitError(parser.getCurrentLocation(), "expected a shape such as <2x?>, <> or <*>");
    return {};
  }
  return get(parser.getContext(), sizes, unranked);
}

void ShapeAttr::print(mlir::AsmPrinter &printer) const {
  printer << (getUnranked() ? "<*" : "<");
  printer.printDimensionList(getShape());
  printer << ">";
}

mlir::Type elementTypeNamed(StringRef name, mlir::MLIRContext *context) {
  if (std::optional<DType> dtype = dtypeNamed(name))
    return toElementType(*dtype, context);
  using Make = mlir::Type (*)(mlir::MLIRContext *);
  static constexpr std::pair<StringRef, Make> kOthers[] = {
      {"string", [](auto *c) -> mlir::Type { return StringType::get(c); }},
      {"resource", [](auto *c) -> mlir::Type { return ResourceType::get(c, {}); }},
      {"variant", [](auto *c) -> mlir::Type { return VariantType::get(c, {}); }},
      {"qint8", [](auto *c) -> mlir::Type { return Qint8Type::get(c); }},
      {"qint16", [](auto *c) -> mlir::Type { return Qint16Type::get(c); }},
      {"qint32", [](auto *c) -> mlir::Type { return Qint32Type::get(c); }},
      {"quint8", [](auto *c) -> mlir::Type { return Quint8Type::get(c); }},
      {"quint16", [](auto *c) -> mlir::Type { return Quint16Type::get(c); }}};
  for (auto [known, make] : kOthers)
    if (name == known)
      return make(context);
  return {};
}

mlir::Type plainElementType(mlir::Type type) {
  mlir::Type element = mlir::getElementTypeOrSelf(type);
  auto reference = dyn_cast<RefType>(element);
  return reference ? reference.getElement() : element;
}

bool isSameElement(mlir::Type a, mlir::Type b) {
  a = plainElementType(a);
  b = plainElementType(b);
  return isa<ResourceType, VariantType>(a) ? a.getTypeID() == b.getTypeID() : a == b;
}

bool areCompatible(mlir::Type a, mlir::Type b) {
  return isSameElement(a, b) && succeeded(mlir::verifyCompatibleShape(a, b));
}

mlir::FlatSymbolRefAttr calleeOf(mlir::Attribute attribute) {
  auto function = llvm::dyn_cast_if_present<FuncAttr>(attribute);
  return function ? function.getName()
                  : llvm::dyn_cast_if_present<mlir::FlatSymbolRefAttr>(attribute);
}

} // namespace lathe::tf
