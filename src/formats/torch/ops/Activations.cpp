// Activations.
#include "formats/torch/ops/Rows.h"
#include "formulas/ChannelsFirst.h"

namespace lathe::torch {
namespace {

Val scaledElu(Val x, double alpha, double scale = 1, double inputScale = 1) {
  if (inputScale != 1)
    return select(greater(x, 0), x, expm1(x * inputScale) * alpha) * scale;
  return (alpha == 1 ? elu(x) : prelu(elu(x), alpha)) * scale;
}

/// Past its threshold it is its input. From 17 on, float32 cannot tell the two apart.
Val softened(const Node &n) {
  constexpr double kExactFrom = 17;
  Val x = n[0], z = x * n.real("beta"), y = softplus(z) / n.real("beta");
  return n.real("threshold") >= kExactFrom && n.dtype == DType::F32
             ? y
             : select(greater(z, n.real("threshold")), x, y);
}

Val gated(const Node &n) {
  Size half = n[0].size(n.axis()) / 2;
  return sliceAxis(n[0], n.axis(), 0, half) * sigmoid(sliceAxis(n[0], n.axis(), half, half));
}

Val sloped(const Node &n) {
  return prelu(n[0], n[0].rank() < 2 ? reshape(n[1], {}) : along(n[1], 1, n[0].rank()));
}

Val randomlyLeaky(const Node &n) {
  requireEvaluation(n.flag("training"));
  return prelu(n[0], (n.real("lower") + n.real("upper")) / 2);
}

} // namespace

Rows activationRows() {
  return {
      {"relu", [](const Node &n) { return relu(n[0]); }},
      {"relu6", [](const Node &n) { return clamp(n[0], 0, 6); }},
      {"leaky_relu", [](const Node &n) { return prelu(n[0], n.real("negative_slope")); }},
      {"prelu _prelu_kernel",
       [](const Node &n) { return n.call.op == "prelu" ? sloped(n) : prelu(n[0], n[1]); }},
      {"elu",
       [](const Node &n) {
         return scaledElu(n[0], n.real("alpha"), n.real("scale"), n.real("input_scale"));
       }},
      {"selu",
       [](const Node &n) { return scaledElu(n[0], 1.6732632423543772, 1.0507009873554805); }},
      {"celu",
       [](const Node &n) { return scaledElu(n[0], n.real("alpha"), 1, 1 / n.real("alpha")); }},
      {"gelu",
       [](const Node &n) {
         return n.choice("approximate", {"none", "tanh"}) ? geluTanh(n[0]) : gelu(n[0]);
       }},
      {"sigmoid special_expit", [](const Node &n) { return sigmoid(n.typed(0)); }},
      {"silu", [](const Node &n) { return swish(n.typed(0)); }},
      {"hardswish", [](const Node &n) { return hardSwish(n.typed(0)); }},
      {"hardsigmoid", [](const Node &n) { return clamp(n[0] + 3, 0, 6) / 6; }},
      {"mish", [](const Node &n) { return n[0] * tanh(softplus(n[0])); }},
      {"softplus", softened},
      {"log_sigmoid log_sigmoid_forward", [](const Node &n) { return -softplus(-n[0]); }},
      {"rrelu rrelu_with_noise rrelu_with_noise_functional", randomlyLeaky},
      {"glu", gated},
      {"threshold",
       [](const Node &n) { return select(lessEqual(n[0], n.typed(1)), n.typed(2), n[0]); }},
      {"hardshrink",
       [](const Node &n) { return select(lessEqual(abs(n[0]), n.real("lambd")), 0, n[0]); }},
      {"softshrink",
       [](const Node &n) { return n[0] - clamp(n[0], -n.real("lambd"), n.real("lambd")); }},
  };
}

} // namespace lathe::torch
