// A sum of convolutions of one image is one convolution, as in RepVGG's blocks.
#include "ir/analysis/Match.h"
#include "ir/rewrite/Fold.h"
#include "passes/simplify/FoldIntoWeights.h"
#include "passes/simplify/Layer.h"
#include "passes/speed/Speed.h"

namespace lathe {
namespace {

/// A term of the sum, as a convolution.
struct Branch {
  Val filter, bias;
  Window window;
};

/// `term`, if it convolves the image of `host` in the same groups, or scales its channels.
std::optional<Branch> branchOf(Val term, ConvOp host, mlir::Operation *sum) {
  Val x = host.getInput();
  mlir::Operation *source = privateSource(term, sum);
  if (auto other = llvm::dyn_cast_if_present<ConvOp>(source);
      other && other.getInput() == x && other.getGroups() == host.getGroups() &&
      Layer::isFixed(other))
    return Branch{other.getFilter(), other.getBias(), Window::of(other)};

  Affine all{term, {}, {}};
  for (int links = 0; all.input != x; ++links) {
    std::optional<Affine> inner = Affine::of(privateSource(all.input, sum));
    if (links == 2 || !inner || !inner->isPerChannel() || (inner->shift && isFar(inner->shift)))
      return std::nullopt;
    all = all.after(*inner);
  }
  int64_t channels = Layer{host}.outputs(), inputs = Layer{host}.inputs();
  if (channels != inputs * host.getGroups())
    return std::nullopt;
  Val filter =
      tile(cast(equal(iota(inputs, 0, 2), iota(inputs)), x.dtype()), {host.getGroups(), 1});
  if (all.scale)
    filter = filter * expandAxes(perChannel(all.scale, channels), 1);
  return Branch{expandAxes(filter, range(1, x.rank() - 1)),
                all.shift ? perChannel(all.shift, channels) : Val(), Window::plain(x.rank() - 2)};
}

/// The branch's filter among zeros, if the host's has a tap for each of its own.
Val spreadOver(ConvOp host, const Branch &branch) {
  Window wide = Window::of(host);
  const Window &own = branch.window;
  if (wide.same || own.same || wide.strides != own.strides)
    return {};
  Ints before(wide.rank() + 2), after = before;
  for (int64_t axis : range(wide.rank())) {
    int64_t taps = branch.filter.shape()[axis + 1], step = wide.dilations[axis];
    int64_t offset = wide.low[axis] - own.low[axis];
    before[axis + 1] = offset / step;
    after[axis + 1] = Val(host.getFilter()).shape()[axis + 1] - taps - offset / step;
    if (offset < 0 || offset % step != 0 || after[axis + 1] < 0 ||
        (taps > 1 && own.dilations[axis] != step))
      return {};
  }
  return pad(branch.filter, before, after);
}

/// `sum` with the convolution that is its operand `side` taking in the other.
Val absorbOther(BinaryOp sum, unsigned side) {
  auto host = llvm::dyn_cast_if_present<ConvOp>(privateSource(sum->getOperand(side), sum));
  Val term = sum->getOperand(1 - side);
  if (!host || !Layer::isFixed(host) || term.dims() != Val(host.getResult()).dims())
    return {};
  std::optional<Branch> branch = branchOf(term, host, sum);
  Val filter = branch ? spreadOver(host, *branch) : Val();
  if (!filter)
    return {};
  auto joined = [&](Val own, Val other) {
    return side == 0 ? binary(sum.getFunction(), own, other)
                     : binary(sum.getFunction(), other, own);
  };
  Layer layer{host};
  auto orZero = [&](Val bias) { return bias ? bias : scalarOf(term.dtype(), 0); };
  Val bias =
      layer.bias() || branch->bias ? joined(orZero(layer.bias()), orZero(branch->bias)) : Val();
  Tensor weights = constantValue(joined(layer.weights(), filter));
  return weights && (!bias || bias.constant()) ? layer.with(layer.input(), constant(weights), bias)
                                               : Val();
}

} // namespace

Replacement mergeBranches(mlir::Operation *op) {
  auto sum = dyn_cast<BinaryOp>(op);
  if (!sum)
    return {};
  if (computes(op, {Binary::Add, Binary::Sub}))
    for (unsigned side : {0, 1})
      if (Val merged = absorbOther(sum, side))
        return merged;
  // The norm of a sum now follows a layer.
  return sum.getLhs().getDefiningOp<ConvOp>() ? foldIntoWeights(op) : Replacement();
}

} // namespace lathe
