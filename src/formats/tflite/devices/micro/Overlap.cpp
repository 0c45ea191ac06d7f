#include "formats/tflite/devices/micro/Overlap.h"

#include "formats/tflite/devices/micro/Kernels.h"
#include "formats/tflite/graph/Sliding.h"

namespace lathe::tflite::writer::micro {
namespace {

using enum schema::BuiltinOperator;

int64_t lastAxesBytes(const Slot &slot, size_t axes) {
  return elementCount(IntsRef(slot.shape).take_back(axes)) * byteWidth(slot.dtype);
}

/// Each pixel must be written before the first one that it or a later one reads.
int64_t leadOfWindows(const std::array<Sliding, 2> &windows, const Slot &x, const Slot &y) {
  auto firstRead = [&](int64_t axis, int64_t place) {
    const Sliding &window = windows[axis - 1];
    return std::max<int64_t>(place * window.stride - window.padding(x.shape[axis]), 0);
  };
  int64_t lead = 0, read = lastAxesBytes(x, 1), written = lastAxesBytes(y, 1);
  for (int64_t row = 0; row < y.shape[1]; ++row) {
    int64_t nextRow = row + 1 < y.shape[1] ? firstRead(1, row + 1) * x.shape[2] : INT32_MAX;
    // The distance is linear in the column, but where the window leaves the padding.
    int64_t bend = windows[1].padding(x.shape[2]) / windows[1].stride;
    for (int64_t column : {int64_t{0}, bend, bend + 1, y.shape[2] - 1}) {
      column = std::min(column, y.shape[2] - 1);
      int64_t needed = std::min(firstRead(1, row) * x.shape[2] + firstRead(2, column), nextRow);
      lead = std::max(lead, (row * y.shape[2] + column + 1) * written - needed * read);
    }
  }
  int64_t growth = lastAxesBytes(y, 3) - lastAxesBytes(x, 3);
  return lead + (x.shape[0] - 1) * std::max<int64_t>(growth, 0);
}

std::optional<Overlap> overlapOfWindows(const Operator &op, const Subgraph &graph) {
  // With Helium, CMSIS-NN goes through the whole image once for each so many channels.
  constexpr int64_t kChannelsAtOnce = 124;
  const Slot &x = graph[op.inputs[0]], &y = graph[op.outputs[0]];
  // It does the same for each group of a convolution.
  IntsRef filter = op.code == CONV_2D ? IntsRef(graph[op.inputs[1]].shape) : IntsRef();
  if (op.code == CONV_2D && filter[3] != x.shape[3])
    return std::nullopt;
  // And for each two channels of a convolution over an image of one row.
  if (op.code == CONV_2D && x.dtype == DType::I8 && x.shape[1] * filter[1] == 1 && filter[2] > 1)
    return std::nullopt;
  int64_t lead = leadOfWindows(*slidingOf(op, graph), x, y), channels = x.shape.back();
  if (op.code != DEPTHWISE_CONV_2D || x.dtype != DType::I8 || channels <= kChannelsAtOnce)
    return Overlap{lead};
  // By whole pixels, each channel overwrites only itself.
  return Overlap{static_cast<int64_t>(llvm::alignTo(lead, std::lcm(channels, kAlignment))), true};
}

} // namespace

bool isElementwise(Code code) {
  return llvm::is_contained({ABS,        ADD,        CEIL,
                             COS,        DEQUANTIZE, DIV,
                             ELU,        EXP,        FLOOR,
                             HARD_SWISH, LEAKY_RELU, LOG,
                             LOGISTIC,   MAXIMUM,    MINIMUM,
                             MUL,        NEG,        PRELU,
                             QUANTIZE,   RELU,       RELU6,
                             ROUND,      RSQRT,      SIN,
                             SQRT,       SQUARE,     SQUARED_DIFFERENCE,
                             SUB,        TANH},
                            code);
}

std::optional<Overlap> overlapOf(const Operator &op, size_t position, const Subgraph &graph) {
  if (op.outputs.size() != 1)
    return std::nullopt;
  const Slot &x = graph[op.inputs[position]], &y = graph[op.outputs[0]];
  int64_t growth = std::max<int64_t>(bytesOf(y) - bytesOf(x), 0);
  if (isElementwise(op.code)) {
    // A compiler may take two wider types never to share their bytes.
    bool mayAlias = x.dtype == y.dtype || byteWidth(x.dtype) == 1 || byteWidth(y.dtype) == 1;
    if (!mayAlias || elementCount(x.shape) != elementCount(y.shape))
      return std::nullopt;
    // Kernels that broadcast promise no order.
    auto isWhole = [&](Id id) { return graph[id].shape == y.shape; };
    return Overlap{growth, !llvm::all_of(op.inputs, isWhole)};
  }
  // These copy with memcpy, so each run must lie apart from its copy.
  if (op.code == CONCATENATION) {
    int64_t axis = OptionsOf<schema::ConcatenationOptions>(op)->axis();
    return Overlap{growth + lastAxesBytes(x, x.shape.size() - axis)};
  }
  if (position > 0)
    return std::nullopt;
  switch (op.code) {
  case SLICE:
    return Overlap{lastAxesBytes(y, 1)};
  case PAD:
  case PADV2:
    return Overlap{growth + lastAxesBytes(x, 2)};
  case DYNAMIC_UPDATE_SLICE:
    return op.inputs[0] == op.inputs[1] ? std::nullopt : std::optional(Overlap{0, true});
  case AVERAGE_POOL_2D:
  case CONV_2D:
  case DEPTHWISE_CONV_2D:
  case MAX_POOL_2D:
    return overlapOfWindows(op, graph);
  default:
    return std::nullopt;
  }
}

/// CMSIS-NN's kernels for a filter of one tap go channel by channel. A dilation, which changes
/// nothing for such a filter, chooses the kernel that goes pixel by pixel.
void keepInOrder(Operator &op, const Subgraph &graph) {
  if (op.code != CONV_2D || graph[op.inputs[0]].dtype != DType::I8 ||
      graph[op.inputs[1]].shape[1] * graph[op.inputs[1]].shape[2] > 1)
    return;
  OptionsOf<schema::Conv2DOptions> options(op);
  op.options = optionsOf(schema::CreateConv2DOptions, options->padding(), options->stride_w(),
                         options->stride_h(), op.activation, 2, 2, op.biasType);
}

} // namespace lathe::tflite::writer::micro
