#include "formats/hlo/form/Elements.h"

#include "formats/hlo/form/DeclaredTypes.h"
#include "ir/dialect/Dialect.h"
#include "support/Refusal.h"

namespace lathe::hlo {

static Tensor unpackFlags(IntsRef shape, StringRef bytes) {
  int64_t count = elementCount(shape);
  if (bytes.size() == count)
    return Tensor::fromBytes(DType::Bool, shape, bytes);
  // One byte can hold eight flags, so for so few only all zeros or all ones mean a splat.
  if (bytes.size() == 1 && (count > 8 || bytes[0] == 0 || bytes[0] == '\xff'))
    return Tensor::fromBytes(DType::Bool, {}, bytes).broadcast(shape);
  LATHE_REQUIRE(bytes.size() == llvm::divideCeil(count, 8), "{0} bytes cannot hold {1} flags",
                bytes.size(), count);
  Tensor flags = Tensor::empty(DType::Bool, shape);
  for (auto [index, flag] : llvm::enumerate(flags.values<bool>()))
    flag = (bytes[index / 8] >> (index % 8)) & 1;
  return flags;
}

mlir::Attribute elementsAttribute(mlir::Type type, StringRef bytes, const FileRef &file) {
  auto tensor = dyn_cast<mlir::RankedTensorType>(type);
  LATHE_REQUIRE(tensor && tensor.hasStaticShape(), "a constant must have a static shape");
  IntsRef shape = tensor.getShape();
  int64_t count = elementCount(shape);
  std::optional<DType> dtype = toDType(tensor.getElementType());
  if (!dtype) {
    mlir::Type element = tensor.getElementType();
    LATHE_REQUIRE(element.isIntOrIndexOrFloat(), "a constant cannot have the type {0}",
                  declaredText(type));
    int64_t width = element.isIndex() ? 8 : llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
    LATHE_REQUIRE(width > 0 && (bytes.size() == width || bytes.size() == width * count),
                  "{0} bytes cannot hold a {1}", bytes.size(), declaredText(type));
    return mlir::DenseElementsAttr::getFromRawBuffer(tensor, {bytes.data(), bytes.size()});
  }
  Tensor elements;
  if (dtype == DType::Bool)
    elements = unpackFlags(shape, bytes);
  else if (bytes.size() == byteWidth(*dtype))
    elements = Tensor::fromBytes(*dtype, {}, bytes).broadcast(shape);
  else
    elements =
        file ? Tensor::mapped(*dtype, shape, file, bytes) : Tensor::fromBytes(*dtype, shape, bytes);
  if (Tensor one = splatOf(elements))
    return splatAttribute(one, shape, type.getContext());
  return toAttribute(elements, type.getContext());
}

mlir::Attribute splatAttribute(const Tensor &one, IntsRef shape, mlir::MLIRContext *context) {
  mlir::DenseElementsAttr scalar = toDenseAttribute(one, context);
  return scalar.resizeSplat(scalar.getType().clone(shape));
}

Tensor splatOf(const Tensor &tensor) {
  for (auto [size, stride] : llvm::zip(tensor.shape(), tensor.strides()))
    if (size == 0 || (size > 1 && stride != 0))
      return {};
  return tensor.slice(Ints(tensor.rank(), 0), Ints(tensor.rank(), 1)).reshape({});
}

} // namespace lathe::hlo
