#include "ir/dialect/Dialect.h"

#include "ir/analysis/Spec.h"
#include "ir/build/Bounds.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "support/Limits.h"
#include "llvm/ADT/TypeSwitch.h"

#include "ir/Dialect.cpp.inc"
#include "ir/Enums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "ir/Attributes.cpp.inc"

namespace lathe {

void LatheDialect::registerAttributes() { addAttributes<WeightsAttr, SymbolsAttr>(); }

void SymbolsAttr::print(mlir::AsmPrinter &printer) const {
  llvm::raw_ostream &out = printer.getStream();
  auto printOne = [&](mlir::AffineExpr e) { e ? e.print(out) : void(out << '?'); };
  out << "<\"";
  llvm::interleaveComma(getSizes(), out, printOne);
  if (!getValues().empty())
    llvm::interleaveComma(getValues(), out << " = ", printOne);
  out << "\">";
}

mlir::Attribute SymbolsAttr::parse(mlir::AsmParser &parser, mlir::Type) {
  std::string facts;
  if (parser.parseLess() || parser.parseString(&facts) || parser.parseGreater())
    return {};
  return get(parser.getContext(), {}, {});
}

mlir::Type toElementType(DType dtype, mlir::MLIRContext *context) {
  mlir::Builder builder(context);
  if (isComplex(dtype))
    return mlir::ComplexType::get(toElementType(partOf(dtype), context));
  if (isUnsigned(dtype))
    return builder.getIntegerType(bitWidth(dtype), /*isSigned=*/false);
  if (!isFloat(dtype))
    return builder.getIntegerType(dtype == DType::Bool ? 1 : bitWidth(dtype));
  return dtype == DType::F32   ? builder.getF32Type()
         : dtype == DType::F64 ? builder.getF64Type()
         : dtype == DType::F16 ? builder.getF16Type()
                               : builder.getBF16Type();
}

std::optional<DType> toDType(mlir::Type type) {
  if (isa<mlir::Float32Type>(type))
    return DType::F32;
  if (auto integer = dyn_cast<mlir::IntegerType>(type)) {
    unsigned bits = integer.getWidth();
    if (bits == 1)
      return DType::Bool;
    if (bits >= 8 && bits <= 64 && std::has_single_bit(bits))
      return integerType(bits, !integer.isUnsigned());
  }
  if (type.isF64() || type.isF16() || type.isBF16())
    return type.isF64() ? DType::F64 : type.isF16() ? DType::F16 : DType::BF16;
  auto complex = dyn_cast<mlir::ComplexType>(type);
  if (complex && (complex.getElementType().isF32() || complex.getElementType().isF64()))
    return complexOf(*toDType(complex.getElementType()));
  return std::nullopt;
}

bool isDataType(mlir::Type type) {
  auto tensor = dyn_cast<mlir::RankedTensorType>(type);
  return tensor && isWithinLimits(tensor.getShape()) && toDType(tensor.getElementType());
}

bool isPerAxisType(mlir::Type type) {
  auto tensor = dyn_cast<mlir::RankedTensorType>(type);
  return tensor && tensor.getRank() == 1 && tensor.hasStaticShape() &&
         tensor.getDimSize(0) <= limits::kRank && tensor.getElementType().isSignlessInteger(32);
}

mlir::DenseElementsAttr toDenseAttribute(const Tensor &tensor, mlir::MLIRContext *context) {
  auto type = mlir::RankedTensorType::get(tensor.shape(), toElementType(tensor.dtype(), context));
  Tensor dense = tensor.dense();
  if (tensor.dtype() == DType::Bool)
    return mlir::DenseElementsAttr::get(type, ArrayRef<bool>(dense.values<bool>()));
  StringRef bytes = dense.bytes();
  return mlir::DenseElementsAttr::getFromRawBuffer(type, {bytes.data(), bytes.size()});
}

mlir::Attribute toAttribute(const Tensor &tensor, mlir::MLIRContext *context) {
  if (tensor.size() <= kTrackedElements)
    return toDenseAttribute(tensor, context);
  std::deque<Tensor> &weights = context->getOrLoadDialect<LatheDialect>()->weights;
  weights.push_back(tensor);
  return WeightsAttr::get(context, weights.size() - 1);
}

static Tensor fromDense(mlir::DenseElementsAttr dense, DType dtype) {
  IntsRef shape = dense.getType().getShape();
  if (elementCount(shape) == 0)
    return Tensor::empty(dtype, shape);
  IntsRef stored = dense.isSplat() ? IntsRef() : shape;
  if (dtype == DType::Bool) {
    Tensor flags = Tensor::empty(dtype, stored);
    std::copy_n(dense.value_begin<bool>(), flags.size(), flags.values<bool>().begin());
    return flags.broadcast(shape);
  }
  ArrayRef<char> raw = dense.getRawData();
  Tensor tensor = Tensor::fromBytes(dtype, stored, {raw.data(), raw.size()});
  if (stored.size() == shape.size())
    return tensor;
  return tensor.broadcast(shape);
}

Tensor toTensor(mlir::Attribute attribute) {
  if (auto handle = llvm::dyn_cast_if_present<WeightsAttr>(attribute)) {
    const std::deque<Tensor> &weights = llvm::cast<LatheDialect>(handle.getDialect()).weights;
    return handle.getIndex() < weights.size() ? weights[handle.getIndex()] : Tensor();
  }
  if (auto dense = llvm::dyn_cast_if_present<mlir::DenseElementsAttr>(attribute)) {
    std::optional<DType> dtype = toDType(dense.getElementType());
    return dtype ? fromDense(dense, *dtype) : Tensor();
  }
  auto resource = llvm::dyn_cast_if_present<mlir::DenseResourceElementsAttr>(attribute);
  std::optional<DType> dtype = resource ? toDType(resource.getElementType()) : std::nullopt;
  if (!dtype || !resource.getRawHandle().getBlob())
    return {};
  ArrayRef<char> raw = resource.getData();
  return Tensor::fromBytes(*dtype, resource.getType().getShape(), {raw.data(), raw.size()});
}

} // namespace lathe
