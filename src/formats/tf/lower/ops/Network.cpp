// Biases, normalizations and losses.
#include "formats/tf/lower/ops/FusedOps.h"
#include "formats/tf/lower/ops/Layout.h"
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Gradients.h"

namespace lathe::tf {
namespace {

Val biased(const Node &n) {
  Layout layout(n, n[0].rank());
  Val x = layout.toChannelsLast(n[0]);
  unify(x.dim(-1), n.ranked(1, 1).dim(0), "the channels and the length of their bias");
  return layout.restore(x + n[1]);
}

Val biasGradient(const Node &n) {
  int64_t rank = n[0].rank();
  return reduce(Combiner::Sum, n[0], otherAxes({Layout(n, rank).channelAxis()}, rank));
}

/// The loss of each row, and its gradient.
Vals crossEntropy(Val logits, Val labels) {
  return {-reduce(Combiner::Sum, labels * softmax(logits, -1, true), {-1}),
          softmax(logits, -1) - labels};
}

Vals sparseCrossEntropy(const Node &n) {
  Val logits = n.ranked(0, 2);
  Val isLabel = equal(expandAxes(cast(n[1], DType::I32), {1}), iota(logits.size(1)));
  return {-reduce(Combiner::Sum, select(isLabel, softmax(logits, -1, true), 0), {-1}),
          softmax(logits, -1) - cast(isLabel, logits.dtype())};
}

/// The result, the running mean and variance, and the mean and variance that were used. The
/// last result is for the gradient, which does not read it.
Vals batchNorm(const Node &n) {
  Layout layout(n, n[0].rank());
  Val x = cast(layout.toChannelsLast(n[0]), n[1].dtype());
  Val mean = n[3], variance = n[4], runningMean = mean, runningVariance = variance;
  if (n.flag("is_training", true)) {
    Ints axes = range(x.rank() - 1);
    mean = reduce(Combiner::Mean, x, axes);
    variance = reduce(Combiner::Mean, squaredDifference(x, mean), axes);
    Size count = x.sizes().sub(0, axes.size()).product();
    Val unbiased = variance * (count.val(x.dtype()) / larger(count - 1, 1).val(x.dtype()));
    double rate = n.real("exponential_avg_factor", 1);
    runningMean = rate == 1 ? mean : (1 - rate) * runningMean + rate * mean;
    runningVariance = rate == 1 ? unbiased : (1 - rate) * runningVariance + rate * unbiased;
  }
  Val y = batchNormalized(x, n[1], n[2], mean, variance, n.real("epsilon", 1e-4));
  y = layout.restore(cast(y, n[0].dtype()));
  for (Val side : n.operands(5))
    y = y + side;
  y = activated(n, n.text("activation_mode", "Identity"), y);
  return {y, runningMean, runningVariance, mean, variance, scalarOf(mean.dtype(), 0)};
}

Vals batchNormGradient(const Node &n) {
  Layout layout(n, n[1].rank());
  DType type = n[3].dtype();
  Vals gradients = batchNormGradients(
      cast(layout.toChannelsLast(n[0]), type), cast(layout.toChannelsLast(n[1]), type),
      cast(n[2], type), n[3], n[4], n.real("epsilon", 1e-4), n.flag("is_training", true));
  gradients[0] = layout.restore(cast(gradients[0], n[1].dtype()));
  return gradients;
}

Val globalBatchNorm(const Node &n) {
  Val scale = n.flag("scale_after_normalization") ? n[4] : scalarOf(n[0].dtype(), 1);
  return batchNormalized(n[0], scale, n[3], n[1], n[2], n.real("variance_epsilon"));
}

Val responseNormalized(const Node &n) {
  return localNorm(n[0], n.integer("depth_radius", 5), n.real("bias", 1), n.real("alpha", 1),
                   n.real("beta", 0.5));
}

Val responseGradient(const Node &n) {
  return localNormGradient(n.ranked(0, 4), n.ranked(1, 4), n.ranked(2, 4),
                           n.integer("depth_radius", 5), n.real("bias", 1), n.real("alpha", 1),
                           n.real("beta", 0.5));
}

} // namespace

Rows networkRows() {
  return {
      {"BiasAdd BiasAddV1", biased},
      {"BiasAddGrad", biasGradient},
      {"Softmax", [](const Node &n) { return softmax(n[0], -1); }},
      {"LogSoftmax", [](const Node &n) { return softmax(n[0], -1, true); }},
      {"SoftmaxCrossEntropyWithLogits", [](const Node &n) { return crossEntropy(n[0], n[1]); }},
      {"SparseSoftmaxCrossEntropyWithLogits", sparseCrossEntropy},
      {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx", batchNorm},
      {"BatchNormWithGlobalNormalization", globalBatchNorm},
      {"FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", batchNormGradient},
      {"LRN", responseNormalized},
      {"LRNGrad", responseGradient},
      {"MirrorPadGrad",
       [](const Node &n) {
         return mirrorPadGradient(n[0], Margins::ofPairs(n[1], n[0].rank()), mirrorMode(n));
       }},
  };
}

} // namespace lathe::tf
