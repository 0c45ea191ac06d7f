#include "hlo/lower/Types.h"

#include "hlo/form/Form.h"
#include "ir/Build.h"
#include "mlir/Support/DebugStringHelper.h"
#include "support/Limits.h"
#include "support/Names.h"

namespace lathe::hlo {
namespace {

constexpr size_t kMostTupleElements = 1 << 20;

void collectTensors(mlir::Type type, TensorTypes &tensors, int64_t depth) {
  LATHE_REQUIRE(depth < limits::kNesting && tensors.size() < kMostTupleElements,
                "a tuple is too large");
  if (auto tensor = dyn_cast<mlir::TensorType>(type))
    tensors.push_back(tensor);
  else if (auto tuple = dyn_cast<mlir::TupleType>(type))
    for (mlir::Type element : tuple.getTypes())
      collectTensors(element, tensors, depth + 1);
  else
    LATHE_REQUIRE(isToken(type), "{0} is not a tensor", declaredText(type));
}

/// !quant.uniform<i8<-127:127>:f32:AXIS, {SCALE:ZERO, ...}>, of which the bounds, the axis with
/// its braces, and the zero points may be left out.
struct Quantized {
  static std::optional<Quantized> of(mlir::TensorType type) {
    if (isa<mlir::IntegerType, mlir::FloatType, mlir::ComplexType>(type.getElementType()))
      return {};
    std::string spelled = mlir::debugString(type.getElementType());
    llvm::erase(spelled, ' ');
    StringRef text = spelled;
    if (!text.consume_front("!quant.uniform<"))
      return {};
    Quantized quantized;
    auto [head, steps] = text.drop_back().split(',');
    LATHE_REQUIRE(quantized.parseTypes(head) && quantized.parseSteps(steps.trim("{}")),
                  "the type {0} is not supported", printable(spelled));
    return quantized;
  }

  bool parseTypes(StringRef text) {
    bool isSigned = !text.consume_front("u");
    text.consume_front("i");
    unsigned bits = 0;
    if (text.consumeInteger(10, bits) || bits < 2 || bits > 32)
      return false;
    storage = integerType(std::max<int64_t>(8, llvm::PowerOf2Ceil(bits)), isSigned);
    least = isSigned ? llvm::minIntN(bits) : 0;
    most = isSigned ? llvm::maxIntN(bits) : llvm::maxUIntN(bits);
    if (text.consume_front("<") && (text.consumeInteger(10, least) || !text.consume_front(":") ||
                                    text.consumeInteger(10, most) || !text.consume_front(">")))
      return false;
    return text.consume_front(":f32") &&
           (text.empty() || (text.consume_front(":") && !text.getAsInteger(10, axis)));
  }

  bool parseSteps(StringRef text) {
    for (StringRef step : llvm::split(text, ',')) {
      auto [scale, zero] = step.split(':');
      if (scale.getAsDouble(scales.emplace_back()) ||
          (zero.empty() ? StringRef("0") : zero).getAsInteger(10, zeroPoints.emplace_back()))
        return false;
    }
    return axis >= 0 || scales.size() == 1;
  }

  /// `values` along the quantized axis of `x`.
  Val along(Val x, const Tensor &values, DType dtype) const {
    Ints shape(axis < 0 ? 0 : x.rank(), 1);
    if (axis >= 0)
      shape[normalizeAxis(axis, x.rank())] = values.size();
    return constant(values.cast(dtype).reshape(shape));
  }
  Val scale(Val x) const { return along(x, Tensor::of<double>(scales), DType::F32); }
  Val zero(Val x, DType dtype) const { return along(x, Tensor::of<int64_t>(zeroPoints), dtype); }
  /// The stored integers, as floats. Halves go to even, unlike those of lathe.quantize.
  Val levels(Val x) const { return round(clamp(x / scale(x) + zero(x, DType::F32), least, most)); }

  DType storage = DType::I8;
  int64_t least = 0, most = 0, axis = -1;
  SmallVector<double> scales;
  Ints zeroPoints;
};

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
    collectTensors(type, tensors, 0);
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
  LATHE_REQUIRE(narrowFloat(element) || Quantized::of(type), "the type {0} is not supported",
                declaredText(element));
  return DType::F32;
}

Val roundTo(mlir::TensorType type, Val x) {
  mlir::Type element = type.getElementType();
  if (isNarrowInteger(element)) {
    int64_t spare = 8 - element.getIntOrFloatBitWidth();
    return shiftRight(shiftLeft(x, spare), spare);
  }
  if (const llvm::fltSemantics *format = narrowFloat(element))
    return roundToFloat(*format, x);
  if (std::optional<Quantized> quantized = Quantized::of(type))
    return (quantized->levels(x) - quantized->zero(x, DType::F32)) * quantized->scale(x);
  return x;
}

DType storedType(mlir::TensorType type) {
  if (std::optional<Quantized> quantized = Quantized::of(type))
    return quantized->storage;
  LATHE_REQUIRE(isPlain(type),
                "{0} is supported only inside a model, and not in a bit cast; convert it to a "
                "wider type",
                declaredText(type));
  return heldType(type);
}

Val fromStored(mlir::TensorType type, Val stored) {
  std::optional<Quantized> quantized = Quantized::of(type);
  return quantized
             ? dequantize(stored, quantized->scale(stored), quantized->zero(stored, stored.dtype()))
             : stored;
}

Val toStored(mlir::TensorType type, Val x) {
  std::optional<Quantized> quantized = Quantized::of(type);
  return quantized ? cast(quantized->levels(x), storedType(type)) : cast(x, storedType(type));
}

Val constantOf(mlir::TensorType type, mlir::Attribute value) {
  LATHE_REQUIRE(value, "the attribute 'value' is missing");
  Tensor tensor = toTensor(value);
  auto dense = dyn_cast<mlir::DenseElementsAttr>(value);
  if (!tensor && dense &&
      (isNarrowInteger(dense.getElementType()) || narrowFloat(dense.getElementType())))
    tensor = widened(dense);
  LATHE_REQUIRE(tensor, "the constant's elements are missing, or of a type that is not supported");
  return fromStored(type, constant(tensor));
}

std::string declaredText(mlir::Type type) {
  auto tensor = dyn_cast<mlir::RankedTensorType>(type);
  if (!tensor)
    return printable(mlir::debugString(type));
  std::optional<DType> dtype = toDType(tensor.getElementType());
  return shapeText(tensor.getShape()) + " " +
         (dtype ? nameOf(*dtype).str() : declaredText(tensor.getElementType()));
}

} // namespace lathe::hlo
