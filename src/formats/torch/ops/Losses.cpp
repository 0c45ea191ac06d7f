// Losses.
#include "formats/torch/ops/Rows.h"
#include "formulas/ChannelsFirst.h"
#include "formulas/Indexing.h"

namespace lathe::torch {
namespace {

enum Reduction : uint8_t { None, Mean, Sum };

/// A mean divides by the sum of `weights`, unless that is null.
Val reduced(const Node &n, Val losses, Val weights = {}) {
  auto total = [](Combiner combiner, Val x) { return reduce(combiner, x, range(x.rank())); };
  if (n.integer("reduction") == None)
    return losses;
  if (n.integer("reduction") == Sum)
    return total(Combiner::Sum, losses);
  return weights ? total(Combiner::Sum, losses) / total(Combiner::Sum, weights)
                 : total(Combiner::Mean, losses);
}

Val weighted(const Node &n, Val losses) {
  return reduced(n, n.has("weight") ? losses * n["weight"] : losses);
}

Val gapOf(const Node &n) { return abs(n.typed(0) - n.typed(1)); }

Val huber(Val gap, double delta) {
  return select(less(gap, delta), square(gap) / 2, (gap - delta / 2) * delta);
}

Val smooth(const Node &n) {
  double beta = n.real("beta");
  return reduced(n, beta == 0 ? gapOf(n) : huber(gapOf(n), beta) / beta);
}

Val ofShares(const Node &n) {
  constexpr double kLeastLogarithm = -100;
  return weighted(n, (n[1] - 1) * max(log1p(-n[0]), kLeastLogarithm) -
                         n[1] * max(log(n[0]), kLeastLogarithm));
}

Val ofLogOdds(const Node &n) {
  Val x = n[0], y = n[1], surprise = softplus(-x);
  return weighted(n, (1 - y) * x + (n.has("pos_weight") ? ((n["pos_weight"] - 1) * y + 1) * surprise
                                                        : surprise));
}

Val divergence(const Node &n) {
  Val x = n[0], y = n[1];
  return reduced(n, n.flag("log_target") ? exp(y) * (y - x)
                                         : select(equal(y, 0), 0, y * log(y)) - y * x);
}

/// The targets are classes, or a share for each class.
Val ofClasses(const Node &n) {
  Val x = n[0], targets = n[1];
  int64_t axis = x.rank() > 1;
  double smoothing = n.real("label_smoothing", 0);
  x = n.call.op == "cross_entropy_loss" ? softmax(x, axis, true) : x;
  Val classes = x.size(axis).val(n.dtype);
  Val weights = n.has("weight") ? n["weight"] : broadcast(scalarOf(n.dtype, 1), {x.size(axis)});
  Val losses = -x * along(weights, axis, x.rank());
  int64_t ignored = n.integer("ignore_index");
  if (isFloat(targets.dtype()))
    return reduced(
        n, reduce(Combiner::Sum, losses * (targets * (1 - smoothing) + smoothing / classes), axis));
  Val counts = notEqual(targets, ignored);
  targets = select(counts, targets, 0);
  Val own = squeeze(gatherElements(losses, expandAxes(targets, axis), axis), axis);
  if (smoothing > 0)
    own = own * (1 - smoothing) + reduce(Combiner::Mean, losses, axis) * smoothing;
  return reduced(n, select(counts, own, 0), select(counts, gather(weights, targets), 0));
}

Val triplet(const Node &n) {
  auto distance = [&](int a, int b) {
    return lengthOf(n[a] - n[b] + n.real("eps"), n.real("p"), -1);
  };
  Val apart = n.flag("swap") ? min(distance(0, 2), distance(1, 2)) : distance(0, 2);
  return reduced(n, relu(distance(0, 1) - apart + n.real("margin")));
}

Val ofCosines(const Node &n) {
  constexpr double kEpsilon = 1e-12;
  auto dot = [&](int a, int b) { return reduce(Combiner::Sum, n.typed(a) * n.typed(b), -1); };
  Val cosine = dot(0, 1) / sqrt((dot(0, 0) + kEpsilon) * (dot(1, 1) + kEpsilon));
  return reduced(n, select(equal(n[2], 1), 1 - cosine,
                           select(equal(n[2], -1), relu(cosine - n.real("margin")), 0)));
}

Val hinge(const Node &n) {
  return reduced(n, select(equal(n[1], 1), 0, relu(n.real("margin") - n[0])) +
                        select(equal(n[1], -1), 0, n[0]));
}

/// The full loss adds Stirling's formula for the target's factorial.
Val poisson(const Node &n) {
  Val x = n.typed(0), y = n.typed(1), shifted = x + n.real("eps");
  Val loss = n.flag("log_input") ? exp(x) - y * x : x - y * log(shifted);
  Val factorial = y * log(y) - y + log(y * (2 * std::numbers::pi)) / 2;
  return reduced(n, n.flag("full") ? loss + select(greater(y, 1), factorial, 0) : loss);
}

} // namespace

Rows lossRows() {
  return {
      {"mse_loss", [](const Node &n) { return reduced(n, square(n.typed(0) - n.typed(1))); }},
      {"l1_loss", [](const Node &n) { return reduced(n, gapOf(n)); }},
      {"huber_loss", [](const Node &n) { return reduced(n, huber(gapOf(n), n.real("delta"))); }},
      {"smooth_l1_loss", smooth},
      {"binary_cross_entropy", ofShares},
      {"binary_cross_entropy_with_logits", ofLogOdds},
      {"kl_div", divergence},
      {"cross_entropy_loss nll_loss nll_loss2d nll_loss_nd", ofClasses},
      {"soft_margin_loss", [](const Node &n) { return reduced(n, softplus(-n[0] * n[1])); }},
      {"margin_ranking_loss",
       [](const Node &n) {
         return reduced(n, relu((n.typed(1) - n.typed(0)) * n.typed(2) + n.real("margin")));
       }},
      {"triplet_margin_loss", triplet},
      {"cosine_embedding_loss", ofCosines},
      {"hinge_embedding_loss", hinge},
      {"poisson_nll_loss", poisson},
  };
}

} // namespace lathe::torch
