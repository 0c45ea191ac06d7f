// Products, norms and attention.
#include "formats/torch/ops/Rows.h"
#include "formulas/Arrays.h"
#include "formulas/ChannelsFirst.h"
#include "formulas/Einsum.h"
#include "ir/dialect/CompositeOps.h"

namespace lathe::torch {
namespace {

Val linear(const Node &n) {
  Val bias = n.optional("bias");
  if (n[1].rank() != 2)
    return plus(product(n[0], n[1]), bias);
  bool isUsual = !bias || bias.shape() == n[1].shape().take_front();
  return isUsual ? dense(n[0], n[1], bias) : dense(n[0], n[1]) + bias;
}

/// With a beta of 0, a NaN in the first argument is not seen.
Val addedProduct(const Node &n) {
  Val first = n.typed(0), y = product(n[1], n[2]) * n.typed("alpha");
  return n.real("beta") == 0 ? y : y + first * n.typed("beta");
}

Val perChannel(Val values, Val x) { return along(cast(values, x.dtype()), 1, x.rank()); }

Val scaledByChannel(const Node &n, Val y) {
  y = n.has("weight") ? y * perChannel(n["weight"], y) : y;
  return n.has("bias") ? y + perChannel(n["bias"], y) : y;
}

/// Without running statistics, it takes those of its input along `axes`.
Val statisticsNorm(const Node &n, bool usesInput, IntsRef axes) {
  Val x = n[0];
  if (usesInput) {
    requireEvaluation(n.has("running_mean"));
    return scaledByChannel(n, norm(x, axes, n.real("eps"), true));
  }
  Val scale = rsqrt(perChannel(n["running_var"], x) + n.real("eps"));
  scale = n.has("weight") ? scale * perChannel(n["weight"], x) : scale;
  Val shift = -perChannel(n["running_mean"], x) * scale;
  return x * scale + (n.has("bias") ? shift + perChannel(n["bias"], x) : shift);
}

Val layerNorm(const Node &n) {
  Val x = n[0];
  int64_t count = std::ssize(n.sizes("normalized_shape"));
  LATHE_REQUIRE(count <= x.rank(), "it has more axes than its input");
  double epsilon = n.has("eps") ? n.real("eps") : n.dtype == DType::F64 ? 0x1p-52 : 0x1p-23;
  Val y = norm(x, range(x.rank() - count, x.rank()), epsilon, n.call.op != "rms_norm");
  return plus(n.has("weight") ? y * n.typed("weight") : y, n.optional("bias"));
}

Val groups(const Node &n) {
  Val x = n[0];
  if (n.has("group"))
    x = reshape(x, {n.size("N"), n.size("C"), n.size("HxW")});
  LATHE_REQUIRE(x.rank() > 1, "it needs channels");
  Val y = groupNorm(x, 1, n.integer(n.has("group") ? "group" : "num_groups"), n.real("eps"));
  return scaledByChannel(n, reshape(y, n[0].sizes()));
}

/// A row whose keys are all masked gives zeros.
Val attended(const Node &n) {
  requireEvaluation(n.real("dropout_p") > 0);
  Val query = raiseRank(n[0], 3), key = raiseRank(n[1], 3), mask = n.optional("attn_mask");
  LATHE_REQUIRE(n.has("scale") || query.dim(-1).isStatic(),
                "the size of its heads must be known; fix it with --input");
  double scale = n.has("scale") ? n.real("scale") : 1 / std::sqrt(query.shape().back());
  bool isCausal = n.flag("is_causal");
  LATHE_REQUIRE(!isCausal || !mask, "it cannot be causal and have a mask");
  LATHE_REQUIRE(n.flag("enable_gqa") || !differs(query.dim(-3), key.dim(-3)) || key.dim(-3) == 1,
                "its queries and keys differ in heads");
  Val causal = isCausal ? lessEqual(iota(key.size(-2), 1, 2), iota(query.size(-2), 0, 2)) : Val();
  Val y = attention(query, key, raiseRank(n[2], 3), scale, isCausal ? causal : mask);
  if (mask) {
    Val best = reduce(Combiner::Max, raiseRank(mask, 1), -1, true);
    y = select(mask.dtype() == DType::Bool ? best : notEqual(best, -kInfinity), y, 0);
  }
  return std::max({n[0].rank(), n[1].rank(), n[2].rank()}) == 2 ? squeeze(y, 0) : y;
}

Val cosine(const Node &n) {
  auto unit = [&](Val x) {
    return x / max(sqrt(reduce(Combiner::Sum, square(x), n.integer("dim"), true)), n.real("eps"));
  };
  Sizes shape = (n.typed(0) + n.typed(1)).sizes();
  return reduce(Combiner::Sum,
                unit(broadcast(n.typed(0), shape)) * unit(broadcast(n.typed(1), shape)),
                n.integer("dim"));
}

} // namespace

Rows layerRows() {
  return {
      {"linear", linear},
      {"matmul mm bmm mv dot", [](const Node &n) { return product(n[0], n[1]); }},
      {"addmm baddbmm addmv", addedProduct},
      {"outer", [](const Node &n) { return expandAxes(n.typed(0), 1) * n.typed(1); }},
      {"einsum", [](const Node &n) { return einsum(n.text(0), n.list(1)); }},
      {"cosine_similarity", cosine},
      {"batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training",
       [](const Node &n) {
         return statisticsNorm(n, n.flag("training"), otherAxes(1, n[0].rank()));
       }},
      {"instance_norm",
       [](const Node &n) {
         return statisticsNorm(n, n.flag("use_input_stats"), range(2, n[0].rank()));
       }},
      {"layer_norm native_layer_norm rms_norm", layerNorm},
      {"group_norm native_group_norm", groups},
      {"_weight_norm",
       [](const Node &n) {
         Ints axes = n.integer("dim") == -1 ? range(n[0].rank()) : otherAxes(n.axis(), n[0].rank());
         return n[0] * (n[1] / sqrt(reduce(Combiner::Sum, square(n[0]), axes, true)));
       }},
      {"scaled_dot_product_attention", attended},
  };
}

} // namespace lathe::torch
