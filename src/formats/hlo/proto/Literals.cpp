#include "formats/hlo/proto/Literals.h"

#include "formats/hlo/form/Form.h"
#include "ir/dialect/Dialect.h"
#include "support/Refusal.h"

namespace lathe::hlo {
namespace {

constexpr int kToken = 17;
constexpr std::pair<int, DType> kElementTypes[] = {
    {1, DType::Bool}, {2, DType::I8},   {3, DType::I16},  {4, DType::I32},   {5, DType::I64},
    {6, DType::U8},   {7, DType::U16},  {8, DType::U32},  {9, DType::U64},   {10, DType::F16},
    {11, DType::F32}, {12, DType::F64}, {15, DType::C64}, {16, DType::BF16}, {18, DType::C128}};

const google::protobuf::FieldDescriptor *fieldOf(DType dtype) {
  return proto::Literal::descriptor()->FindFieldByName("of_" + nameOf(dtype).str());
}

/// Calls `use` with the list that holds a wide integer type's elements.
template <typename Use> void withList(proto::Literal &literal, DType dtype, Use use) {
  if (dtype == DType::I32)
    use(*literal.mutable_of_int32());
  else if (dtype == DType::I64)
    use(*literal.mutable_of_int64());
  else if (dtype == DType::U32)
    use(*literal.mutable_of_uint32());
  else
    use(*literal.mutable_of_uint64());
}

} // namespace

DType elementTypeOf(const proto::Shape &shape) {
  for (auto [code, dtype] : kElementTypes)
    if (code == shape.element_type())
      return dtype;
  refuse("the HLO module has the element type {0}, which is not supported", shape.element_type());
}

mlir::Type readShape(const proto::Shape &shape, mlir::MLIRContext *context) {
  if (shape.element_type() == kToken)
    return tokenType(context);
  if (shape.element_type() == kTupleType) {
    SmallVector<mlir::Type> elements;
    for (const proto::Shape &element : shape.elements())
      elements.push_back(readShape(element, context));
    return mlir::TupleType::get(context, elements);
  }
  Ints sizes(shape.dimensions().begin(), shape.dimensions().end());
  for (auto [size, isDynamic] : llvm::zip(sizes, shape.is_dynamic()))
    size = isDynamic ? mlir::ShapedType::kDynamic : size;
  for (int64_t size : sizes)
    LATHE_REQUIRE(size >= 0 || mlir::ShapedType::isDynamic(size),
                  "the HLO module has a tensor of the size {0}", size);
  return mlir::RankedTensorType::get(sizes, toElementType(elementTypeOf(shape), context));
}

proto::Shape writeShape(mlir::Type type) {
  proto::Shape shape;
  if (auto tuple = dyn_cast<mlir::TupleType>(type)) {
    shape.set_element_type(kTupleType);
    for (mlir::Type element : tuple)
      *shape.add_elements() = writeShape(element);
    return shape;
  }
  if (isToken(type)) {
    shape.set_element_type(kToken);
    return shape;
  }
  LATHE_REQUIRE(isDataType(type), "the type {0} cannot be written as HLO", type);
  auto tensor = llvm::cast<mlir::RankedTensorType>(type);
  LATHE_REQUIRE(tensor.hasStaticShape(),
                "HLO needs every size, and a {0} has an unknown one\n"
                "note: fix the inputs' shapes with --input",
                type);
  for (auto [code, dtype] : kElementTypes)
    if (dtype == toDType(tensor.getElementType()))
      shape.set_element_type(code);
  proto::Layout *layout = shape.mutable_layout();
  for (auto [axis, size] : llvm::enumerate(tensor.getShape())) {
    shape.add_dimensions(size);
    shape.add_is_dynamic(false);
    layout->add_minor_to_major(tensor.getRank() - 1 - static_cast<int64_t>(axis));
  }
  return shape;
}

std::optional<Ints> memoryOrder(const proto::Shape &shape, bool mayBeTiled) {
  const auto &minorFirst = shape.layout().minor_to_major();
  Ints order =
      minorFirst.empty() ? range(shape.dimensions_size()) : Ints(llvm::reverse(minorFirst));
  bool fits = std::ssize(order) == shape.dimensions_size() && isPermutation(order);
  return fits && (mayBeTiled || shape.layout().tiles().empty()) ? std::optional(order)
                                                                : std::nullopt;
}

Tensor takeElements(proto::Literal &literal, const Encoded &source) {
  DType dtype = elementTypeOf(literal.shape());
  Ints shape(literal.shape().dimensions().begin(), literal.shape().dimensions().end());
  std::optional<Ints> known = memoryOrder(literal.shape(), /*mayBeTiled=*/true);
  LATHE_REQUIRE(known, "the HLO module has a constant whose layout does not fit its shape");
  const Ints &order = *known;
  Tensor stored;
  auto copy = [&](StringRef bytes) {
    stored = Tensor::fromBytes(dtype, pick(shape, order), bytes);
  };
  StringRef left = source.bytes.substr(literal.left_offset(), literal.left_size());
  if (!left.empty() && source.file)
    stored = Tensor::mapped(dtype, pick(shape, order), source.file, left);
  else if (!left.empty())
    copy(left);
  else if (std::string scratch; bytesField(dtype))
    copy(literal.GetReflection()->GetStringReference(literal, fieldOf(dtype), &scratch));
  else
    withList(literal, dtype, [&](auto &list) {
      copy({list.empty() ? "" : reinterpret_cast<const char *>(list.data()),
            list.size() * sizeof(list[0])});
    });
  proto::Literal().Swap(&literal);
  return stored.transpose(inversePermutation(order));
}

std::optional<int> bytesField(DType dtype) {
  return fieldOf(dtype)->is_repeated() ? std::nullopt : std::optional(fieldOf(dtype)->number());
}

void putElements(const Tensor &tensor, proto::Literal &literal) {
  if (!bytesField(tensor.dtype()))
    return writeIntegers(tensor, literal);
  literal.GetReflection()->SetString(&literal, fieldOf(tensor.dtype()),
                                     tensor.dense().bytes().str());
}

void writeIntegers(const Tensor &tensor, proto::Literal &literal) {
  withList(literal, tensor.dtype(), [&]<typename T>(google::protobuf::RepeatedField<T> &list) {
    Tensor dense = tensor.dense();
    list.Add(dense.values<T>().begin(), dense.values<T>().end());
  });
}

} // namespace lathe::hlo
