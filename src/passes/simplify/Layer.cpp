#include "passes/simplify/Layer.h"

namespace lathe {

template <typename Test> static bool anyElement(const Tensor &tensor, Test test) {
  if (tensor.dtype() == DType::F32)
    return llvm::any_of(tensor.dense().values<float>(), test);
  return llvm::any_of(tensor.toVector<double>(), test);
}

bool isSmallAndFinite(Val value) {
  constexpr int64_t kMostElements = 1 << 16;
  Tensor tensor = value.constant();
  return tensor && tensor.size() <= kMostElements &&
         !anyElement(tensor, [](double x) { return !std::isfinite(x); });
}

mlir::Operation *privateSource(Val value, mlir::Operation *user) {
  return value.hasOneUse() && value.getParentBlock() == user->getBlock() ? value.getDefiningOp()
                                                                         : nullptr;
}

bool isFar(Val shift) {
  constexpr double kFar = 16;
  Tensor values = shift.constant();
  return !values || anyElement(values, [](double x) { return std::abs(x) > kFar; });
}

std::optional<Affine> Affine::of(mlir::Operation *op) {
  auto binary = llvm::dyn_cast_if_present<BinaryOp>(op);
  if (!binary || !llvm::is_contained({Binary::Add, Binary::Sub, Binary::Mul, Binary::Div},
                                     binary.getFunction()))
    return std::nullopt;
  Val x = binary.getLhs(), c = binary.getRhs();
  bool isSwapped = x.getDefiningOp<ConstantOp>() != nullptr;
  if (isSwapped)
    std::swap(x, c);
  if (!isFloat(x.dtype()) || !isSmallAndFinite(c) || x.dims() != Val(binary.getResult()).dims())
    return std::nullopt;
  switch (binary.getFunction()) {
  case Binary::Add:
    return Affine{x, {}, c};
  case Binary::Sub:
    return isSwapped ? Affine{x, scalarOf(x.dtype(), -1), c} : Affine{x, {}, -c};
  case Binary::Mul:
    return Affine{x, c, {}};
  default:
    if (isSwapped || !isSmallAndFinite(1 / c))
      return std::nullopt;
    return Affine{x, 1 / c, {}};
  }
}

Affine Affine::after(const Affine &inner) const {
  Affine both = inner;
  if (scale) {
    both.scale = both.scale ? both.scale * scale : scale;
    both.shift = both.shift ? both.shift * scale : Val();
  }
  if (shift)
    both.shift = both.shift ? both.shift + shift : shift;
  return both;
}

Val Affine::emit() const {
  Val scaled = scale ? input * scale : input;
  return shift ? scaled + shift : scaled;
}

Vals Affine::constants() const {
  Vals present = {scale, shift};
  llvm::erase(present, Val());
  return present;
}

int64_t Affine::largestConstant() const {
  int64_t most = 0;
  for (Val each : constants())
    most = std::max(most, elementCount(each.shape()));
  return most;
}

bool Affine::isPerChannel() const {
  return llvm::all_of(constants(), [](Val each) {
    return each.rank() == 0 || elementCount(each.shape()) == each.shape().back();
  });
}

Val perChannel(Val c, const Size &channels) {
  int64_t count = elementCount(c.shape());
  Val flat = reshape(c, {count});
  return channels == count ? flat : broadcast(flat, {channels});
}

bool Layer::isFixed(mlir::Operation *op) {
  Layer layer{op};
  return is(op) && isFloat(layer.input().dtype()) && layer.isScalable() &&
         elementCount(layer.weights().shape()) > 0 && (!layer.bias() || layer.bias().constant());
}

bool Layer::seesOnlyInput() const {
  auto sliding = dyn_cast<ConvOp>(op);
  return sliding ? sliding.getGroups() == 1 && !Window::of(sliding).isPadded() : isa<DenseOp>(op);
}

bool Layer::isPointwise() const {
  auto sliding = dyn_cast<ConvOp>(op);
  return seesOnlyInput() && (!sliding || (elementCount(sliding.getStrides()) == 1 &&
                                          elementCount(weights().shape()) == inputs() * outputs()));
}

Val Layer::weightsAfter(Val scale) const {
  int64_t channels = input().shape().back(), groups = channels / inputs();
  scale = perChannel(scale, channels);
  if (groups == 1)
    return weights() * scale;
  return reshape(reshape(weights(), {groups, -1, inputs()}) * reshape(scale, {groups, 1, inputs()}),
                 weights().sizes());
}

} // namespace lathe
