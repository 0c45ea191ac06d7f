// A seed makes a runtime repeat itself, but each runtime draws numbers of its own.
#include "formats/onnx/read/ops/Rows.h"

namespace lathe::onnx {
namespace {

Val draw(const Node &n, Distribution distribution, const Sizes &shape) {
  return random(distribution, shape, std::bit_cast<int32_t>(static_cast<float>(n.real("seed", 0))),
                n.has("seed"));
}

Val drawn(const Node &n) {
  Sizes shape = n.has(0) ? n[0].sizes() : Sizes(n.ints("shape"));
  double low = n.real("low", 0);
  Val y = n.kind().contains("Normal")
              ? draw(n, Distribution::Normal, shape) * n.real("scale", 1) + n.real("mean", 0)
              : draw(n, Distribution::Uniform, shape) * (n.real("high", 1) - low) + low;
  return cast(y, n.dtype("dtype", n.has(0) ? n[0].dtype() : DType::F32));
}

Val bernoulli(const Node &n) {
  return cast(less(draw(n, Distribution::Uniform, n[0].sizes()), cast(n[0], DType::F32)),
              n.dtype("dtype", n[0].dtype()));
}

Val multinomial(const Node &n) {
  Val logits = n.ranked(0, 2);
  Val uniform = draw(n, Distribution::Uniform, {logits.size(0), n.integer("sample_size", 1)});
  return cast(sampleClasses(logits, uniform), n.dtype("dtype", DType::I32));
}

Vals dropout(const Node &n) {
  Val x = n[0], rate = n.has(1) ? cast(n.scalar(1), DType::F32) : scalarOf(DType::F32, 0.5);
  rate = n.has(2) ? select(n.scalar(2), rate, 0) : scalarOf(DType::F32, 0);
  if (rate.splat() == 0)
    return {x, n.wants(1)
                   ? broadcast(scalarOf(n.opset() < 10 ? x.dtype() : DType::Bool, 1), x.sizes())
                   : Val()};
  Val kept = greaterEqual(draw(n, Distribution::Uniform, x.sizes()), rate);
  return {select(kept, x / cast(1 - rate, x.dtype()), 0), kept};
}

} // namespace

Rows randomRows() {
  return {{"RandomNormal RandomNormalLike RandomUniform RandomUniformLike", drawn},
          {"Bernoulli", bernoulli},
          {"Multinomial", multinomial},
          {"Dropout", dropout}};
}

} // namespace lathe::onnx
