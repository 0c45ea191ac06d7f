#include "formats/tf/lower/ops/FusedOps.h"

#include "formats/tf/lower/ops/Layout.h"
#include "support/Names.h"

namespace lathe::tf {

Val batchNormalized(Val x, Val scale, Val offset, Val mean, Val variance, double epsilon) {
  Val factor = scale * rsqrt(variance + epsilon);
  return x * factor + (offset - mean * factor);
}

Val activated(const Node &node, StringRef name, Val x) {
  static const llvm::StringMap<Val (*)(Val)> plain = {
      {"Identity", [](Val y) { return y; }},
      {"Relu", relu},
      {"Relu6", [](Val y) { return clamp(y, 0, 6); }},
      {"Elu", elu},
      {"Tanh", tanh},
      {"Sigmoid", sigmoid},
      {"GeluExact", gelu},
      {"GeluApproximate", geluTanh},
  };
  if (name == "LeakyRelu")
    return prelu(x, node.real("leakyrelu_alpha", 0.2));
  LATHE_REQUIRE(plain.contains(name), "the fused op {0} is not supported", quoted(name));
  return plain.lookup(name)(x);
}

Val withFusedOps(const Node &node, Val product) {
  constexpr size_t kMostFused = 16;
  SmallVector<StringRef> names = node.texts("fused_ops");
  LATHE_REQUIRE(names.size() <= kMostFused, "more than {0} ops are fused", kMostFused);
  int64_t next = 2;
  for (StringRef name : names) {
    if (name == "BiasAdd") {
      product = product + node[next++];
    } else if (name == "Add") {
      product = product + Layout(node, product.rank()).toChannelsLast(node[next++]);
    } else if (name == "FusedBatchNorm") {
      product = batchNormalized(product, node[next], node[next + 1], node[next + 2], node[next + 3],
                                node.real("epsilon", 1e-4));
      next += 4;
    } else {
      product = activated(node, name, product);
    }
  }
  LATHE_REQUIRE(next == node.numOperands(), "the fused ops take {0} operands, not {1}", next,
                node.numOperands());
  return product;
}

} // namespace lathe::tf
