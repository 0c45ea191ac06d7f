#include "formats/hlo/lower/Types.h"

#include "formats/hlo/form/DeclaredTypes.h"
#include "formats/hlo/form/Form.h"
#include "ir/build/Bounds.h"
#include "ir/build/Build.h"

namespace lathe::hlo {
namespace {

void collectTensors(mlir::Type type, TensorTypes &tensors) {
  constexpr size_t kMostTensors = 1 << 20;
  LATHE_REQUIRE(tensors.size() < kMostTensors, "an operation has more than {0} tensors",
                kMostTensors);
  if (auto tensor = dyn_cast<mlir::TensorType>(type))
    tensors.push_back(tensor);
  else if (auto tuple = dyn_cast<mlir::TupleType>(type))
    for (mlir::Type element : tuple.getTypes())
      collectTensors(element, tensors);
  else
    LATHE_REQUIRE(isToken(type), "{0} is not a tensor", declaredText(type));
}

bool isNarrowInteger(mlir::Type type) {
  return type.isInteger() && type.getIntOrFloatBitWidth() > 1 && type.getIntOrFloatBitWidth() < 8;
}

const llvm::fltSemantics *narrowFloat(mlir::Type type) {
  auto real = dyn_cast<mlir::FloatType>(type);
  if (!real || real.getWidth() > 8 || !llvm::APFloat::semanticsHasZero(real.getFloatSemantics()))
    return nullptr;
  return &real.getFloatSemantics();
}

Val roundToFloat(const llvm::fltSemantics &format, Val x) {
  using llvm::APFloat;
  double largest = APFloat::getLargest(format).convertToDouble();
  Val binade = bitcast(bitcast(x, DType::I32) & 0x7F800000, DType::F32);
  Val step = clamp(binade, std::ldexp(1, APFloat::semanticsMinExponent(format)), largest * 2) *
             std::ldexp(1, 1 - static_cast<int>(APFloat::semanticsPrecision(format)));
  Val rounded = select(isNan(x), x, round(x / step) * step);
  double beyond = APFloat::semanticsHasInf(format)   ? kInfinity
                  : APFloat::semanticsHasNaN(format) ? std::nan("")
                                                     : largest;
  return select(greater(abs(rounded), largest), sign(x) * beyond, rounded);
}

/// The elements of a constant whose type is narrower than any DType.
Tensor widened(mlir::DenseElementsAttr dense) {
  mlir::Type element = dense.getElementType();
  requireWithinLimits(dense.getType().getShape());
  Ints shape(dense.isSplat() ? IntsRef() : dense.getType().getShape());
  Tensor tensor = Tensor::empty(heldType(llvm::cast<mlir::TensorType>(dense.getType())), shape);
  if (narrowFloat(element))
    for (auto [to, from] : llvm::zip(tensor.values<float>(), dense.getValues<llvm::APFloat>()))
      to = from.convertToFloat();
  else
    for (auto [to, from] :
         llvm::zip(MutableArrayRef(tensor.data(), tensor.size()), dense.getValues<llvm::APInt>()))
      to = element.isUnsignedInteger() ? from.getZExtValue() : from.getSExtValue();
  return tensor.broadcast(dense.getType().getShape());
}

} // namespace

TensorTypes tensorsIn(mlir::TypeRange types) {
  TensorTypes tensors;
  for (mlir::Type type : types)
    collectTensors(type, tensors);
  return tensors;
}

bool isPlain(mlir::TensorType type) { return toDType(type.getElementType()).has_value(); }

DType heldType(mlir::TensorType type) {
  mlir::Type element = type.getElementType();
  if (std::optional<DType> dtype = toDType(element))
    return *dtype;
  if (element.isIndex())
    return DType::I64;
  if (isNarrowInteger(element))
    return element.isUnsignedInteger() ? DType::U8 : DType::I8;
  LATHE_REQUIRE(narrowFloat(element), "the type {0} is not supported", declaredText(element));
  return DType::F32;
}

int64_t spareBits(mlir::TensorType type) {
  return isNarrowInteger(type.getElementType()) ? 8 - type.getElementTypeBitWidth() : 0;
}

Val roundTo(mlir::TensorType type, Val x) {
  if (int64_t spare = spareBits(type))
    return shiftRight(shiftLeft(x, spare), spare);
  const llvm::fltSemantics *format = narrowFloat(type.getElementType());
  return format ? roundToFloat(*format, x) : x;
}

DType storedType(mlir::TensorType type) {
  DType dtype = heldType(type);
  LATHE_REQUIRE(isPlain(type),
                "{0} is supported only inside a model, and not in a bit cast; convert it to a "
                "wider type",
                declaredText(type));
  return dtype;
}

Tensor heldElements(mlir::Attribute value) {
  LATHE_REQUIRE(value, "the attribute 'value' is missing");
  Tensor tensor = toTensor(value);
  auto dense = dyn_cast<mlir::DenseElementsAttr>(value);
  if (!tensor && dense && isa<mlir::TensorType>(dense.getType()) &&
      (isNarrowInteger(dense.getElementType()) || narrowFloat(dense.getElementType())))
    tensor = widened(dense);
  LATHE_REQUIRE(tensor, "the constant's elements are missing, or of a type that is not supported");
  return tensor;
}

} // namespace lathe::hlo
