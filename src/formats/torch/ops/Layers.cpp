// Linear layers, norms and attention.
#include "formats/torch/ops/Rows.h"
#include "formulas/Arrays.h"
#include "formulas/ChannelsFirst.h"
#include "formulas/Einsum.h"
#include "formulas/Search.h"
#include "formulas/Segments.h"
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

/// The mean along `axes`, and the inverse of the deviation.
Vals statisticsOf(const Node &n, Val x, IntsRef axes, bool keepAxes) {
  if (!n.wants(1) && !n.wants(2))
    return {};
  Val variance =
      reduce(Combiner::Mean, square(x - reduce(Combiner::Mean, x, axes, true)), axes, keepAxes);
  return {reduce(Combiner::Mean, x, axes, keepAxes), rsqrt(variance + n.real("eps"))};
}

Vals layerNorm(const Node &n) {
  Val x = n[0];
  int64_t count = std::ssize(n.sizes("normalized_shape"));
  LATHE_REQUIRE(count <= x.rank(), "it has more axes than its input");
  Ints axes = range(x.rank() - count, x.rank());
  Val y = norm(x, axes, n.real("eps", n.dtype == DType::F64 ? 0x1p-52 : 0x1p-23),
               n.call.op != "rms_norm");
  y = plus(n.has("weight") ? y * n.typed("weight") : y, n.optional("bias"));
  return join(Vals{y}, statisticsOf(n, x, axes, true));
}

Vals groups(const Node &n) {
  Val x = n[0];
  if (n.has("group"))
    x = reshape(x, {n.size("N"), n.size("C"), n.size("HxW")});
  LATHE_REQUIRE(x.rank() > 1, "it needs channels");
  int64_t count = n.integer(n.has("group") ? "group" : "num_groups");
  Val y = scaledByChannel(n, reshape(groupNorm(x, 1, count, n.real("eps")), n[0].sizes()));
  return n.has("group")
             ? Vals(join(Vals{y},
                         statisticsOf(n, reshape(x, {x.size(0), count, x.count({1, 2}) / count}), 2,
                                      false)))
             : y;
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

Val bilinear(const Node &n) {
  return plus(einsum("...i,oij,...j->...o", {n[0], n[2], n[1]}), n.optional("bias"));
}

/// Bag i combines the rows of the ids from offsets[i] on.
Val bagged(const Node &n) {
  constexpr Combiner kModes[] = {Combiner::Sum, Combiner::Mean, Combiner::Max};
  LATHE_REQUIRE(n.integer("mode") >= 0 && n.integer("mode") < 3, "its mode is unknown");
  Combiner mode = kModes[n.integer("mode")];
  Val ids = flatten(n[1]), offsets = cast(n[2], DType::I32), rows = gather(n[0], ids);
  if (n.has("per_sample_weights"))
    rows = rows * expandAxes(flatten(n["per_sample_weights"]), 1);
  Size bags = offsets.size(0) - n.flag("include_last_offset");
  int64_t skipped = n.has("padding_idx") ? n.integer("padding_idx") : -1;
  if (Size each = ids.size(0) / larger(bags, 1);
      skipped < 0 && each.isStatic() && each.value() > 0 && each * bags == ids.size(0) &&
      offsets.ints() && offsets.ints() == (iota(offsets.size(0)) * each.value()).ints())
    return reduce(mode, reshape(rows, {bags, each, rows.size(1)}), 1);
  Val bag = insertionPoints(expandAxes(offsets, 0), iota(ids.size(0), 1, 2), Binary::LessEqual) - 1;
  bag = select(equal(ids, skipped), -1, squeeze(bag, 0));
  Val sizes = expandAxes(segmentSizes(bag, bags, n.dtype), 1);
  Val y = combineSegments(mode == Combiner::Max ? mode : Combiner::Sum, rows, bag, bags);
  return select(equal(sizes, 0), 0, mode == Combiner::Mean ? y / max(sizes, 1) : y);
}

} // namespace

Rows layerRows() {
  return {
      {"linear", linear},
      {"bilinear", bilinear},
      {"embedding_bag _embedding_bag _embedding_bag_forward_only", bagged},
      {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training",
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
      {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", attended},
  };
}

} // namespace lathe::torch
