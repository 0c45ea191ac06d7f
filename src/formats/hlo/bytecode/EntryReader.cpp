#include "formats/hlo/bytecode/EntryReader.h"

#include "formats/hlo/bytecode/Codes.h"
#include "formats/hlo/form/DeclaredTypes.h"
#include "formats/hlo/form/Diagnostics.h"
#include "formats/hlo/form/Elements.h"
#include "formats/hlo/form/OpTable.h"
#include "formats/hlo/form/Snippets.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"

namespace lathe::hlo {
namespace {

llvm::APInt readBits(Cursor &cursor, unsigned width) {
  LATHE_REQUIRE(width >= 1 && width <= 64, "a number has {0} bits", width);
  return llvm::APInt(64, width <= 8 ? cursor.byte() : cursor.signedVarint()).zextOrTrunc(width);
}

} // namespace

EntryReader::EntryReader(const Container &container, FileRef file, mlir::MLIRContext *context)
    : container(container), file(std::move(file)), builder(context),
      decodedAttributes(container.attributes.size()), decodedTypes(container.types.size()) {}

template <typename T>
T EntryReader::memoized(Decoded<T> &decoded, StringRef bytes, function_ref<T()> decode) {
  constexpr const char *kTooComplex = "an attribute or a type is too complex";
  if (!decoded.value) {
    LATHE_REQUIRE(!std::exchange(decoded.isBegun, true), "an attribute or a type contains itself");
    LATHE_REQUIRE(open.size() < Extent::kDeepest, kTooComplex);
    open.push_back({.size = std::ssize(bytes)});
    decoded.value = decode();
    decoded.extent = open.back();
    open.pop_back();
  }
  if (!open.empty()) {
    open.back().include(decoded.extent);
    LATHE_REQUIRE(open.back().fitsFileOf(container.fileSize), kTooComplex);
  }
  return decoded.value;
}

StringRef EntryReader::string(Cursor &cursor) {
  StringRef text = container.string(cursor.varint());
  if (!open.empty())
    open.back().size += std::ssize(text);
  return text;
}

mlir::Attribute EntryReader::optionalAttribute(Cursor &cursor) {
  auto [index, isPresent] = cursor.flagged();
  return isPresent ? attributeAt(index) : nullptr;
}

mlir::Attribute EntryReader::attributeAt(uint64_t index) {
  const Container::Entry &entry = entryAt(container.attributes, index, "attribute");
  return memoized<mlir::Attribute>(decodedAttributes[index], entry.bytes, [&]() -> mlir::Attribute {
    Cursor cursor(entry.bytes);
    mlir::MLIRContext *context = builder.getContext();
    if (entry.isText)
      return attributeFromText(cursor.terminatedString(), context);
    if (entry.dialect == "sdy")
      return shardyAttribute(cursor);
    return entry.dialect == "vhlo" ? vhloAttribute(cursor) : builtinAttribute(cursor);
  });
}

mlir::Attribute EntryReader::builtinAttribute(Cursor &cursor) {
  switch (uint64_t code = cursor.varint()) {
  case builtin::kArray:
    return array(cursor);
  case builtin::kDictionary:
    return dictionary(cursor);
  case builtin::kString:
    return builder.getStringAttr(string(cursor));
  case builtin::kSymbol:
    return mlir::FlatSymbolRefAttr::get(attribute<mlir::StringAttr>(cursor));
  case builtin::kType:
    return mlir::TypeAttr::get(type(cursor));
  case builtin::kUnit:
    return builder.getUnitAttr();
  case builtin::kInteger:
  case builtin::kFloat:
    return number(cursor);
  case builtin::kElements:
    return elements(cursor);
  default:
    return builtinLocation(code, cursor);
  }
}

mlir::Attribute EntryReader::builtinLocation(uint64_t code, Cursor &cursor) {
  switch (code) {
  case builtin::kUnknownPlace:
    return mlir::UnknownLoc::get(builder.getContext());
  case builtin::kName: {
    auto name = attribute<mlir::StringAttr>(cursor);
    return mlir::NameLoc::get(name, location(cursor));
  }
  case builtin::kCallSite: {
    mlir::Location callee = location(cursor);
    return mlir::CallSiteLoc::get(callee, location(cursor));
  }
  case builtin::kFused:
  case builtin::kFusedWithMetadata:
    return mlir::LocationAttr(builder.getFusedLoc(cursor.list([&] { return location(cursor); })));
  case builtin::kFilePlace:
  case builtin::kFileRange: {
    auto path = attribute<mlir::StringAttr>(cursor);
    uint64_t count = code == builtin::kFileRange ? cursor.count() : 2;
    unsigned line = count > 0 ? cursor.varint() : 0, column = count > 1 ? cursor.varint() : 0;
    return mlir::FileLineColLoc::get(path, line, column);
  }
  default:
    refuse("it has a builtin attribute of the unknown kind {0}", code);
  }
}

mlir::Attribute EntryReader::vhloAttribute(Cursor &cursor) {
  auto real = [&] { return builder.getF64FloatAttr(std::bit_cast<double>(cursor.signedVarint())); };
  auto integer = [&] { return builder.getI64IntegerAttr(cursor.signedVarint()); };
  auto list = [&] { return builder.getDenseI64ArrayAttr(cursor.signedVarints()); };
  auto opaque = [&](const std::string &text) {
    return mlir::OpaqueAttr::get(builder.getStringAttr("stablehlo"), text, builder.getNoneType());
  };
  switch (uint64_t code = cursor.varint()) {
  case vhlo::kArray:
    return array(cursor);
  case vhlo::kDictionary:
    return dictionary(cursor);
  case vhlo::kString:
    return builder.getStringAttr(string(cursor));
  case vhlo::kBoolean:
    return builder.getBoolAttr(cursor.varint() != 0);
  case vhlo::kApiVersion:
    return builder.getI32IntegerAttr(static_cast<int32_t>(cursor.varint()));
  case vhlo::kInteger:
  case vhlo::kFloat:
    return number(cursor);
  case vhlo::kElements:
    return elements(cursor);
  case vhlo::kType:
    return mlir::TypeAttr::get(type(cursor));
  case vhlo::kAlias:
    return record("output_operand_alias", {list(), integer(), list()});
  case vhlo::kResultAccuracy:
    return record("result_accuracy", {real(), real(), integer(), attribute(cursor)});
  case vhlo::kMeshReplicaGroups:
    return opaque("replica_group_mesh_axes");
  case vhlo::kBounds: {
    auto spell = [](int64_t bound) { return bound < 0 ? "?" : std::to_string(bound); };
    return opaque("bounds<" + llvm::join(llvm::map_to_vector(cursor.signedVarints(), spell), ", ") +
                  ">");
  }
  default:
    for (const EnumRow &row : enums())
      if (row.code == code)
        return builder.getStringAttr(row.nameOf(cursor.varint()));
    refuse("it has an attribute of the unknown kind {0}", code);
  }
}

mlir::Attribute EntryReader::shardyAttribute(Cursor &cursor) {
  constexpr int64_t kMostExpansion = 64;
  std::string text = readShardyAttribute(cursor, *this);
  shardyBytes += std::ssize(text);
  LATHE_REQUIRE(shardyBytes <= kMostExpansion * container.fileSize + Extent::kMostGrowth,
                "its shardings are too large");
  return mlir::OpaqueAttr::get(builder.getStringAttr("sdy"), text, builder.getNoneType());
}

mlir::Attribute EntryReader::array(Cursor &cursor) {
  return builder.getArrayAttr(cursor.list([&] { return attribute(cursor); }));
}

mlir::Attribute EntryReader::dictionary(Cursor &cursor) {
  mlir::NamedAttrList entries;
  for (uint64_t left = cursor.count(); left > 0; --left) {
    auto name = attribute<mlir::StringAttr>(cursor);
    LATHE_REQUIRE(!name.empty(), "an attribute has no name");
    entries.append(name, attribute(cursor));
  }
  LATHE_REQUIRE(!entries.findDuplicate(), "an attribute is given twice");
  return entries.getDictionary(builder.getContext());
}

mlir::Attribute EntryReader::number(Cursor &cursor) {
  mlir::Type kind = type(cursor);
  if (auto real = dyn_cast<mlir::FloatType>(kind)) {
    const llvm::fltSemantics &semantics = real.getFloatSemantics();
    llvm::APInt bits = readBits(cursor, llvm::APFloat::getSizeInBits(semantics));
    return mlir::FloatAttr::get(kind, llvm::APFloat(semantics, bits));
  }
  LATHE_REQUIRE(kind.isIntOrIndex(), "a number has the type {0}", declaredText(kind));
  return mlir::IntegerAttr::get(
      kind, readBits(cursor, kind.isIndex() ? 64 : kind.getIntOrFloatBitWidth()));
}

mlir::Attribute EntryReader::elements(Cursor &cursor) {
  mlir::Type tensor = type(cursor);
  return elementsAttribute(tensor, cursor.blob(), file);
}

mlir::Attribute EntryReader::record(StringRef type, ArrayRef<mlir::Attribute> values) {
  mlir::NamedAttrList fields;
  for (auto [field, value] : llvm::zip(structFields(type), values))
    fields.set(field.name, value);
  return fields.getDictionary(builder.getContext());
}

mlir::Type EntryReader::typeAt(uint64_t index) {
  const Container::Entry &entry = entryAt(container.types, index, "type");
  return memoized<mlir::Type>(decodedTypes[index], entry.bytes, [&] {
    Cursor cursor(entry.bytes);
    if (entry.isText)
      return typeFromText(cursor.terminatedString(), builder.getContext());
    return entry.dialect == "vhlo" ? vhloType(cursor) : builtinType(cursor);
  });
}

SmallVector<mlir::Type> EntryReader::types(Cursor &cursor) {
  return cursor.list([&] { return type(cursor); });
}

mlir::Type EntryReader::builtinType(Cursor &cursor) {
  switch (uint64_t code = cursor.varint()) {
  case builtin::kIntegerType: {
    uint64_t both = cursor.varint(), width = both >> 2, sign = both & 3;
    LATHE_REQUIRE(width >= 1 && width <= 64, "an integer type has {0} bits", width);
    return sign == mlir::IntegerType::Unsigned ? builder.getIntegerType(width, /*isSigned=*/false)
                                               : builder.getIntegerType(width);
  }
  case builtin::kComplex:
    return complexType(cursor);
  case builtin::kTensor:
    return tensorType(cursor);
  case builtin::kTuple:
    return builder.getTupleType(types(cursor));
  default:
    return plainType(builtin::kPlainTypes, code);
  }
}

mlir::Type EntryReader::vhloType(Cursor &cursor) {
  switch (uint64_t code = cursor.varint()) {
  case vhlo::kComplex:
    return complexType(cursor);
  case vhlo::kTensor:
    return tensorType(cursor);
  case vhlo::kTensorWithEncoding:
    return tensorType(cursor, attribute(cursor));
  case vhlo::kUnrankedTensor:
    return mlir::UnrankedTensorType::get(elementType(cursor));
  case vhlo::kTuple:
    return builder.getTupleType(types(cursor));
  case vhlo::kQuantized:
  case vhlo::kQuantizedPerAxis:
    return quantizedType(cursor, code == vhlo::kQuantizedPerAxis);
  case vhlo::kFunction: {
    SmallVector<mlir::Type> inputs = types(cursor);
    return builder.getFunctionType(inputs, types(cursor));
  }
  default:
    return plainType(vhlo::kPlainTypes, code);
  }
}

mlir::Type EntryReader::plainType(ArrayRef<std::pair<uint8_t, StringRef>> table, uint64_t code) {
  for (auto [known, text] : table)
    if (known == code)
      return typeFromText(text, builder.getContext());
  refuse("it has a type of the unknown kind {0}", code);
}

mlir::Type EntryReader::elementType(Cursor &cursor) {
  mlir::Type element = type(cursor);
  LATHE_REQUIRE(mlir::TensorType::isValidElementType(element), "a tensor cannot hold a {0}",
                declaredText(element));
  return element;
}

mlir::Type EntryReader::quantizedType(Cursor &cursor, bool isPerAxis) {
  auto flags = static_cast<unsigned>(cursor.varint());
  mlir::Type storage = type(cursor), expressed = type(cursor), made;
  auto real = [&] { return std::bit_cast<double>(cursor.signedVarint()); };
  mlir::Location place = builder.getUnknownLoc();
  auto error = [&] { return mlir::emitError(place); };
  refuseOnFailure(builder.getContext(), [&] {
    if (isPerAxis) {
      auto axis = static_cast<int32_t>(cursor.varint());
      int64_t min = cursor.signedVarint(), max = cursor.signedVarint();
      SmallVector<double> scales(cursor.list(real));
      made = mlir::quant::UniformQuantizedPerAxisType::getChecked(
          function_ref<mlir::InFlightDiagnostic()>(error), flags, storage, expressed,
          ArrayRef(scales), ArrayRef<int64_t>(cursor.signedVarints()), axis, min, max);
    } else {
      double scale = real();
      int64_t zero = cursor.signedVarint(), min = cursor.signedVarint(),
              max = cursor.signedVarint();
      made = mlir::quant::UniformQuantizedType::getChecked(
          function_ref<mlir::InFlightDiagnostic()>(error), flags, storage, expressed, scale, zero,
          min, max);
    }
    return mlir::success(made != nullptr);
  });
  return made;
}

mlir::Type EntryReader::complexType(Cursor &cursor) {
  mlir::Type part = type(cursor);
  LATHE_REQUIRE(isa<mlir::FloatType>(part), "a complex number cannot hold a {0}",
                declaredText(part));
  return mlir::ComplexType::get(part);
}

mlir::Type EntryReader::tensorType(Cursor &cursor, mlir::Attribute encoding) {
  SmallVector<int64_t> shape = cursor.signedVarints();
  for (int64_t size : shape)
    LATHE_REQUIRE(size >= 0 || mlir::ShapedType::isDynamic(size), "a tensor has the size {0}",
                  size);
  return mlir::RankedTensorType::get(shape, elementType(cursor), encoding);
}

} // namespace lathe::hlo
