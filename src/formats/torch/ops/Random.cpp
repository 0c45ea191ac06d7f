// Random numbers. Each runtime draws its own, which follow the distribution but not PyTorch's seed.
#include "formats/torch/ops/Rows.h"
#include "formulas/Arrays.h"

namespace lathe::torch {
namespace {

Sizes drawnShape(const Node &n) { return n.has("self") ? n["self"].sizes() : n.sizes("size"); }

Val uniform(const Sizes &shape) { return random(Distribution::Uniform, shape); }

/// A narrower float could round up to 1.
Val evenly(const Node &n) {
  LATHE_REQUIRE(byteWidth(n.dtype) > 2, "16-bit floats are not supported");
  double low = n.real("from", 0);
  return uniform(drawnShape(n)) * (n.real("to", 1) - low) + low;
}

Val normal(const Node &n) {
  Val mean = n.has("mean") ? n.typed("mean") : scalarOf(n.dtype, 0),
      deviation = n.has("std") ? n.typed("std") : scalarOf(n.dtype, 1);
  Sizes shape =
      StringRef(n.call.overload).contains("Tensor") ? (mean + deviation).sizes() : drawnShape(n);
  return cast(random(Distribution::Normal, shape), n.dtype) * deviation + mean;
}

Val whole(const Node &n) {
  constexpr double kMostValues = 0x1p16;
  double low = n.real("low", 0), count = n.real("high") - low;
  LATHE_REQUIRE(count <= kMostValues, "floats cannot choose evenly among more than {0} integers",
                kMostValues);
  return cast(cast(min(uniform(drawnShape(n)) * count, count - 1), DType::I32), n.dtype) + low;
}

/// The order of exponential times, each at its class's rate, is a draw without putting back.
Val classes(const Node &n) {
  Val weights = cast(n[0], DType::F32);
  Size count = n.size(1);
  if (!n.flag("replacement"))
    return topK(weights / -log(max(uniform(weights.sizes()), 0x1p-126)), count)[1];
  Val rows = raiseRank(weights, 2),
      drawn = sampleClasses(log(rows), uniform({rows.size(0), count}));
  return weights.rank() == 1 ? squeeze(drawn, 0) : drawn;
}

Vals undropped(const Node &n) {
  bool drops = n.real("p") > 0;
  requireEvaluation((!n.has("train") || n.flag("train")) && drops);
  return {n[0], broadcast(scalarOf(DType::Bool, 1), n[0].sizes())};
}

} // namespace

Rows randomRows() {
  return {
      {"rand rand_like uniform", evenly, Row::Exact},
      {"randn randn_like normal normal_functional", normal},
      {"randint randint_like", whole},
      {"randperm", [](const Node &n) { return sort(uniform({n.size(0)}), 0)[1]; }},
      {"bernoulli",
       [](const Node &n) {
         return less(uniform(n[0].sizes()), cast(n.has("p") ? n["p"] : n[0], DType::F32));
       }},
      {"exponential",
       [](const Node &n) { return -log(max(uniform(n[0].sizes()), 0x1p-126)) / n.real("lambd"); }},
      {"multinomial", classes},
      {"native_dropout", undropped, Row::Exact},
  };
}

} // namespace lathe::torch
