#include "formats/tflite/devices/micro/Rows.h"

#include "formats/tflite/devices/micro/Overlap.h"

namespace lathe::tflite::writer::micro {

using enum schema::BuiltinOperator;

std::optional<RowLayer> RowLayer::of(const Operator &op, const Subgraph &graph) {
  if (op.outputs.size() != 1 || op.inputs.empty() || graph[op.outputs[0]].shape.size() != 4 ||
      graph[op.outputs[0]].shape[0] != 1 || graph[op.outputs[0]].isVariable)
    return std::nullopt;
  IntsRef result = graph[op.outputs[0]].shape;
  RowLayer layer;
  int64_t axis = layer.axis = result[1] > 1 ? 1 : 2;
  layer.resultRows = result[axis];
  layer.operands = {op.code == TRANSPOSE_CONV ? 2 : 0};
  if (isElementwise(op.code) || op.code == CONCATENATION) {
    layer.operands.clear();
    for (auto [position, id] : llvm::enumerate(op.inputs))
      if (IntsRef shape = graph[id].shape;
          std::ssize(shape) >= 4 - axis && shape.end()[axis - 4] > 1)
        layer.operands.push_back(static_cast<int64_t>(position));
  }
  auto isImage = [&](int64_t position) {
    const Slot &x = graph[op.inputs[position]];
    return !x.data && x.shape.size() == 4 && elementCount(IntsRef(x.shape).take_front(axis)) == 1;
  };
  if (layer.resultRows < 2 || layer.operands.empty() || !llvm::all_of(layer.operands, isImage))
    return std::nullopt;
  layer.operandRows = graph[op.inputs[layer.operands[0]]].shape[axis];

  if (std::optional<std::array<Sliding, 2>> windows = slidingOf(op, graph)) {
    layer.window = (*windows)[axis - 1];
    layer.kind = op.code == TRANSPOSE_CONV ? Kind::Spreads : Kind::Slides;
    layer.padding =
        layer.window.padding(op.code == TRANSPOSE_CONV ? layer.resultRows : layer.operandRows);
    // Rows that no filter reaches belong to no operand's row.
    return op.code == TRANSPOSE_CONV && layer.window.extent < layer.window.stride
               ? std::nullopt
               : std::optional(layer);
  }
  if (op.code == RESIZE_NEAREST_NEIGHBOR) {
    // Only for a power of two does the kernel's float arithmetic find the same rows in any strip.
    int64_t factor = layer.resultRows / layer.operandRows;
    layer.kind = Kind::Spreads;
    layer.window = {factor, factor};
    bool repeats = factor * layer.operandRows == layer.resultRows && llvm::isPowerOf2_64(factor) &&
                   !OptionsOf<schema::ResizeNearestNeighborOptions>(op)->align_corners();
    return repeats ? std::optional(layer) : std::nullopt;
  }
  if (op.code == PAD || op.code == PADV2) {
    layer.kind = Kind::Pads;
    layer.padding = graph[op.inputs[1]].data.toVector<int64_t>()[2 * axis];
    return layer;
  }
  bool keepsRows =
      isElementwise(op.code) ||
      (op.code == CONCATENATION && OptionsOf<schema::ConcatenationOptions>(op)->axis() > axis);
  return keepsRows ? std::optional(layer) : std::nullopt;
}

/// The padding that a kernel adds depends on the height, so a strip may need a few more rows for
/// its windows to fall where those of the whole image do.
Cut RowLayer::cutOfWindows(Rows wanted) const {
  int64_t first = std::max<int64_t>(wanted.first * window.stride - padding, 0);
  int64_t end = std::min((wanted.end - 1) * window.stride - padding + window.reach(), operandRows);
  for (int64_t extra = 0; extra <= 2 * (window.stride + window.reach()); ++extra)
    for (int64_t above = 0; above <= std::min(extra, first); ++above) {
      Rows reads = {first - above, std::min(end + extra - above, operandRows)};
      int64_t shift = reads.first + padding - window.padding(reads.count());
      Rows written = {shift / window.stride, shift / window.stride + window.count(reads.count())};
      if (shift % window.stride == 0 && written.first <= wanted.first && written.end >= wanted.end)
        return {reads, written};
    }
  return {{0, operandRows}, {0, resultRows}};
}

Cut RowLayer::cutOfSpreading(Rows wanted) const {
  int64_t stride = window.stride, excess = resultRows - operandRows * stride;
  int64_t first = std::max<int64_t>(wanted.first + padding - window.extent + stride, 0) / stride;
  int64_t end = (wanted.end - 1 + std::max(padding, -excess)) / stride + 1;
  Rows reads = {std::min({first, wanted.first / stride, operandRows - 1}),
                std::min(end, operandRows)};
  return {reads, {reads.first * stride, reads.end * stride + excess}};
}

Cut RowLayer::cutFor(Rows wanted) const {
  switch (kind) {
  case Kind::Same:
    return {wanted, wanted};
  case Kind::Slides:
    return cutOfWindows(wanted);
  case Kind::Spreads:
    return cutOfSpreading(wanted);
  case Kind::Pads: {
    Rows reads = {std::clamp<int64_t>(wanted.first - padding, 0, operandRows - 1),
                  std::clamp<int64_t>(wanted.end - padding, 1, operandRows)};
    return {
        reads,
        {std::min(wanted.first, reads.first + padding), std::max(wanted.end, reads.end + padding)}};
  }
  }
}

Operator RowLayer::adapted(Operator op, const Cut &cut, Subgraph &graph) const {
  auto edit = [&](size_t position, function_ref<void(Ints &)> change) {
    Tensor old = graph[op.inputs[position]].data;
    Ints values = old.toVector<int64_t>();
    change(values);
    op.inputs[position] =
        graph.addConstant(Tensor::of<int64_t>(values, old.shape()).cast(DType::I32), "");
  };
  if (op.code == TRANSPOSE_CONV)
    edit(0, [&](Ints &shape) { shape[axis] = cut.written.count(); });
  if (op.code == RESIZE_NEAREST_NEIGHBOR)
    edit(1, [&](Ints &size) { size[axis - 1] = cut.written.count(); });
  if (kind == Kind::Pads)
    edit(1, [&](Ints &amounts) {
      amounts[2 * axis] = cut.reads.first + padding - cut.written.first;
      amounts[2 * axis + 1] = cut.written.end - cut.reads.end - padding;
    });
  return op;
}

} // namespace lathe::tflite::writer::micro
