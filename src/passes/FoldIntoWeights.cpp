#include "passes/FoldIntoWeights.h"

#include "ir/Ops.h"

namespace lathe {
namespace {

/// Larger constants are not read to see whether they are finite, and so are not folded.
constexpr int64_t kMostElements = 1 << 16;

bool isSmallAndFinite(Val value) {
  Tensor tensor = value.constant();
  return tensor && tensor.size() <= kMostElements &&
         llvm::all_of(tensor.toVector<double>(), [](double x) { return std::isfinite(x); });
}

/// The op that computes `value` for `user` alone, and as often as `user` runs.
mlir::Operation *privateSource(Val value, mlir::Operation *user) {
  return value.hasOneUse() && value.getParentBlock() == user->getBlock() ? value.getDefiningOp()
                                                                         : nullptr;
}

/// input * scale + shift, with the shape of the input. Either constant may be null.
struct Affine {
  /// This function of what `inner` gives.
  Affine after(const Affine &inner) const {
    Affine both = inner;
    if (scale) {
      both.scale = both.scale ? both.scale * scale : scale;
      both.shift = both.shift ? both.shift * scale : Val();
    }
    if (shift)
      both.shift = both.shift ? both.shift + shift : shift;
    return both;
  }
  Val emit() const {
    Val scaled = scale ? input * scale : input;
    return shift ? scaled + shift : scaled;
  }
  Vals constants() const {
    Vals present = {scale, shift};
    llvm::erase(present, Val());
    return present;
  }
  int64_t largestConstant() const {
    int64_t most = 0;
    for (Val each : constants())
      most = std::max(most, elementCount(each.shape()));
    return most;
  }
  bool isPerChannel() const {
    return llvm::all_of(constants(), [](Val each) {
      return each.rank() == 0 || elementCount(each.shape()) == each.shape().back();
    });
  }

  Val input, scale, shift;
};

std::optional<Affine> affineOf(mlir::Operation *op) {
  auto binary = llvm::dyn_cast_if_present<BinaryOp>(op);
  if (!binary || !llvm::is_contained({Binary::Add, Binary::Sub, Binary::Mul, Binary::Div},
                                     binary.getFunction()))
    return std::nullopt;
  Val x = binary.getLhs(), c = binary.getRhs();
  bool isSwapped = static_cast<bool>(x.constant());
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

/// Half floats have too little range to take a scale in another order.
bool isWide(Val x) { return bitWidth(x.dtype()) >= 32; }

/// A convolution or a dense layer. Its operands are the input, the weights and perhaps a bias.
struct Layer {
  static bool is(mlir::Operation *op) {
    return llvm::isa_and_present<ConvOp, ConvTransposeOp, DenseOp>(op);
  }

  Val input() const { return op->getOperand(0); }
  Val weights() const { return op->getOperand(1); }
  Val bias() const { return op->getNumOperands() > 2 ? Val(op->getOperand(2)) : Val(); }
  /// Scaling weights that others share would store them twice.
  bool isScalable() const {
    return weights().constant() && weights().hasOneUse() && isWide(input());
  }
  Val with(Val input, Val weights, Val bias) const {
    return reemit(op, bias ? Vals{input, weights, bias} : Vals{input, weights})[0];
  }

  mlir::Operation *op;
};

Val perChannel(Val c, const Size &channels) {
  return broadcast(reshape(c, {elementCount(c.shape())}), {channels});
}

Val foldIntoLayerBefore(mlir::Operation *op, const Affine &affine) {
  mlir::Operation *source = privateSource(affine.input, op);
  auto reshaped = llvm::dyn_cast_if_present<ReshapeOp>(source);
  if (reshaped)
    source = privateSource(reshaped.getInput(), op);
  if (!Layer::is(source) || !affine.isPerChannel())
    return {};
  Layer layer{source};
  Val weights = layer.weights(), bias = layer.bias();
  Dim channels = weights.dim(0);
  bool keepsChannels = affine.input.rank() > 0 && affine.input.dim(-1) == channels;
  if (!channels.isStatic() || (!keepsChannels && affine.largestConstant() != 1) ||
      (bias && !bias.constant()) || (affine.scale && !layer.isScalable()))
    return {};
  if (affine.scale) {
    Val scale = perChannel(affine.scale, channels.value());
    weights = weights * expandAxes(scale, range(1, weights.rank()));
    bias = bias ? bias * scale : bias;
  }
  if (affine.shift) {
    Val shift = perChannel(affine.shift, channels.value());
    bias = bias ? bias + shift : shift;
  }
  Val y = layer.with(layer.input(), weights, bias);
  return reshaped ? reemit(reshaped, {y, reshaped.getShape()})[0] : y;
}

/// A shift stays, since padding would have to shift with it.
Val foldScaleOfInput(const Layer &layer) {
  std::optional<Affine> affine = affineOf(privateSource(layer.input(), layer.op));
  if (!affine || affine->shift || !affine->isPerChannel() || !layer.isScalable())
    return {};
  Val weights = layer.weights();
  Dim channels = layer.input().dim(-1);
  if (!channels.isStatic() || elementCount(weights.shape()) == 0)
    return {};
  int64_t inputs = weights.shape().back(), groups = channels.value() / inputs;
  Val scale = reshape(perChannel(affine->scale, channels.value()), {groups, 1, inputs});
  Val scaled = groups == 1
                   ? weights * reshape(scale, {inputs})
                   : reshape(reshape(weights, {groups, -1, inputs}) * scale, weights.sizes());
  return layer.with(affine->input, scaled, layer.bias());
}

/// Whether a last-bit change in the result of `op` may turn into a whole step.
bool feedsRounding(mlir::Operation *op) {
  return llvm::any_of(op->getUsers(), [](mlir::Operation *user) {
    auto unary = dyn_cast<UnaryOp>(user);
    if (auto binary = dyn_cast<BinaryOp>(user))
      return binary.getFunction() == Binary::FloorMod || binary.getFunction() == Binary::FloorDiv;
    if (auto cast = dyn_cast<CastOp>(user))
      return !isFloat(cast.getTo());
    return unary && llvm::is_contained({Unary::Floor, Unary::Ceil, Unary::Round, Unary::RoundAway},
                                       unary.getFunction());
  });
}

/// Whether two shifts cancel, as in (x + 2^23) - 2^23, which is meant to round.
bool cancel(const Affine &outer, const Affine &inner) {
  std::optional<double> a = outer.shift ? outer.shift.splat() : std::nullopt;
  std::optional<double> b = inner.shift ? inner.shift.splat() : std::nullopt;
  return a && b && std::abs(*a + *b) < 1e-3 * std::abs(*a);
}

/// Whether `inner` may subtract a mean that is far from zero. That is exact near the mean, and
/// would not be with another constant merged into it.
bool centersFarValues(const Affine &outer, const Affine &inner) {
  constexpr double kFar = 16;
  auto isFar = [](Val shift) {
    Tensor values = shift.constant();
    return !values ||
           llvm::any_of(values.toVector<double>(), [](double x) { return std::abs(x) > kFar; });
  };
  return inner.shift && (isFar(inner.shift) || (outer.scale && isFar(inner.shift * outer.scale)));
}

/// Merges two or three links, if fewer ops and no larger constants come of it.
Val mergeChain(mlir::Operation *op, Affine merged) {
  if (!isWide(merged.input) || feedsRounding(op))
    return {};
  for (size_t links : {2, 3}) {
    std::optional<Affine> inner = affineOf(privateSource(merged.input, op));
    if (!inner || cancel(merged, *inner) || centersFarValues(merged, *inner))
      return {};
    int64_t largest = std::max(merged.largestConstant(), inner->largestConstant());
    // A scalar shift is not moved through a scale: (x - mean) * scale is exact near the mean.
    if (merged.scale && inner->shift && largest == 1 && links == 3)
      return {};
    merged = merged.after(*inner);
    if (merged.largestConstant() > largest || !llvm::all_of(merged.constants(), isSmallAndFinite))
      return {};
    if (merged.constants().size() < links)
      return merged.emit();
  }
  return {};
}

} // namespace

Replacement foldIntoWeights(mlir::Operation *op) {
  if (Layer::is(op))
    return foldScaleOfInput({op});
  std::optional<Affine> affine = affineOf(op);
  if (!affine)
    return {};
  if (Val folded = foldIntoLayerBefore(op, *affine))
    return folded;
  return mergeChain(op, *affine);
}

} // namespace lathe
