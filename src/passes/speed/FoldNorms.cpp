#include "passes/simplify/Layer.h"
#include "passes/speed/Speed.h"

namespace lathe {
namespace {

/// Whether `x` goes only to a few layers, which can all take in a scale, or also a shift.
bool feedsOnlyLayers(Val x, bool withShift) {
  constexpr int64_t kMostLayers = 8;
  int64_t count = 0;
  return x.rank() > 0 && x.dim(-1).isStatic() &&
         llvm::all_of(x.getUsers(), [&](mlir::Operation *user) {
           return ++count <= kMostLayers && user->getBlock() == x.getParentBlock() &&
                  Layer::isFixed(user) && (!withShift || Layer{user}.seesOnlyInput());
         });
}

/// The scale and shift for each channel that one or two ops apply to give `x`.
std::optional<Affine> channelAffineOf(Val x) {
  std::optional<Affine> affine = Affine::of(x.getDefiningOp());
  if (!affine || !affine->isPerChannel() || (affine->shift && isFar(affine->shift)))
    return std::nullopt;
  std::optional<Affine> inner = Affine::of(privateSource(affine->input, x.getDefiningOp()));
  bool joins = inner && inner->isPerChannel() && !inner->shift && !affine->scale;
  return joins ? affine->after(*inner) : affine;
}

/// W (s x + b) = (W s) x + W b.
Val foldIntoLayerAfter(const Layer &layer) {
  std::optional<Affine> affine = channelAffineOf(layer.input());
  if (!affine || !feedsOnlyLayers(layer.input(), static_cast<bool>(affine->shift)))
    return {};
  Val bias = layer.bias();
  if (affine->shift) {
    Tensor weights = layer.weights().constant();
    Val shift = broadcast(perChannel(affine->shift, layer.inputs()), weights.shape().drop_front());
    Val moved = dense(reshape(shift, {-1}), reshape(layer.weights(), {layer.outputs(), -1}));
    weights.evict();
    if (!isSmallAndFinite(moved) || isFar(moved))
      return {};
    bias = bias ? bias + moved : moved;
  }
  return layer.with(affine->input,
                    affine->scale ? layer.weightsAfter(affine->scale) : layer.weights(), bias);
}

/// clamp(s x + b) = s clamp(x) + b, with bounds for each channel. What follows the clamp then
/// folds.
Val clampBeforeNorm(ClampOp op) {
  // Bounds beyond this would overflow in a runtime that computes in float16.
  constexpr double kLargestBound = 1e4;
  Val x = op.getInput();
  if (!privateSource(x, op) || !feedsOnlyLayers(op.getResult(), true))
    return {};
  std::optional<Affine> affine = channelAffineOf(x);
  if (!affine || !affine->scale || !affine->shift)
    return {};
  int64_t channels = x.shape().back();
  auto valuesOf = [&](Val c) {
    Tensor values = c.constant();
    return values.reshape({values.size()}).broadcast(channels).toVector<double>();
  };
  SmallVector<double> lows, highs;
  for (auto [scale, shift] : llvm::zip(valuesOf(affine->scale), valuesOf(affine->shift))) {
    if (scale == 0)
      return {};
    double first = (op.getMin() - shift) / scale, second = (op.getMax() - shift) / scale;
    lows.push_back(std::min(first, second));
    highs.push_back(std::max(first, second));
    if (lows.back() > kLargestBound || highs.back() < -kLargestBound)
      return {};
  }
  for (auto [function, bounds] : {std::pair(Binary::LooseMax, &lows), {Binary::LooseMin, &highs}})
    if (llvm::any_of(*bounds, [](double bound) { return std::isfinite(bound); }))
      affine->input =
          binary(function, affine->input, constant(Tensor::of<double>(*bounds).cast(x.dtype())));
  return affine->emit();
}

} // namespace

Replacement foldNorms(mlir::Operation *op) {
  if (auto activation = dyn_cast<ClampOp>(op))
    return clampBeforeNorm(activation);
  return Layer::isFixed(op) ? foldIntoLayerAfter({op}) : Val();
}

} // namespace lathe
