#include "formats/tflite/devices/gpu/Routes.h"

namespace lathe::tflite::writer::gpu {
namespace {

/// Whether `holds` for the ops that computed the elements of `x`, which a few may have moved since.
bool comesFrom(Val x, function_ref<bool(mlir::Operation *)> holds, int depth = 6) {
  mlir::Operation *op = x.getDefiningOp();
  if (!op || holds(op))
    return op != nullptr;
  auto padding = dyn_cast<PadOp>(op);
  bool moves = op->hasTrait<MovesElements>() || isa<PoolOp>(op) ||
               (padding && Val(padding.getFill()).splat() == 0.0);
  return moves && depth > 0 && llvm::all_of(dataOperandsOf(op), [&](Val source) {
           return comesFrom(source, holds, depth - 1);
         });
}

/// The maximum along `axes`, which stay. It need not keep NaN.
Val looseGreatest(Val x, IntsRef axes) {
  Spec result(x.dtype(), pick(x.dims(), otherAxes(axes, x.rank())));
  return expandAxes(builtin(Code::REDUCE_MAX, {x, intsConstant(axes)}, result)[0], axes);
}

/// The kernel's maximum starts from -10000.
Route routePool(PoolOp op) {
  auto isBounded = [](mlir::Operation *source) {
    constexpr double kStart = -10000;
    if (auto activation = dyn_cast<ClampOp>(source))
      return activation.getMin() >= kStart;
    if (Quantization grid = isa<DequantizeOp>(source) ? quantizationOf(source) : Quantization())
      return -255 * *llvm::max_element(grid.scales) >= kStart;
    using enum Unary;
    return computes(source, {Abs, Square, Exp, Sigmoid, Tanh, Elu, Gelu, GeluTanh, HardSwish});
  };
  if (op.getCombiner() != Combiner::Max || comesFrom(op.getInput(), isBounded))
    return std::nullopt;
  Val x = op.getInput();
  Dims dims = x.dims();
  Window window = Window::of(op);
  if (window.same)
    window = window.withSamePadding(ArrayRef(dims).drop_front().drop_back(), op.getExtent());
  for (int64_t axis : range(window.rank())) {
    Window along = Window::plain(window.rank());
    Ints line(window.rank(), 1);
    line[axis] = op.getExtent()[axis];
    for (auto member : {&Window::strides, &Window::dilations, &Window::low, &Window::high})
      (along.*member)[axis] = (window.*member)[axis];
    Vals taps = windowTaps(x, line, along, -kInfinity);
    x = std::accumulate(taps.begin() + 1, taps.end(), taps.front(), looseMax);
  }
  return Verdict::replace(x);
}

/// The kernel gives NaN for a row that holds -inf, as a mask may in float16.
Route routeSoftmax(SoftmaxOp op) {
  Val x = op.getInput();
  if (x.rank() > 4)
    return Verdict::limitRank(4);
  while (BinaryOp step = x.getDefiningOp<BinaryOp>()) {
    auto isModest = [](double value) { return std::abs(value) < 1000; };
    if (!computes(step, {Binary::Add, Binary::Mul}) || !isConstantWhere(step.getRhs(), isModest))
      break;
    x = step.getLhs();
  }
  auto isFinite = [](mlir::Operation *source) {
    bool hasFloor = computes(source, Binary::LooseMax) &&
                    Val(source->getOperand(1)).splat().value_or(-kInfinity) > -kLargestHalf;
    return hasFloor || source->hasTrait<SumsProducts>() || isa<DequantizeOp>(source);
  };
  if (op.getLogarithm() || comesFrom(x, isFinite))
    return std::nullopt;
  x = op.getInput();
  return Verdict::replace(
      softmax(looseMax(x - looseGreatest(x, op.getAxis()), -10000), op.getAxis()));
}

/// Squares overflow float16 from 256 on, so each row is first brought within 1.
Route routeNorm(NormOp op) {
  Val x = op.getInput();
  IntsRef axes = op.getAxes();
  if (x.rank() > 4)
    return Verdict::limitRank(4);
  Val y = op.getCentered() ? x - reduce(Combiner::Mean, x, axes, true) : x;
  double least = std::sqrt(op.getEpsilon());
  Val size = looseMax(looseGreatest(abs(y), axes), std::max(least, 0x1p-14));
  y = y / size;
  Val variance = reduce(Combiner::Mean, square(y), axes, true) + square(least / size);
  return Verdict::replace(y / sqrt(variance));
}

/// The kernel does not broadcast.
Route routeMatMul(MatMulOp op) {
  Val a = op.getLhs(), b = op.getRhs(), y = op.getResult();
  IntsRef batch = y.shape().drop_back(2);
  if (y.rank() <= 4 && a.shape().drop_back(2) == batch && b.shape().drop_back(2) == batch)
    return std::nullopt;
  bool sharesRhs = elementCount(b.shape().drop_back(2)) == 1 && !op.getTransposeLhs();
  auto inOneBatch = [&](Val x) {
    IntsRef matrix = x.shape().take_back(2);
    return sharesRhs ? reshape(x, {-1, matrix[1]})
                     : reshape(broadcast(x, join(batch, matrix)), {-1, matrix[0], matrix[1]});
  };
  return Verdict::replace(reshape(
      matmul(inOneBatch(a), inOneBatch(b), op.getTransposeLhs(), op.getTransposeRhs()), y.sizes()));
}

Route routeConv(ConvOp op) {
  Val x = op.getInput(), filter = op.getFilter();
  Window window = Window::of(op);
  int64_t outputs = filter.shape().front(), groups = op.getGroups();
  // Some depthwise kernels mix up the channels if each input has several filters.
  if (groups > 1 && filter.shape().back() == 1) {
    if (groups == outputs)
      return std::nullopt;
    Val repeated = gather(x, iota(outputs) / (outputs / groups), -1);
    return Verdict::replace(conv(repeated, filter, window, outputs, op.getBias()));
  }
  // A quantized filter of one tap is taken for a dense layer's weights.
  IntsRef extent = filter.shape().drop_front().drop_back();
  if (filter.constant() || elementCount(extent) > 1)
    return std::nullopt;
  if (groups > 1)
    return Verdict::decompose();
  if (window.strides == Ints(window.rank(), 1))
    return std::nullopt;
  return Verdict::replace(conv(windowTaps(x, extent, window)[0], filter,
                               Window::plain(window.rank()), 1, op.getBias()));
}

Route routeConvTranspose(ConvTransposeOp op) {
  Window window = Window::of(op);
  bool hasKernel = window.rank() == 2 && op.getGroups() == 1 && window.dilations == Ints{1, 1};
  return hasKernel && !isCutRightlyOnGpu(op) ? replaceWith(cutFromWhole(op)) : std::nullopt;
}

/// Weights that would not fit one buffer are halved.
Route routeWeights(mlir::Operation *op) {
  Vals operands(op->getOperands());
  if (operands.size() > 2 && !isStored(operands[2]))
    return Verdict::replace(reemit(op, {operands[0], operands[1]})[0] + operands[2]);
  if (!isStored(operands[1]))
    return isa<ConvOp>(op) && llvm::cast<ConvOp>(op).getGroups() == 1 ? std::nullopt
                                                                      : Route(Verdict::decompose());
  int64_t outputs = operands[1].shape()[0];
  if (!isa<DenseOp>(op) || elementCount(operands[1].shape()) < kMostElements * 0.9 || outputs == 1)
    return std::nullopt;
  Vals first = operands, second = operands;
  for (size_t position = 1; position < operands.size(); ++position)
    std::tie(first[position], second[position]) = halves(operands[position], 0);
  return Verdict::replace(concat({reemit(op, first)[0], reemit(op, second)[0]}, -1));
}

/// One kernel takes a slope for each channel. The other gives the greater of x and its multiple.
Route routePrelu(BinaryOp op) {
  Val x = op.getLhs(), slope = op.getRhs();
  bool fits = slope.constant() && x.rank() > 0 && x.shape() == Val(op.getResult()).shape() &&
              slope.rank() > 0 && slope.shape().back() == x.shape().back() &&
              elementCount(slope.shape()) == x.shape().back();
  if (std::optional<double> only = slope.splat())
    fits = *only >= 0 && *only <= 1;
  return fits ? std::nullopt : Route(Verdict::replace(select(less(x, 0), x * slope, x)));
}

} // namespace

Route routeLayer(mlir::Operation *op) {
  if (dataTypeOf(op) != DType::F32)
    return std::nullopt;
  if (Route route = op->hasTrait<HasWeights>() ? routeWeights(op) : std::nullopt)
    return route;
  if (computes(op, Binary::Prelu))
    return routePrelu(llvm::cast<BinaryOp>(op));
  return llvm::TypeSwitch<mlir::Operation *, Route>(op)
      .Case([](PoolOp op) { return routePool(op); })
      .Case([](SoftmaxOp op) { return routeSoftmax(op); })
      .Case([](NormOp op) { return routeNorm(op); })
      .Case([](MatMulOp op) { return routeMatMul(op); })
      .Case([](ConvOp op) { return routeConv(op); })
      .Case([](ConvTransposeOp op) { return routeConvTranspose(op); })
      .Default(std::nullopt);
}

} // namespace lathe::tflite::writer::gpu
