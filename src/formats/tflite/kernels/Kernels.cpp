#include "formats/tflite/kernels/Kernels.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

template <typename Key> struct Row {
  Key key;
  Code code;
  /// Those of the builtin's types on which it computes `key`.
  TypeSet types = TypeSet::all();
};

constexpr Row<Unary> kUnaries[] = {
    {Unary::Abs, ABS},       {Unary::Abs, COMPLEX_ABS},
    {Unary::Ceil, CEIL},     {Unary::Cos, COS},
    {Unary::Elu, ELU},       {Unary::Exp, EXP},
    {Unary::Floor, FLOOR},   {Unary::Gelu, GELU},
    {Unary::GeluTanh, GELU}, {Unary::HardSwish, HARD_SWISH},
    {Unary::Imag, IMAG},     {Unary::Log, LOG},
    {Unary::Neg, NEG},       {Unary::Not, LOGICAL_NOT},
    {Unary::Real, REAL},     {Unary::Round, ROUND},
    {Unary::Rsqrt, RSQRT},   {Unary::Sigmoid, LOGISTIC},
    {Unary::Sign, SIGN},     {Unary::Sin, SIN},
    {Unary::Sqrt, SQRT},     {Unary::Square, SQUARE},
    {Unary::Tanh, TANH},
};

constexpr Row<Binary> kBinaries[] = {
    {Binary::Add, ADD},
    {Binary::Sub, SUB},
    {Binary::Mul, MUL},
    {Binary::Div, DIV},
    {Binary::FloorDiv, FLOOR_DIV},
    {Binary::FloorMod, FLOOR_MOD},
    {Binary::Pow, POW},
    {Binary::Atan2, ATAN2},
    {Binary::Min, MINIMUM, {I32, I64}},
    {Binary::Max, MAXIMUM, {I32, I64}},
    {Binary::LooseMin, MINIMUM},
    {Binary::LooseMax, MAXIMUM},
    {Binary::SquaredDifference, SQUARED_DIFFERENCE},
    {Binary::Prelu, PRELU},
    {Binary::And, LOGICAL_AND},
    {Binary::Min, LOGICAL_AND},
    {Binary::LooseMin, LOGICAL_AND},
    {Binary::Or, LOGICAL_OR},
    {Binary::Max, LOGICAL_OR},
    {Binary::LooseMax, LOGICAL_OR},
    {Binary::Xor, NOT_EQUAL, {Bool}},
    {Binary::Xor, BITWISE_XOR},
    {Binary::ShiftRight, RIGHT_SHIFT},
    {Binary::Equal, EQUAL},
    {Binary::NotEqual, NOT_EQUAL},
    {Binary::Less, LESS},
    {Binary::LessEqual, LESS_EQUAL},
    {Binary::Greater, GREATER},
    {Binary::GreaterEqual, GREATER_EQUAL},
};

constexpr Row<Combiner> kReductions[] = {
    {Combiner::Sum, SUM},        {Combiner::Prod, REDUCE_PROD}, {Combiner::Max, REDUCE_MAX},
    {Combiner::Min, REDUCE_MIN}, {Combiner::Max, REDUCE_ANY},   {Combiner::Min, REDUCE_ALL},
    {Combiner::Mean, MEAN},
};
constexpr Row<Combiner> kArgReductions[] = {{Combiner::Max, ARG_MAX}, {Combiner::Min, ARG_MIN}};
constexpr Row<Combiner> kScans[] = {{Combiner::Sum, CUMSUM}};
constexpr Row<Combiner> kPools[] = {{Combiner::Max, MAX_POOL_2D},
                                    {Combiner::Mean, AVERAGE_POOL_2D}};
constexpr Row<Interpolation> kResizes[] = {{Interpolation::Linear, RESIZE_BILINEAR},
                                           {Interpolation::Nearest, RESIZE_NEAREST_NEIGHBOR}};
constexpr Row<bool> kSoftmaxesByLogarithm[] = {{false, SOFTMAX}, {true, LOG_SOFTMAX}};
constexpr Row<Distribution> kRandoms[] = {{Distribution::Uniform, RANDOM_UNIFORM},
                                          {Distribution::Normal, RANDOM_STANDARD_NORMAL}};

constexpr Row<std::pair<double, double>> kClamps[] = {
    {{0, kInfinity}, RELU}, {{0, 6}, RELU6}, {{-1, 1}, RELU_N1_TO_1}, {{0, 1}, RELU_0_TO_1}};

template <typename Op> constexpr StringRef kName = Op::getOperationName();

constexpr Row<StringRef> kOthers[] = {
    {kName<BatchToSpaceOp>, BATCH_TO_SPACE_ND},
    {kName<BitcastOp>, BITCAST},
    {kName<BroadcastOp>, BROADCAST_TO},
    {kName<ConcatOp>, CONCATENATION},
    {kName<ConvTransposeOp>, TRANSPOSE_CONV},
    {kName<DenseOp>, FULLY_CONNECTED},
    {kName<DepthToSpaceOp>, DEPTH_TO_SPACE},
    {kName<DequantizeOp>, DEQUANTIZE},
    {kName<GatherNdOp>, GATHER_ND},
    {kName<GatherOp>, GATHER},
    {kName<IotaOp>, RANGE},
    {kName<LocalNormOp>, LOCAL_RESPONSE_NORMALIZATION},
    {kName<MatMulOp>, BATCH_MATMUL},
    {kName<NonzeroOp>, WHERE},
    {kName<QuantizeOp>, QUANTIZE},
    {kName<ReshapeOp>, RESHAPE},
    {kName<ReverseOp>, REVERSE_V2},
    {kName<SelectOp>, SELECT_V2},
    {kName<ShapeOp>, SHAPE},
    {kName<SpaceToBatchOp>, SPACE_TO_BATCH_ND},
    {kName<SpaceToDepthOp>, SPACE_TO_DEPTH},
    {kName<TileOp>, TILE},
    {kName<TopKOp>, TOPK_V2},
    {kName<TransposeOp>, TRANSPOSE},
    {kName<UniqueOp>, UNIQUE},
    {kName<UpdateSliceOp>, DYNAMIC_UPDATE_SLICE},
};

Code codeOf(ConvOp op) {
  if (op.getStrides().size() == 3)
    return CONV_3D;
  return op.getGroups() > 1 && Val(op.getFilter()).shape().back() == 1 ? DEPTHWISE_CONV_2D
                                                                       : CONV_2D;
}

Code codeOf(PadOp op) {
  if (op.getMode() != PadMode::Constant)
    return MIRROR_PAD;
  return Val(op.getFill()).splat() == 0.0 ? PAD : PADV2;
}

Code codeOf(SliceOp op) {
  bool isDense = llvm::all_of(op.getStrides(), [](int64_t stride) { return stride == 1; });
  return isDense ? SLICE : STRIDED_SLICE;
}

Code codeOf(CastOp op) {
  Val x = op.getInput();
  if (x.dtype() == U64 || op.getTo() == U64)
    return BITCAST;
  return x.dtype() == F16 && op.getTo() == F32 && x.constant() ? DEQUANTIZE : CAST;
}

/// The first builtin for `op` that takes `type`, or just the first.
std::optional<Code> findBuiltin(mlir::Operation *op, std::optional<DType> type) {
  auto offer = [&](Code code, TypeSet types = TypeSet::all()) {
    return !type || (types & builtinOf(code).plain.types).has(*type) ? std::optional(code)
                                                                     : std::nullopt;
  };
  auto find = [&](const auto &rows, auto key) -> std::optional<Code> {
    for (const auto &row : rows)
      if (row.key == key && offer(row.code, row.types))
        return row.code;
    return std::nullopt;
  };
  return llvm::TypeSwitch<mlir::Operation *, std::optional<Code>>(op)
      .Case([&](UnaryOp op) { return find(kUnaries, op.getFunction()); })
      .Case([&](BinaryOp op) {
        bool isLeaky = op.getFunction() == Binary::Prelu && Val(op.getRhs()).splat();
        return isLeaky ? offer(LEAKY_RELU) : find(kBinaries, op.getFunction());
      })
      .Case([&](ClampOp op) { return find(kClamps, std::pair(op.getMin(), op.getMax())); })
      .Case([&](ReduceOp op) { return find(kReductions, op.getCombiner()); })
      .Case([&](ArgReduceOp op) { return find(kArgReductions, op.getCombiner()); })
      .Case([&](ScanOp op) { return find(kScans, op.getCombiner()); })
      .Case([&](PoolOp op) { return find(kPools, op.getCombiner()); })
      .Case([&](ResizeOp op) { return find(kResizes, op.getInterpolation()); })
      .Case<CastOp, ConvOp, PadOp, SliceOp>([&](auto op) { return offer(codeOf(op)); })
      .Case([&](SoftmaxOp op) { return find(kSoftmaxesByLogarithm, op.getLogarithm()); })
      .Case([&](RandomOp op) { return find(kRandoms, op.getDistribution()); })
      .Default([&](mlir::Operation *) { return find(kOthers, op->getName().getStringRef()); });
}

} // namespace

DType dataTypeOf(mlir::Operation *op) { return Val(op->getOperand(isa<SelectOp>(op))).dtype(); }

std::optional<Code> kernelFor(mlir::Operation *op) { return findBuiltin(op, dataTypeOf(op)); }

std::optional<Code> integerKernelFor(mlir::Operation *op) {
  std::optional<Code> code = findBuiltin(op, std::nullopt);
  return code == SQUARE ? MUL : code;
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
