#include "passes/simplify/FoldIntoWeights.h"

#include "ir/analysis/Match.h"
#include "passes/legalize/types/ComputeInFloat32.h"
#include "passes/simplify/Layer.h"

namespace lathe {
namespace {

/// One row of `c` if all are equal, as they are where a small broadcast was folded.
Val withoutRepeatedRows(Val c) {
  Tensor all = c ? c.constant() : Tensor();
  if (!all || all.rank() < 2 || all.size() == 0 || all.size() == all.dim(-1))
    return c;
  SmallVector<double> values = all.toVector<double>();
  int64_t length = all.dim(-1);
  if (!std::equal(values.begin() + length, values.end(), values.begin()))
    return c;
  return constant(all.reshape({all.size()}).slice(0, 0, length));
}

/// `affine` with an element for each channel in its constants, if they vary only along the last
/// axes of its input, and those hold `channels` in all, as when a reshape has divided the channels
/// among heads.
std::optional<Affine> overChannels(Affine affine, int64_t channels) {
  affine.scale = withoutRepeatedRows(affine.scale);
  affine.shift = withoutRepeatedRows(affine.shift);
  if (affine.largestConstant() == 1)
    return affine;
  IntsRef shape = affine.input.shape();
  for (size_t count = 1; count <= shape.size() && shape[shape.size() - count] != kUnknown;
       ++count) {
    IntsRef last = shape.take_back(count);
    auto fits = [&](Val c) {
      return elementCount(c.shape().take_back(count)) == elementCount(c.shape());
    };
    if (elementCount(last) != channels || !llvm::all_of(affine.constants(), fits))
      continue;
    for (Val *c : {&affine.scale, &affine.shift})
      if (*c && elementCount(c->shape()) != channels)
        *c = reshape(broadcast(reshape(*c, c->shape().take_back(count)), last), {channels});
    return affine;
  }
  return std::nullopt;
}

Val foldIntoLayerBefore(mlir::Operation *op, const Affine &after) {
  mlir::Operation *source = privateSource(after.input, op);
  auto reshaped = llvm::dyn_cast_if_present<ReshapeOp>(source);
  if (reshaped)
    source = privateSource(reshaped.getInput(), op);
  if (!Layer::is(source))
    return {};
  Layer layer{source};
  Val weights = layer.weights(), bias = layer.bias();
  Dim channels = weights.dim(0);
  if (!channels.isStatic() || (bias && !bias.constant()) || (after.scale && !layer.isScalable()))
    return {};
  std::optional<Affine> affine = overChannels(after, channels.value());
  if (!affine)
    return {};
  if (affine->scale) {
    Val scale = perChannel(affine->scale, channels.value());
    weights = weights * expandAxes(scale, range(1, weights.rank()));
    bias = bias ? bias * scale : bias;
  }
  if (affine->shift) {
    Val shift = perChannel(affine->shift, channels.value());
    bias = bias ? bias + shift : shift;
  }
  Val y = layer.with(layer.input(), weights, bias);
  return reshaped ? reemit(reshaped, {y, reshaped.getShape()})[0] : y;
}

/// A shift stays, since padding would have to shift with it.
Val foldScaleOfInput(const Layer &layer) {
  std::optional<Affine> affine = Affine::of(privateSource(layer.input(), layer.op));
  if (!affine || affine->shift || !affine->isPerChannel() || !layer.isScalable())
    return {};
  if (!layer.input().dim(-1).isStatic() || elementCount(layer.weights().shape()) == 0)
    return {};
  return layer.with(affine->input, layer.weightsAfter(affine->scale), layer.bias());
}

/// A dense layer over a flattened image can take its pixels in any order.
Val foldTransposeOfInput(const Layer &layer) {
  auto flattened = llvm::dyn_cast_if_present<ReshapeOp>(privateSource(layer.input(), layer.op));
  auto moved = flattened ? flattened.getInput().getDefiningOp<TransposeOp>() : nullptr;
  if (!moved || !isa<DenseOp>(layer.op) || !layer.isScalable() || moved.getPerm().front() != 0)
    return {};
  Dims image = Val(moved.getResult()).dims();
  image.front() = layer.outputs();
  if (!allStatic(image) || product(image) != elementCount(layer.weights().shape()))
    return {};
  Val weights =
      transpose(reshape(layer.weights(), valuesOf(image)), inversePermutation(moved.getPerm()));
  return layer.with(reemit(flattened, {moved.getInput(), flattened.getShape()})[0],
                    reshape(weights, layer.weights().sizes()), layer.bias());
}

/// Whether a last-bit change in the result of `op` may turn into a whole step.
bool feedsRounding(mlir::Operation *op) {
  return llvm::any_of(op->getUsers(), [](mlir::Operation *user) {
    auto unary = dyn_cast<UnaryOp>(user);
    if (auto cast = dyn_cast<CastOp>(user))
      return !isFloat(cast.getTo());
    return unary ? isRounding(unary.getFunction())
                 : computes(user, {Binary::FloorMod, Binary::FloorDiv});
  });
}

/// Whether two shifts cancel, as in (x + 2^23) - 2^23, which is meant to round.
bool cancel(const Affine &outer, const Affine &inner) {
  std::optional<double> a = outer.shift ? outer.shift.splat() : std::nullopt;
  std::optional<double> b = inner.shift ? inner.shift.splat() : std::nullopt;
  return a && b && std::abs(*a + *b) < 1e-3 * std::abs(*a);
}

bool centersFarValues(const Affine &outer, const Affine &inner) {
  return inner.shift && (isFar(inner.shift) || (outer.scale && isFar(inner.shift * outer.scale)));
}

/// Merges two or three links, if fewer ops and no larger constants come of it.
Val mergeChain(mlir::Operation *op, Affine merged) {
  if (!isWide(merged.input) || feedsRounding(op))
    return {};
  for (size_t links : {2, 3}) {
    std::optional<Affine> inner = Affine::of(privateSource(merged.input, op));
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
  if (Layer::is(op)) {
    Val scaled = foldScaleOfInput({op});
    return scaled ? scaled : foldTransposeOfInput({op});
  }
  std::optional<Affine> affine = Affine::of(op);
  if (!affine)
    return {};
  if (Val folded = foldIntoLayerBefore(op, *affine))
    return folded;
  return mergeChain(op, *affine);
}

} // namespace lathe
