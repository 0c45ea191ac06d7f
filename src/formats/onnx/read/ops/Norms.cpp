#include "formats/onnx/read/ops/Rows.h"

namespace lathe::onnx {
namespace {

double epsilonOf(const Node &n) { return n.real("epsilon", 1e-5); }

Val perChannel(Val values, Val x) {
  values = cast(values, x.dtype());
  // With spatial=0, there is a value for each element of a sample.
  return values.rank() > 1 || x.rank() < 2 ? values : along(values, 1, x.rank());
}

Vals batchNorm(const Node &n) {
  Val x = cast(n[0], n[0].dtype() == DType::F64 ? DType::F64 : DType::F32);
  Val mean = perChannel(n[3], x), variance = perChannel(n[4], x);
  Vals results(1);
  if (n.flag("training_mode") || (n.opset() < 14 && n.wants(1))) {
    Ints axes = otherAxes(1, x.rank());
    mean = reduce(Combiner::Mean, x, axes, true);
    variance = reduce(Combiner::Mean, square(x - mean), axes, true);
    double momentum = n.real("momentum", 0.9);
    for (auto [old, now] : {std::pair(n[3], mean), {n[4], variance}})
      results.push_back(old * momentum + cast(flatten(now), old.dtype()) * (1 - momentum));
  }
  Val scale = perChannel(n[1], x) * rsqrt(variance + epsilonOf(n));
  results[0] = cast(x * scale + (perChannel(n[2], x) - mean * scale), n[0].dtype());
  return results;
}

Val instanceNorm(const Node &n) {
  return norm(n[0], range(2, n[0].rank()), epsilonOf(n), true) * perChannel(n[1], n[0]) +
         perChannel(n[2], n[0]);
}

/// Opset 18 has a scale for each group, and later ones for each channel.
Val groupNormalization(const Node &n) {
  Val x = n[0], y = groupNorm(x, 1, n.integer("num_groups"), epsilonOf(n));
  auto spread = [&](Val values) {
    Size copies = x.size(1) / values.size(0);
    return along(broadcast(expandAxes(values, 1), {values.size(0), copies}), 1, x.rank());
  };
  return y * spread(n.ranked(1, 1)) + spread(n.ranked(2, 1));
}

Val fusedGroupNorm(const Node &n) {
  int64_t axis = n.flag("channels_last", true) ? 3 : 1;
  Val x = n.ranked(0, 4), y = groupNorm(x, axis, n.integer("groups"), epsilonOf(n));
  y = y * along(cast(n[1], x.dtype()), axis, 4) + along(cast(n[2], x.dtype()), axis, 4);
  return n.flag("activation") ? swish(y) : y;
}

/// The result, and if `n` has more outputs, the mean and the inverse of the deviation.
Vals layerNorm(const Node &n, Val x, double epsilon, bool isCentered, Val scale, Val bias) {
  Ints axes = range(n.axis(x.rank(), -1), x.rank());
  Val y = plus(cast(norm(x, axes, epsilon, isCentered), scale.dtype()) * scale, bias);
  if (!n.wants(1) && !n.wants(2))
    return {y, Val(), Val()};
  x = cast(x, DType::F32);
  Val mean = reduce(Combiner::Mean, x, axes, true);
  return {y, mean,
          rsqrt(reduce(Combiner::Mean, square(isCentered ? x - mean : x), axes, true) + epsilon)};
}

Vals layerNormalization(const Node &n) {
  bool isCentered = n.kind() == "LayerNormalization";
  Vals results = layerNorm(n, n[0], epsilonOf(n), isCentered, n[1], n.optional(2));
  return isCentered ? results : Vals{results[0], results[2]};
}

Vals skipNorm(const Node &n) {
  bool isCentered = n.kind() == "SkipLayerNormalization";
  Val sum = plus(n[0], n.optional(isCentered ? 4 : 3)) + n[1];
  Vals results = layerNorm(n, sum, n.real("epsilon", 1e-12), isCentered, n[2],
                           isCentered ? n.optional(3) : Val());
  results.push_back(sum);
  return results;
}

Vals embeddingNorm(const Node &n) {
  Val ids = n.ranked(0, 2);
  Val sum = gather(n[2], ids) + gather(n[3], n.has(8) ? n[8] : iota(ids.size(1)));
  sum = n.has(1) ? sum + gather(n[4], n[1]) : sum;
  Val lengths = n.has(7) ? countTrue(equal(n[7], 1)) : zeros(DType::I32, {ids.size(0)});
  return {layerNorm(n, sum, n.real("epsilon", 1e-12), true, n[5], n[6])[0], lengths, sum};
}

Val unitLength(const Node &n) {
  Val x = n[0];
  int64_t axis = n.axis(x.rank(), -1), p = n.integer("p", 2);
  LATHE_REQUIRE(p == 1 || p == 2, "its p cannot be {0}", p);
  Val sum = reduce(Combiner::Sum, p == 1 ? abs(x) : square(x), axis, true);
  return x / select(equal(sum, 0), 1, p == 1 ? sum : sqrt(sum));
}

Val standardized(const Node &n) {
  Ints axes = n.ints("axes", {0, 2, 3});
  Val y = n[0] - reduce(Combiner::Mean, n[0], axes, true);
  return y / (sqrt(reduce(Combiner::Mean, square(y), axes, true) + n.real("epsilon", 0)) + 1e-9);
}

Val localResponse(const Node &n) {
  Val x = n[0];
  int64_t size = n.integer("size");
  LATHE_REQUIRE(size > 0, "its size cannot be {0}", size);
  double bias = n.real("bias", 1), alpha = n.real("alpha", 1e-4) / static_cast<double>(size);
  if (size % 2 == 1 && x.rank() == 4)
    return moveAxis(localNorm(moveAxis(x, 1, -1), size / 2, bias, alpha, n.real("beta", 0.75)), -1,
                    1);
  Val squares = reshape(square(x), {x.size(0), x.size(1), x.sizes().sub(2).product()});
  Val sums = pool(Combiner::Sum, squares, size, {{1}, {1}, {(size - 1) / 2}, {size / 2}});
  return x / pow(reshape(sums, x.sizes()) * alpha + bias, n.real("beta", 0.75));
}

} // namespace

Rows normRows() {
  return {
      {"BatchNormalization", batchNorm},
      {"InstanceNormalization", instanceNorm},
      {"GroupNormalization", groupNormalization},
      {".GroupNorm", fusedGroupNorm},
      {"LayerNormalization RMSNormalization SimplifiedLayerNormalization", layerNormalization},
      {".SkipLayerNormalization .SkipSimplifiedLayerNormalization", skipNorm},
      {".EmbedLayerNormalization", embeddingNorm},
      widened({"LpNormalization", unitLength}),
      widened({"MeanVarianceNormalization", standardized}),
      {"LRN", localResponse},
  };
}

} // namespace lathe::onnx
