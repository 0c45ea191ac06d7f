#include "ir/analysis/Spec.h"

#include "ir/build/Bounds.h"
#include "ir/dialect/Ops.h"

namespace lathe {

static Dims toDims(const Tensor &tensor) {
  Tensor dense = tensor.dense();
  auto from = [](auto values) { return Dims(values.begin(), values.end()); };
  return dense.dtype() == DType::I32 ? from(dense.values<int32_t>())
                                     : from(dense.toVector<int64_t>());
}

Spec Spec::of(mlir::Type type) {
  auto tensor = llvm::cast<mlir::RankedTensorType>(type);
  Spec spec(*toDType(tensor.getElementType()), {});
  IntsRef sizes = tensor.getShape();
  spec.shape.append(sizes.begin(), sizes.end());
  if (auto symbols = llvm::dyn_cast_if_present<SymbolsAttr>(tensor.getEncoding())) {
    for (auto [dim, expression] : llvm::zip(spec.shape, symbols.getSizes()))
      dim = Dim(expression);
    for (mlir::AffineExpr expression : symbols.getValues())
      spec.values.emplace_back(expression);
  }
  return spec;
}

Spec Spec::of(mlir::Value value) {
  LATHE_REQUIRE(value, "a value is missing");
  Spec spec = of(value.getType());
  auto fixed = spec.isTrackable() ? value.getDefiningOp<ConstantOp>() : nullptr;
  if (!fixed)
    return spec;
  // The verifier may come to a parsed constant only after its users.
  if (auto dense = dyn_cast<mlir::DenseElementsAttr>(fixed.getValue());
      dense && dense.getType() == value.getType() && spec.dtype == DType::I32) {
    auto elements = dense.getValues<int32_t>();
    spec.values.assign(elements.begin(), elements.end());
  } else if (Tensor tensor = toTensor(fixed.getValue());
             tensor && tensor.shape() == Val(value).shape()) {
    spec.values = toDims(tensor);
  }
  return spec;
}

Spec Spec::of(const Tensor &tensor) {
  Spec spec = of(tensor.dtype(), tensor.shape());
  if (spec.isTrackable())
    spec.values = toDims(tensor);
  return spec;
}

bool Spec::isTrackable() const {
  if (dtype != DType::I32 && dtype != DType::I64)
    return false;
  Dim count = isStatic() ? product(shape) : Dim();
  return count.isStatic() && count.value() <= kTrackedElements;
}

Dims Spec::elements() const { return values.empty() ? Dims(product(shape).value()) : values; }

bool Spec::fits(const Spec &other) const {
  auto agree = [](const Dim &a, const Dim &b) { return !differs(a, b); };
  return dtype == other.dtype && llvm::equal(shape, other.shape, agree);
}

mlir::Type Spec::toType(mlir::MLIRContext *context) const {
  bool knowsValues = llvm::any_of(values, [](const Dim &value) { return !value.isUnknown(); });
  if (isStatic() && !knowsValues)
    return toPlainType(context);
  Ints plain = sizes();
  requireWithinLimits(plain);
  auto *dialect = context->getLoadedDialect<LatheDialect>();
  SmallVector<mlir::AffineExpr> dims, elements;
  for (const Dim &dim : shape)
    dims.push_back(dim.isUnknown() ? dialect->newSymbol() : dim.expression(context));
  for (const Dim &value : knowsValues ? ArrayRef(values) : ArrayRef<Dim>())
    elements.push_back(value.expression(context));
  return mlir::RankedTensorType::get(plain, toElementType(dtype, context),
                                     SymbolsAttr::get(context, dims, elements));
}

mlir::Type Spec::toPlainType(mlir::MLIRContext *context) const {
  Ints plain = sizes();
  requireWithinLimits(plain);
  return mlir::RankedTensorType::get(plain, toElementType(dtype, context));
}

std::string typeText(const Spec &spec) {
  return shapeText(spec.sizes()) + " " + nameOf(spec.dtype).str();
}

} // namespace lathe
