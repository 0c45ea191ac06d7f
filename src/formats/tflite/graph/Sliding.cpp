#include "formats/tflite/graph/Sliding.h"

namespace lathe::tflite::writer {

using enum schema::BuiltinOperator;

int64_t Sliding::count(int64_t size) const {
  return std::max<int64_t>(size + stride - (isSame ? 1 : reach()), 0) / stride;
}

int64_t Sliding::padding(int64_t size) const {
  return std::max<int64_t>((count(size) - 1) * stride + reach() - size, 0) / 2;
}

std::optional<std::array<Sliding, 2>> slidingOf(const Operator &op, const Subgraph &graph) {
  auto of = [](const auto &options, IntsRef extent, int64_t down = 1, int64_t across = 1) {
    bool isSame = options->padding() == schema::Padding::SAME;
    return std::array{Sliding{extent[0], options->stride_h(), down, isSame},
                      Sliding{extent[1], options->stride_w(), across, isSame}};
  };
  auto extent = [&] { return IntsRef(graph[op.inputs[1]].shape).drop_front(); };
  auto dilated = [&](const auto &options) {
    return of(options, extent(), options->dilation_h_factor(), options->dilation_w_factor());
  };
  switch (op.code) {
  case CONV_2D:
    return dilated(OptionsOf<schema::Conv2DOptions>(op));
  case DEPTHWISE_CONV_2D:
    return dilated(OptionsOf<schema::DepthwiseConv2DOptions>(op));
  case TRANSPOSE_CONV:
    return of(OptionsOf<schema::TransposeConvOptions>(op), extent());
  case AVERAGE_POOL_2D:
  case MAX_POOL_2D: {
    OptionsOf<schema::Pool2DOptions> options(op);
    return of(options, {options->filter_height(), options->filter_width()});
  }
  default:
    return std::nullopt;
  }
}

Ints calledBy(const Operator &op) {
  if (op.code == WHILE) {
    OptionsOf<schema::WhileOptions> options(op);
    return {options->cond_subgraph_index(), options->body_subgraph_index()};
  }
  if (op.code == IF) {
    OptionsOf<schema::IfOptions> options(op);
    return {options->then_subgraph_index(), options->else_subgraph_index()};
  }
  if (op.code == CALL_ONCE)
    return {OptionsOf<schema::CallOnceOptions>(op)->init_subgraph_index()};
  return {};
}

} // namespace lathe::tflite::writer
