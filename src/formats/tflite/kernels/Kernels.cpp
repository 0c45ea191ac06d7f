// The rows leave out what only newer runtimes have, or older ones crash on, where another route is
// as good. They also leave out 8- and 16-bit arithmetic, whose kernels read their tensors as
// quantized.
#include "formats/tflite/kernels/Kernels.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

constexpr TypeSet kF32{F32}, kTruth{Bool}, kWords{F32, I32}, kWide{F32, I32, I64};
constexpr TypeSet kNumbers = kWide | TypeSet{I8, U8}, kPlain = kNumbers | TypeSet{Bool, I16};
constexpr TypeSet kComplexes{C64, C128};
constexpr TypeSet kAll = kPlain | kComplexes | TypeSet{U16, U32, U64, F16, BF16, F64};

template <typename Key> struct Row {
  Key key;
  BuiltinKernel kernel;
};

constexpr Row<Unary> kUnaries[] = {
    {Unary::Abs, {ABS, kF32}},         {Unary::Abs, {COMPLEX_ABS, kComplexes}},
    {Unary::Ceil, {CEIL, kF32}},       {Unary::Cos, {COS, kF32}},
    {Unary::Elu, {ELU, kF32}},         {Unary::Exp, {EXP, kF32}},
    {Unary::Floor, {FLOOR, kF32}},     {Unary::Gelu, {GELU, kF32}},
    {Unary::GeluTanh, {GELU, kF32}},   {Unary::HardSwish, {HARD_SWISH, kF32}},
    {Unary::Imag, {IMAG, kComplexes}}, {Unary::Log, {LOG, kF32}},
    {Unary::Neg, {NEG, kWide}},        {Unary::Not, {LOGICAL_NOT, kTruth}},
    {Unary::Real, {REAL, kComplexes}}, {Unary::Round, {ROUND, kF32}},
    {Unary::Rsqrt, {RSQRT, kF32}},     {Unary::Sigmoid, {LOGISTIC, kF32}},
    {Unary::Sign, {SIGN, kWords}},     {Unary::Sin, {SIN, kF32}},
    {Unary::Sqrt, {SQRT, kF32}},       {Unary::Square, {SQUARE, kF32}},
    {Unary::Tanh, {TANH, kF32}},
};

constexpr Row<Binary> kBinaries[] = {
    {Binary::Add, {ADD, kWide, 6}},
    {Binary::Sub, {SUB, kWide, 5}},
    {Binary::Mul, {MUL, kWide, 4}},
    {Binary::Div, {DIV, kWords, 5}},
    {Binary::FloorDiv, {FLOOR_DIV, {I32}, 4}},
    {Binary::FloorMod, {FLOOR_MOD, kWide, 4}},
    {Binary::Pow, {POW, kF32, 4}},
    {Binary::Atan2, {ATAN2, kF32}},
    {Binary::Min, {MINIMUM, {I32, I64}, 5}},
    {Binary::Max, {MAXIMUM, {I32, I64}, 5}},
    {Binary::LooseMin, {MINIMUM, kWide, 5}},
    {Binary::LooseMax, {MAXIMUM, kWide, 5}},
    {Binary::SquaredDifference, {SQUARED_DIFFERENCE, kF32, 4}},
    {Binary::Prelu, {PRELU, kF32, 4}},
    {Binary::And, {LOGICAL_AND, kTruth, 4}},
    {Binary::Min, {LOGICAL_AND, kTruth, 4}},
    {Binary::LooseMin, {LOGICAL_AND, kTruth, 4}},
    {Binary::Or, {LOGICAL_OR, kTruth, 4}},
    {Binary::Max, {LOGICAL_OR, kTruth, 4}},
    {Binary::LooseMax, {LOGICAL_OR, kTruth, 4}},
    {Binary::Xor, {NOT_EQUAL, kTruth, 4}},
    {Binary::Xor, {BITWISE_XOR, {I32}, 4}},
    {Binary::ShiftRight, {RIGHT_SHIFT, {I32, U32}, 4}},
    {Binary::Equal, {EQUAL, kWide | kTruth, 4}},
    {Binary::NotEqual, {NOT_EQUAL, kWide | kTruth, 4}},
    {Binary::Less, {LESS, kWide, 4}},
    {Binary::LessEqual, {LESS_EQUAL, kWide, 4}},
    {Binary::Greater, {GREATER, kWide, 4}},
    {Binary::GreaterEqual, {GREATER_EQUAL, kWide, 4}},
};

constexpr Row<Combiner> kReductions[] = {
    {Combiner::Sum, {SUM, kWide, kXnnpackRank}},
    {Combiner::Prod, {REDUCE_PROD, kWide}},
    {Combiner::Max, {REDUCE_MAX, kWide, kXnnpackRank}},
    {Combiner::Min, {REDUCE_MIN, kWide, kXnnpackRank}},
    {Combiner::Max, {REDUCE_ANY, kTruth}},
    {Combiner::Min, {REDUCE_ALL, kTruth}},
    {Combiner::Mean, {MEAN, kF32, kXnnpackRank}},
};
constexpr Row<Combiner> kArgReductions[] = {{Combiner::Max, {ARG_MAX, kWords}},
                                            {Combiner::Min, {ARG_MIN, kWords}}};
constexpr Row<Combiner> kScans[] = {{Combiner::Sum, {CUMSUM, kWide}}};
constexpr Row<Combiner> kPools[] = {{Combiner::Max, {MAX_POOL_2D, kF32}},
                                    {Combiner::Mean, {AVERAGE_POOL_2D, kF32}}};
constexpr Row<Interpolation> kResizes[] = {
    {Interpolation::Linear, {RESIZE_BILINEAR, kF32}},
    {Interpolation::Nearest, {RESIZE_NEAREST_NEIGHBOR, {F32, I8, U8}}}};
constexpr Row<bool> kPadsByMirroring[] = {{false, {PAD, kNumbers, 5}},
                                          {true, {MIRROR_PAD, kNumbers}}};
constexpr Row<bool> kSoftmaxesByLogarithm[] = {{false, {SOFTMAX, kF32, kXnnpackRank}},
                                               {true, {LOG_SOFTMAX, kF32}}};
constexpr Row<Distribution> kRandoms[] = {{Distribution::Uniform, {RANDOM_UNIFORM, kAll}},
                                          {Distribution::Normal, {RANDOM_STANDARD_NORMAL, kAll}}};

constexpr Row<std::pair<double, double>> kClamps[] = {{{0, kInfinity}, {RELU, kF32}},
                                                      {{0, 6}, {RELU6, kF32}},
                                                      {{-1, 1}, {RELU_N1_TO_1, kF32}},
                                                      {{0, 1}, {RELU_0_TO_1, kF32}}};

template <typename Op> constexpr StringRef kName = Op::getOperationName();

constexpr Row<StringRef> kOthers[] = {
    {kName<BatchToSpaceOp>, {BATCH_TO_SPACE_ND, kNumbers}},
    {kName<BitcastOp>, {BITCAST, kAll}},
    {kName<BroadcastOp>, {BROADCAST_TO, kPlain, 8}},
    {kName<CastOp>, {CAST, kAll}},
    {kName<ConcatOp>, {CONCATENATION, kPlain, kXnnpackRank}},
    {kName<ConvOp>, {CONV_2D, kF32}},
    {kName<ConvTransposeOp>, {TRANSPOSE_CONV, kF32}},
    {kName<DenseOp>, {FULLY_CONNECTED, kF32, kXnnpackRank}},
    {kName<DepthToSpaceOp>, {DEPTH_TO_SPACE, kNumbers}},
    {kName<DequantizeOp>, {DEQUANTIZE, kAll}},
    {kName<GatherNdOp>, {GATHER_ND, kPlain}},
    {kName<GatherOp>, {GATHER, kPlain}},
    {kName<IotaOp>, {RANGE, kAll}},
    {kName<LocalNormOp>, {LOCAL_RESPONSE_NORMALIZATION, kF32}},
    {kName<MatMulOp>, {BATCH_MATMUL, kF32, 5}},
    {kName<NonzeroOp>, {WHERE, kTruth}},
    {kName<QuantizeOp>, {QUANTIZE, kF32}},
    {kName<ReshapeOp>, {RESHAPE, kAll}},
    {kName<ReverseOp>, {REVERSE_V2, kPlain, 8}},
    {kName<SelectOp>, {SELECT_V2, kPlain, 5}},
    {kName<ShapeOp>, {SHAPE, kAll}},
    {kName<SliceOp>, {SLICE, kPlain, 5}},
    {kName<SpaceToBatchOp>, {SPACE_TO_BATCH_ND, kNumbers}},
    {kName<SpaceToDepthOp>, {SPACE_TO_DEPTH, kNumbers}},
    {kName<TileOp>, {TILE, kNumbers | kTruth}},
    {kName<TopKOp>, {TOPK_V2, {I32, I64}}},
    {kName<TransposeOp>, {TRANSPOSE, kPlain, 6}},
    {kName<UniqueOp>, {UNIQUE, kNumbers}},
    {kName<UpdateSliceOp>, {DYNAMIC_UPDATE_SLICE, kWide | TypeSet{Bool, I8}}},
};

} // namespace

DType dataTypeOf(mlir::Operation *op) { return Val(op->getOperand(isa<SelectOp>(op))).dtype(); }

std::optional<BuiltinKernel> kernelFor(mlir::Operation *op) {
  auto find = [&](const auto &rows, auto key) -> std::optional<BuiltinKernel> {
    for (const auto &row : rows)
      if (row.key == key && row.kernel.types.has(dataTypeOf(op)))
        return row.kernel;
    return std::nullopt;
  };
  return llvm::TypeSwitch<mlir::Operation *, std::optional<BuiltinKernel>>(op)
      .Case([&](UnaryOp op) { return find(kUnaries, op.getFunction()); })
      .Case([&](BinaryOp op) { return find(kBinaries, op.getFunction()); })
      .Case([&](ClampOp op) { return find(kClamps, std::pair(op.getMin(), op.getMax())); })
      .Case([&](ReduceOp op) { return find(kReductions, op.getCombiner()); })
      .Case([&](ArgReduceOp op) { return find(kArgReductions, op.getCombiner()); })
      .Case([&](ScanOp op) { return find(kScans, op.getCombiner()); })
      .Case([&](PoolOp op) { return find(kPools, op.getCombiner()); })
      .Case([&](ResizeOp op) { return find(kResizes, op.getInterpolation()); })
      .Case([&](PadOp op) { return find(kPadsByMirroring, op.getMode() != PadMode::Constant); })
      .Case([&](SoftmaxOp op) { return find(kSoftmaxesByLogarithm, op.getLogarithm()); })
      .Case([&](RandomOp op) { return find(kRandoms, op.getDistribution()); })
      .Default([&](mlir::Operation *) { return find(kOthers, op->getName().getStringRef()); });
}

Vals builtin(Code code, ArrayRef<Val> inputs, ArrayRef<Spec> results) {
  return custom(schema::EnumNameBuiltinOperator(code), inputs, results,
                Emitter::current().builder.getI32IntegerAttr(static_cast<int32_t>(code)));
}

Val pointwiseBuiltin(Code code, ArrayRef<Val> inputs, DType result) {
  Dims shape;
  for (Val input : inputs)
    shape = broadcastDims(shape, input.dims());
  return builtin(code, inputs, Spec(result, shape)).front();
}

std::optional<Code> builtinCodeOf(mlir::Operation *op) {
  if (auto custom = dyn_cast<CustomOp>(op))
    if (auto code = dyn_cast<mlir::IntegerAttr>(custom.getOptions()))
      return static_cast<Code>(code.getInt());
  return std::nullopt;
}

Quantization quantizationOf(mlir::Operation *op) {
  Val input = op->getOperand(0), result = op->getResult(0);
  Tensor scale = Val(op->getOperand(1)).constant(), zeroPoint = Val(op->getOperand(2)).constant();
  if (!scale || !zeroPoint || input.rank() != result.rank() ||
      !TypeSet{I8, U8, I16}.has(zeroPoint.dtype()))
    return {};
  Ints axes, channels(input.rank(), 1);
  for (const Tensor &tensor : {scale, zeroPoint})
    for (int64_t back = 1; back <= tensor.rank(); ++back)
      if (int64_t axis = input.rank() - back; tensor.dim(-back) != channels[axis]) {
        if (tensor.dim(-back) == 1)
          continue;
        channels[axis] = tensor.dim(-back);
        axes.push_back(axis);
      }
  // Only weights have kernels with a scale for each channel.
  bool isWeight = isa<DequantizeOp>(op) && input.constant() && byteWidth(input.dtype()) == 1;
  if (axes.size() > isWeight || (!axes.empty() && input.shape() != result.shape()))
    return {};
  auto scales = scale.broadcast(channels).toVector<float>();
  auto zeroPoints = zeroPoint.broadcast(channels).toVector<int64_t>();
  Quantization found{{scales.begin(), scales.end()},
                     {zeroPoints.begin(), zeroPoints.end()},
                     axes.empty() ? 0 : static_cast<int32_t>(axes.front())};
  bool hasScales = llvm::all_of(scales, [](float step) { return std::isnormal(step) && step > 0; });
  return hasScales && (zeroPoint.dtype() != I16 || found.isSymmetric()) ? found : Quantization();
}

} // namespace lathe::tflite::writer
