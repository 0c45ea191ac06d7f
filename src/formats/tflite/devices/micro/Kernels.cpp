// The facts are from the kernels' source, and the tests hold them against the interpreter.
#include "formats/tflite/devices/micro/Kernels.h"

#include "formats/tflite/graph/Sliding.h"

#include <flatbuffers/flexbuffers.h>

namespace lathe::tflite::writer::micro {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

constexpr TypeSet kNone{}, kF32{F32}, kI8{I8}, kTruth{Bool}, kWords{F32, I32},
    kAll = TypeSet::all();
constexpr TypeSet kWide = kWords | TypeSet{I64}, kMoved = kF32 | kI8, kSliced = kWords | kSigned;

struct Kernel {
  Code code;
  /// Its method of MicroMutableOpResolver, less "Add".
  StringRef name;
  Limits limits;
  /// The bytes of its options with any padding, and of what it keeps whatever its tensors are.
  int options = 0, kept = 0;
};

constexpr Kernel kKernels[] = {
    {ABS, "Abs", {kF32, kSigned}, 0, 32},
    {ADD, "Add", {kWords, kSigned, 4}, 8, 64},
    {ARG_MAX, "ArgMax", {kF32, kI8}, 4},
    {ARG_MIN, "ArgMin", {kF32, kI8}, 4},
    {ASSIGN_VARIABLE, "AssignVariable", {}, 0, 16},
    {AVERAGE_POOL_2D, "AveragePool2D", {kF32, kSigned}, 40, 32},
    {BATCH_MATMUL, "BatchMatMul", {kF32, kSigned, 5}, 3, 32},
    {BATCH_TO_SPACE_ND, "BatchToSpaceNd", {kMoved, kI8, 4}},
    {BROADCAST_TO, "BroadcastTo", {kAll, kAll, 5}},
    {CALL_ONCE, "CallOnce", {}, 4, 16},
    {CAST, "Cast", {kSliced | TypeSet{Bool, U32}, kSigned}, 8},
    {CEIL, "Ceil", {kF32, kNone}},
    {CONCATENATION, "Concatenation", {kWide | kSigned | kTruth, kSigned}, 8, 80},
    {CONV_2D, "Conv2D", {kF32, kSigned}, 28, 80},
    {COS, "Cos", {kF32, kNone}},
    {CUMSUM, "CumSum", {kF32, kNone}, 2},
    {CUSTOM, "DetectionPostprocess", {kF32, kNone}, 0, 128},
    {DEPTHWISE_CONV_2D, "DepthwiseConv2D", {kF32, kSigned}, 28, 80},
    {DEPTH_TO_SPACE, "DepthToSpace", {kMoved, kI8}, 4},
    {DEQUANTIZE, "Dequantize", {kNone, kSigned | kBytes}, 0, 32},
    {DIV, "Div", {kWords, kNone, 4}, 4, 32},
    {DYNAMIC_UPDATE_SLICE, "DynamicUpdateSlice", {kSliced, kSigned}},
    {ELU, "Elu", {kF32, kI8}, 0, 256},
    {EQUAL, "Equal", {kWide | kTruth, kNone, 4}, 0, 32},
    {EXP, "Exp", {kF32, kNone}},
    {FLOOR, "Floor", {kF32, kNone}},
    {FLOOR_MOD, "FloorMod", {kF32, kNone, 4}},
    {FULLY_CONNECTED, "FullyConnected", {kF32, kSigned}, 36, 80},
    {GATHER, "Gather", {kMoved, kI8}, 8},
    {GATHER_ND, "GatherNd", {kMoved, kI8, 5}},
    {GREATER, "Greater", {kWide, kNone, 4}, 0, 32},
    {GREATER_EQUAL, "GreaterEqual", {kWide, kNone, 4}, 0, 32},
    {HARD_SWISH, "HardSwish", {kF32, kI8}, 0, 32},
    {IF, "If", {}, 8, 16},
    {LEAKY_RELU, "LeakyRelu", {kF32, kSigned}, 4, 32},
    {LESS, "Less", {kWide, kNone, 4}, 0, 32},
    {LESS_EQUAL, "LessEqual", {kWide, kNone, 4}, 0, 32},
    {LOG, "Log", {kF32, kNone}},
    {LOGICAL_AND, "LogicalAnd", {kTruth, kNone, 4}},
    {LOGICAL_NOT, "LogicalNot", {kTruth, kNone}},
    {LOGICAL_OR, "LogicalOr", {kTruth, kNone, 4}},
    {LOGISTIC, "Logistic", {kF32, kSigned}, 0, 16},
    {LOG_SOFTMAX, "LogSoftmax", {kF32, kI8}},
    {MAXIMUM, "Maximum", {kWide, kSigned, 5}},
    {MAX_POOL_2D, "MaxPool2D", {kF32, kSigned}, 40, 32},
    {MEAN, "Mean", {kF32, kSigned, 4}, 1, 48},
    {MINIMUM, "Minimum", {kWide, kSigned, 5}},
    {MIRROR_PAD, "MirrorPad", {kMoved, kI8}, 4, 32},
    {MUL, "Mul", {kWords, kSigned, 4}, 4, 48},
    {NEG, "Neg", {kF32, kNone}},
    {NOT_EQUAL, "NotEqual", {kWide | kTruth, kNone, 4}, 0, 32},
    {PAD, "Pad", {kSliced, kSigned, 5}, 0, 64},
    {PADV2, "PadV2", {kSliced, kSigned, 5}, 0, 64},
    {PRELU, "Prelu", {kF32, kI8, 4}, 0, 32},
    {QUANTIZE, "Quantize", {kF32, kSigned | kBytes}, 0, 32},
    {READ_VARIABLE, "ReadVariable"},
    {REDUCE_ALL, "ReduceAll", {kTruth, kNone}, 1, 48},
    {REDUCE_MAX, "ReduceMax", {kF32, kI8}, 1, 48},
    {REDUCE_MIN, "ReduceMin", {kF32, kI8}, 1, 48},
    {RELU, "Relu", {kF32, kSigned}, 0, 32},
    {RELU6, "Relu6", {kF32, kSigned}, 0, 16},
    {RESHAPE, "Reshape", {}, 36},
    {RESIZE_BILINEAR, "ResizeBilinear", {kF32, kI8}, 2},
    {RESIZE_NEAREST_NEIGHBOR, "ResizeNearestNeighbor", {kMoved, kSigned}, 2},
    {REVERSE_V2, "ReverseV2"},
    {ROUND, "Round", {kF32, kNone}},
    {RSQRT, "Rsqrt", {kF32, kI8}, 0, 32},
    {SELECT_V2, "SelectV2", {kF32 | kSigned, kSigned, 5}, 0, 16},
    {SHAPE, "Shape", {}, 4},
    {SIN, "Sin", {kF32, kNone}},
    {SLICE, "Slice", {kSliced | kTruth, kSigned, 5}},
    {SOFTMAX, "Softmax", {kF32, kSigned}, 4, 80},
    {SPACE_TO_BATCH_ND, "SpaceToBatchNd", {kMoved, kI8, 4}, 0, 16},
    {SPACE_TO_DEPTH, "SpaceToDepth", {kMoved, kI8}, 4},
    {SQRT, "Sqrt", {kF32, kNone}},
    {SQUARE, "Square", {kF32, kNone}},
    {SQUARED_DIFFERENCE, "SquaredDifference", {kF32, kI8, 4}, 0, 112},
    {STRIDED_SLICE, "StridedSlice", {kSliced | kTruth, kSigned, 4}, 24, 96},
    {SUB, "Sub", {kWords, kSigned, 4}, 8, 64},
    {SUM, "Sum", {kF32, kSigned}, 1, 48},
    {SVDF, "Svdf", {kF32, kI8}, 12, 48},
    {TANH, "Tanh", {kF32, kSigned}, 0, 16},
    {TRANSPOSE, "Transpose", {kF32 | kSigned, kSigned, 5}},
    {TRANSPOSE_CONV, "TransposeConv", {kF32, kSigned}, 20, 96},
    {UNIDIRECTIONAL_SEQUENCE_LSTM, "UnidirectionalSequenceLSTM", {kF32, kSigned}, 16, 688},
    {VAR_HANDLE, "VarHandle", {}, 20, 16},
    {WHILE, "While", {}, 8, 16},
};

const Kernel &kernelOf(Code code) { return *std::ranges::find(kKernels, code, &Kernel::code); }

Ints detectionScratch(const Operator &op, const Subgraph &graph) {
  flexbuffers::Map options = flexbuffers::GetRoot(op.customOptions).AsMap();
  int64_t count = options["max_detections"].AsInt64(), boxes = graph[op.inputs[0]].shape[1];
  int64_t classes = options["num_classes"].AsInt64(), row = 4 * boxes;
  return {boxes,
          4 * row,
          bytesOf(graph[op.inputs[1]]),
          row,
          row,
          count * row,
          row,
          count * row,
          count * row,
          std::max(classes, count) * row,
          std::min(boxes, count) * row};
}

} // namespace

const Profile kMicro = [] {
  Profile profile = {"TFLite Micro"};
  for (const Kernel &kernel : kKernels) {
    profile.only.push_back(kernel.code);
    Limits &limits = profile.forEach[kernel.code] = kernel.limits;
    if (kernel.code != RESHAPE)
      limits.maxRank = std::min(limits.maxRank, kMostAxes);
  }
  return profile;
}();

StringRef kernelName(const Operator &op) { return kernelOf(op.code).name; }

Footprint footprintOf(const Operator &op, const Subgraph &graph) {
  const Kernel &kernel = kernelOf(op.code);
  Footprint taken = {kernel.options, kernel.kept};
  if (op.inputs.empty() || op.outputs.empty())
    return taken;
  const Slot &x = graph[op.inputs[0]], &y = graph[op.outputs[0]];
  bool isInteger = y.dtype != F32;
  int64_t sizes = aligned(4 * (std::ssize(y.shape) + 1)), axes = 4 * std::ssize(x.shape);
  switch (op.code) {
  case FULLY_CONNECTED:
    if (graph[op.inputs[1]].quantization.scales.size() <= 1)
      break;
    [[fallthrough]];
  case CONV_2D:
  case DEPTHWISE_CONV_2D:
  case TRANSPOSE_CONV:
    // A multiplier and a shift for each channel.
    taken.kept += 2 * aligned(4 * y.shape.back());
    if (op.code == TRANSPOSE_CONV && isInteger)
      taken.scratch = {4 * bytesOf(y)};
    break;
  case BATCH_MATMUL:
    taken.kept += sizes + (isInteger ? 32 : 0);
    break;
  case DEPTH_TO_SPACE:
  case GATHER:
  case GATHER_ND:
  case SPACE_TO_DEPTH:
    taken.kept += sizes;
    break;
  case LOG_SOFTMAX:
    taken.kept += isInteger ? 48 : 0;
    break;
  case SOFTMAX:
    // Two tables of 513 entries.
    taken.kept += y.dtype == I16 ? 2 * aligned(1026) : 0;
    break;
  case MEAN:
  case SUM:
    if (isInteger)
      taken.scratch = {4 * elementCount(y.shape)};
    [[fallthrough]];
  case REDUCE_ALL:
  case REDUCE_MAX:
  case REDUCE_MIN:
    taken.scratch.append({axes, bytesOf(graph[op.inputs[1]])});
    break;
  case MIRROR_PAD:
    taken.scratch = {axes, axes};
    break;
  case SVDF:
    taken.scratch = {4 * x.shape[0] * graph[op.inputs[1]].shape[0]};
    if (isInteger)
      taken.scratch.push_back(4 * elementCount(y.shape));
    break;
  case UNIDIRECTIONAL_SEQUENCE_LSTM:
    taken.scratch.assign(4, bytesOf(graph[op.inputs[kLstmMemory]]));
    break;
  case CUSTOM:
    taken.scratch = detectionScratch(op, graph);
    break;
  default:
    break;
  }
  return taken;
}

int64_t cmsisBytes(const Graph &graph) {
  // For a larger record of each kernel, with the handles of its buffers, and for rounding.
  constexpr int64_t kRecordBytes = 96, kLstmRecordBytes = 1024, kHeliumBytesForTap = 4 * 124;
  int64_t kept = 0, scratch = 0;
  for (const Subgraph &subgraph : graph.subgraphs)
    for (const Operator &op : subgraph.operators) {
      if (op.outputs.empty() || op.inputs.empty())
        continue;
      const Slot &y = subgraph[op.outputs[0]];
      if (!y.quantization || y.shape.empty())
        continue;
      IntsRef filter = subgraph[op.inputs[std::min<size_t>(op.inputs.size() - 1, 1)]].shape;
      int64_t sums = 4 * y.shape.back(), own = 0, width = byteWidth(y.dtype);
      switch (op.code) {
      case CONV_2D:
        // Four windows, laid out in a row.
        own = 4 * width * aligned(filter[1] * filter[2] * subgraph[op.inputs[0]].shape[3]);
        break;
      case DEPTHWISE_CONV_2D:
        own = filter[1] * filter[2] * (kHeliumBytesForTap + 2 * filter[3]);
        break;
      case TRANSPOSE_CONV:
        own =
            elementCount(filter) + 4 * aligned(elementCount(filter.drop_front())) +
            sums * (y.shape[2] + filter[2]) * (filter[1] + slidingOf(op, subgraph)->front().stride);
        break;
      case AVERAGE_POOL_2D:
      case BATCH_MATMUL:
        own = std::max(sums, op.code == BATCH_MATMUL ? 4 * *llvm::max_element(filter) : 0);
        break;
      case FULLY_CONNECTED:
      case SVDF:
        kept += 4 * filter[0];
        own = 8 * filter[0] + (y.shape.size() > 2 ? 4 * filter[1] : 0);
        break;
      case UNIDIRECTIONAL_SEQUENCE_LSTM:
        kept += kLstmRecordBytes + 8 * width * aligned(sums);
        own = 4 * aligned(bytesOf(subgraph[op.inputs[kLstmMemory]]));
        break;
      default:
        kept += op.code == SOFTMAX ? kRecordBytes : 0;
        continue;
      }
      kept += kRecordBytes;
      scratch = std::max(scratch, own);
    }
  return aligned(kept) + aligned(scratch);
}

} // namespace lathe::tflite::writer::micro
