#include "formats/tf/read/Values.h"

#include "support/Limits.h"
#include "support/Refusal.h"

namespace lathe::tf {
namespace {

constexpr int kReferenceOffset = 100;
/// A constant whose last listed element fills the rest may be this large, or this many times the
/// size of its list.
constexpr int64_t kFilledBytes = 64 << 20, kFilledExpansion = 64;
/// In the order of proto::DataType.
constexpr StringRef kTypeNames[] = {
    "",          "float32", "float64",    "int32",   "uint8",    "int16",   "int8",     "string",
    "complex64", "int64",   "bool",       "qint8",   "quint8",   "qint32",  "bfloat16", "qint16",
    "quint16",   "uint16",  "complex128", "float16", "resource", "variant", "uint32",   "uint64"};

Ints staticShape(const proto::Tensor &tensor) {
  std::optional<Ints> shape = decodeShape(tensor.tensor_shape());
  LATHE_REQUIRE(shape && !llvm::is_contained(*shape, kUnknown), "a constant has no fixed shape");
  return *shape;
}

template <typename T> Tensor listOf(const google::protobuf::RepeatedField<T> &values) {
  return Tensor::of(ArrayRef<T>(values.data(), values.size()));
}

/// The elements that a message lists one by one, as a vector.
Tensor listedElements(const proto::Tensor &tensor, DType dtype) {
  auto asBits = [&](const Tensor &parts) {
    LATHE_REQUIRE(parts.byteSize() % byteWidth(dtype) == 0, "a complex constant lacks a part");
    return parts.reinterpret(dtype, parts.byteSize() / byteWidth(dtype));
  };
  switch (dtype) {
  case DType::F32:
    return listOf(tensor.float_val());
  case DType::F64:
    return listOf(tensor.double_val());
  case DType::I64:
    return listOf(tensor.int64_val());
  case DType::U32:
    return listOf(tensor.uint32_val());
  case DType::U64:
    return listOf(tensor.uint64_val());
  case DType::Bool:
    return listOf(tensor.bool_val());
  case DType::F16:
  case DType::BF16:
    return asBits(listOf(tensor.half_val()).cast(DType::U16));
  case DType::C64:
    return asBits(listOf(tensor.scomplex_val()));
  case DType::C128:
    return asBits(listOf(tensor.dcomplex_val()));
  default:
    return listOf(tensor.int_val()).cast(dtype);
  }
}

} // namespace

StringRef typeName(int dataType) {
  int plain = dataType > kReferenceOffset ? dataType - kReferenceOffset : dataType;
  LATHE_REQUIRE(plain != proto::DT_INVALID, "an element type is missing");
  LATHE_REQUIRE(plain > 0 && plain < std::size(kTypeNames),
                "the element type {0} (number {1}) is not supported",
                proto::DataType_Name(dataType), dataType);
  return kTypeNames[plain];
}

std::optional<DType> storageType(int dataType) { return dtypeNamed(typeName(dataType).ltrim('q')); }

std::optional<Ints> decodeShape(const proto::Shape &shape) {
  if (shape.unknown_rank())
    return std::nullopt;
  LATHE_REQUIRE(shape.dim_size() <= limits::kRank, "a rank of {0} is too high", shape.dim_size());
  Ints sizes;
  for (const proto::Shape::Dim &dim : shape.dim())
    sizes.push_back(dim.size() < 0 ? kUnknown : dim.size());
  return sizes;
}

mlir::TensorType tensorType(const std::optional<Ints> &sizes, mlir::Type element) {
  if (sizes)
    return mlir::RankedTensorType::get(*sizes, element);
  return mlir::UnrankedTensorType::get(element);
}

Tensor decodeTensor(const proto::Tensor &tensor, const FileRef &file) {
  std::optional<DType> dtype = storageType(tensor.dtype());
  LATHE_REQUIRE(dtype, "a constant holds {0}, not numbers", typeName(tensor.dtype()));
  Ints shape = staticShape(tensor);
  int64_t count = elementCount(shape);
  StringRef content = tensor.tensor_content();
  bool isMapped = tensor.left_size() != 0;
  if (isMapped)
    content = file->bytes().substr(tensor.left_offset(), tensor.left_size());
  if (!content.empty()) {
    LATHE_REQUIRE(content.size() == count * byteWidth(*dtype), "a {0} {1} constant has {2} bytes",
                  shapeText(shape), nameOf(*dtype), content.size());
    if (!isMapped)
      return Tensor::fromBytes(*dtype, shape, content);
    if (*dtype != DType::Bool)
      return Tensor::mapped(*dtype, shape, file, content);
    return Tensor::deferredByElement(
        DType::Bool, shape, Tensor::mapped(DType::U8, shape, file, content),
        [](ArrayRef<Tensor> bytes) { return bytes[0].cast(DType::Bool); });
  }

  // The last listed element, or else zero, fills the rest.
  Tensor listed = listedElements(tensor, *dtype);
  if (listed.size() >= count)
    return listed.slice(0, 0, count).reshape(shape);
  if (listed.size() <= 1)
    return (listed.size() ? listed.reshape({}) : Tensor::zeros(*dtype, {})).broadcast(shape);
  LATHE_REQUIRE(count <=
                    std::max(kFilledBytes / byteWidth(*dtype), kFilledExpansion * listed.size()),
                "a {0} {1} constant that lists only {2} elements is over the limit of {3} MiB",
                shapeText(shape), nameOf(*dtype), listed.size(), kFilledBytes >> 20);
  return Tensor::deferred(*dtype, shape, listed, [shape, count](ArrayRef<Tensor> sources) {
    const Tensor &head = sources[0];
    Tensor whole = Tensor::empty(head.dtype(), count);
    whole.assign(head.slice(0, head.size() - 1, 1));
    whole.slice(0, 0, head.size()).assign(head);
    return whole.reshape(shape);
  });
}

const proto::Attribute *findAttribute(const proto::Node &node, StringRef name) {
  for (const proto::Attribute::Entry &entry : llvm::reverse(node.attr()))
    if (entry.key() == name)
      return &entry.value();
  return nullptr;
}

const proto::Attribute &attributeOf(const proto::Node &node, StringRef name) {
  const proto::Attribute *found = findAttribute(node, name);
  return found ? *found : proto::Attribute::default_instance();
}

mlir::Attribute AttributeDecoder::decode(const proto::Tensor &tensor) const {
  if (storageType(tensor.dtype()))
    return toAttribute(decodeTensor(tensor, file), context);
  Ints shape = staticShape(tensor);
  mlir::TensorType type = tensorType(shape, element(tensor.dtype()));
  SmallVector<StringRef> strings(tensor.string_val().begin(), tensor.string_val().end());
  if (!strings.empty() && strings.size() == elementCount(shape))
    return mlir::DenseStringElementsAttr::get(type, strings);
  // Nothing computes on strings or handles, so an unusual encoding of them keeps only its type.
  return TensorProtoAttr::get(context, type, "");
}

mlir::Attribute AttributeDecoder::decode(const proto::Shape &shape) const {
  std::optional<Ints> sizes = decodeShape(shape);
  return ShapeAttr::get(context, sizes.value_or(Ints()), !sizes);
}

mlir::Attribute AttributeDecoder::decode(const proto::Attribute::Function &function) const {
  auto name = mlir::FlatSymbolRefAttr::get(context, function.name());
  mlir::NamedAttrList attributes = decode(function.attr());
  if (attributes.empty())
    return name;
  return FuncAttr::get(context, name, attributes.getDictionary(context));
}

mlir::Attribute AttributeDecoder::decode(const proto::Attribute::List &list) const {
  mlir::Builder builder(context);
  SmallVector<mlir::Attribute> items;
  for (const std::string &text : list.s())
    items.push_back(builder.getStringAttr(text));
  for (int64_t value : list.i())
    items.push_back(builder.getI64IntegerAttr(value));
  for (float value : list.f())
    items.push_back(builder.getF32FloatAttr(value));
  for (bool value : list.b())
    items.push_back(builder.getBoolAttr(value));
  for (int type : list.type())
    items.push_back(mlir::TypeAttr::get(element(type)));
  auto addAll = [&](const auto &messages) {
    for (const auto &message : messages)
      items.push_back(decode(message));
  };
  addAll(list.shape());
  addAll(list.tensor());
  addAll(list.func());
  return builder.getArrayAttr(items);
}

mlir::Attribute AttributeDecoder::decode(const proto::Attribute &attribute) const {
  mlir::Builder builder(context);
  if (attribute.left_size() != 0)
    return builder.getDenseI64ArrayAttr({static_cast<int64_t>(attribute.left_offset()),
                                         static_cast<int64_t>(attribute.left_size())});
  switch (attribute.value_case()) {
  case proto::Attribute::kS:
    return builder.getStringAttr(attribute.s());
  case proto::Attribute::kI:
    return builder.getI64IntegerAttr(attribute.i());
  case proto::Attribute::kF:
    return builder.getF32FloatAttr(attribute.f());
  case proto::Attribute::kB:
    return builder.getBoolAttr(attribute.b());
  case proto::Attribute::kType:
    return mlir::TypeAttr::get(element(attribute.type()));
  case proto::Attribute::kShape:
    return decode(attribute.shape());
  case proto::Attribute::kTensor:
    return decode(attribute.tensor());
  case proto::Attribute::kPlaceholder:
    return PlaceholderAttr::get(context, attribute.placeholder());
  case proto::Attribute::kFunc:
    return decode(attribute.func());
  default:
    // Old writers left an empty list with no value at all.
    return decode(attribute.list());
  }
}

mlir::NamedAttrList AttributeDecoder::decode(
    const google::protobuf::RepeatedPtrField<proto::Attribute::Entry> &entries) const {
  // Recorded shapes go stale when an input is resized, and are inferred anew.
  static constexpr StringRef kDropped[] = {"", "_output_shapes", "_class", "_handle_dtypes",
                                           "_handle_shapes"};
  llvm::SmallMapVector<StringRef, const proto::Attribute *, 16> latest;
  for (const proto::Attribute::Entry &entry : entries)
    if (StringRef key = entry.key(); !llvm::is_contained(kDropped, key))
      latest[entry.key()] = &entry.value();
  mlir::NamedAttrList attributes;
  for (auto [name, value] : latest)
    attributes.append(name, decode(*value));
  return attributes;
}

} // namespace lathe::tf
