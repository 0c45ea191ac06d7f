// The gradients of layers, as a graph that was traced through `backward` has them.
#include "formats/torch/ops/Rows.h"
#include "formats/torch/ops/Windows.h"
#include "formulas/Arrays.h"
#include "formulas/ChannelsFirst.h"
#include "formulas/Segments.h"
#include "formulas/Sliding.h"

namespace lathe::torch {
namespace {

/// Of the input, the filter and the bias. A transposed convolution is the input's gradient of the
/// plain one with the same filter, so its two images change roles.
Vals ofConvolution(const Node &n) {
  Val dy = channelsLast(n[0]), x = channelsLast(n[1]), filter = n[2];
  int64_t rank = x.rank() - 2, groups = n.integer("groups");
  Ints extent = extentOf(filter, x);
  Window window = windowOf(n, rank);
  bool isTransposed = n.flag("transposed");
  LATHE_REQUIRE(groups > 0, "it needs groups");
  n.passOver({"bias_sizes", "output_padding", "output_mask"});
  Val dx = isTransposed
               ? slice(conv(dy, channelsLast(filter), window, groups), Ints(x.rank()), x.sizes())
               : convTransposeTo(dy, spreadingFilter(filter, groups), window,
                                 x.sizes().sub(1, rank + 1), true, groups);
  Val wide = isTransposed ? dy : x, narrow = isTransposed ? x : dy;
  Sizes windows = windowTaps(wide, extent, window)[0].sizes(), lacking(Ints(x.rank()));
  for (int64_t axis : range(1, rank + 1))
    lacking[axis] = windows[axis] - narrow.size(axis);
  Val sums = filterGradient(wide, pad(narrow, Ints(x.rank()), lacking), extent, window, groups);
  return {channelsFirst(dx), reshape(transpose(sums, {2, 3, 1, 0}), filter.sizes()),
          reduce(Combiner::Sum, dy, range(rank + 1))};
}

/// Of the input, the weights and the bias. The statistics are along `axes`, and the gradients of
/// the weights are summed along `shared`.
Vals ofNorm(const Node &n, Val dy, Val x, Val weights, IntsRef axes, IntsRef shared) {
  n.passOver("output_mask");
  Sizes kept = x.sizes();
  for (int64_t axis : axes)
    kept[axis] = 1;
  Val scale = reshape(n["rstd"], kept), y = (x - reshape(n["mean"], kept)) * scale;
  Val g = weights ? dy * weights : dy;
  auto mean = [&](Val z) { return reduce(Combiner::Mean, z, axes, true); };
  return {(g - mean(g) - y * mean(g * y)) * scale, reduce(Combiner::Sum, dy * y, shared),
          reduce(Combiner::Sum, dy, shared)};
}

Vals ofLayerNorm(const Node &n) {
  int64_t rank = n[1].rank(), first = rank - std::ssize(n.sizes("normalized_shape"));
  LATHE_REQUIRE(first >= 0, "it has more axes than its input");
  n.passOver("bias");
  return ofNorm(n, n[0], n[1], n.optional("weight"), range(first, rank), range(first));
}

Vals ofGroupNorm(const Node &n) {
  int64_t groups = n.integer("group");
  LATHE_REQUIRE(groups > 0, "it needs groups");
  Sizes split = {n.size("N"), groups, n.size("C") / groups, n.size("HxW")};
  Val weights = n.has("weight") ? reshape(n["weight"], {groups, split[2], 1}) : Val();
  Vals all = ofNorm(n, reshape(n[0], split), reshape(n[1], split), weights, {2, 3}, {0, 3});
  return {reshape(all[0], n[1].sizes()), flatten(all[1]), flatten(all[2])};
}

Val ofEmbedding(const Node &n) {
  Val ids = flatten(n[1]), dy = reshape(n[0], {ids.size(0), n[0].size(-1)});
  Size count = n.size("num_weights");
  Val sums = combineSegments(Combiner::Sum, dy,
                             select(equal(ids, n.integer("padding_idx")), -1, ids), count);
  return n.flag("scale_grad_by_freq")
             ? sums / expandAxes(max(segmentSizes(ids, count, n.dtype), 1), 1)
             : sums;
}

} // namespace

Rows gradientRows() {
  return {
      {"convolution_backward", ofConvolution},
      {"native_layer_norm_backward", ofLayerNorm},
      {"native_group_norm_backward", ofGroupNorm},
      {"embedding_dense_backward", ofEmbedding},
  };
}

} // namespace lathe::torch
