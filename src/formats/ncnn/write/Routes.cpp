#include "formats/ncnn/write/Routes.h"

#include "formats/ncnn/write/Int8Layers.h"
#include "formats/ncnn/write/Precision.h"
#include "formats/ncnn/write/Rulers.h"
#include "ir/analysis/Match.h"
#include "ir/analysis/Work.h"
#include "ir/rewrite/Fold.h"
#include "support/Names.h"

namespace lathe::ncnn {
namespace {

const Route *routeOf(mlir::Operation *op) {
  static const Routes routes = [] {
    Routes all;
    for (auto *add : {addUnary, addBinary, addSelect, addMovement, addGather, addImages,
                      addProducts, addReductions, addRecurrent, addRulers, addSort})
      add(all);
    return all;
  }();
  auto found = routes.find(op->getName().getStringRef());
  return found == routes.end() ? nullptr : &found->second;
}

/// The axes that a blob for the op's tensors needs.
size_t axesNeeded(mlir::Operation *op) {
  if (isa<ReshapeOp>(op) || op->hasTrait<OnImages>())
    return 0;
  size_t most = 0;
  for (Val x : join(Vals(op->getOperands()), Vals(op->getResults())))
    most = std::max(most, solidAxes(x).size());
  return most;
}

bool isConstant(Val x) { return static_cast<bool>(x.constant()); }

/// `op` again, with blobs for the unknown sizes that it takes for data. Nothing if it takes none.
Replacement withMeasuredSizes(mlir::Operation *op, Ranges &ranges) {
  if (!isa<Computation>(op) || isa<IotaOp>(op))
    return {};
  Vals operands(op->getOperands());
  auto data = llvm::MutableArrayRef<Val>(operands).take_front(
      isa<GatherOp, GatherNdOp>(op) ? operands.size() : dataOperandsOf(op).size());
  if (llvm::none_of(data, isSize))
    return {};
  for (Val &x : data)
    x = isSize(x) ? measured(x, ranges) : x;
  return reemit(op, operands);
}

/// The results of an op on constants, unless they are better computed by a layer.
Replacement storedResults(mlir::Operation *op) {
  Vals values;
  for (mlir::Value result : op->getResults()) {
    Tensor tensor = constantValue(result);
    if (!tensor)
      return {};
    values.push_back(constant(tensor));
  }
  // A large constant that repeats itself is again a broadcast.
  return isa<BroadcastOp>(op) && !isConstant(values.front()) ? Replacement() : values;
}

} // namespace

StringRef whyNoBlob(const Spec &spec) {
  double count = elementsIn(spec.sizes());
  return isComplex(spec.dtype) ? "ncnn has no complex numbers"
         : count == 0          ? kNoEmptyBlobs
         : count > INT32_MAX   ? "ncnn's blobs hold fewer than 2^31 elements"
                               : "";
}

Verdict judge(mlir::Operation *op, Ranges &ranges) {
  if (isa<ConstantOp>(op) || op->getNumResults() == 0)
    return Verdict::legal();
  if (isa<RandomOp>(op))
    return Verdict::refuse("ncnn has no random numbers; make them an input");
  if (isa<WhileOp>(op))
    return Verdict::refuse("ncnn has no loops, and no constant limits the trips to a few");
  if (std::optional<Verdict> verdict = judgeInt8(op))
    return *verdict;
  bool readsConstants = isa<Computation>(op) && llvm::all_of(op->getOperands(), isConstant);
  if (Replacement values = readsConstants ? storedResults(op) : Replacement())
    return Verdict::replace(*values);
  if (computesSizes(op))
    return Verdict::legal();
  if (Replacement values = withMeasuredSizes(op, ranges))
    return Verdict::replace(*values);
  for (Val y : op->getResults())
    if (StringRef reason = whyNoBlob(y.spec()); !reason.empty())
      return Verdict::refuse(reason.str());
  const Route *route = routeOf(op);
  if (!route)
    return Verdict::decompose(readsConstants ? kTooLargeToStore.str() : "");
  return axesNeeded(op) > kBlobRank ? Verdict::limitRank(kBlobRank) : route->judge(op, ranges);
}

void translate(mlir::Operation *op, Writer &writer) {
  if (op->getNumResults() == 0 || writer.isPlaced(op->getResult(0)) || computesSizes(op))
    return;
  if (isPartOfInt8Layer(op))
    return;
  // A layer that takes in a scale and a bias leaves the scaled tensor without a blob.
  if (auto next = onlyUser<BinaryOp>(op->getResult(0)); next && writer.isPlaced(next.getResult()))
    return;
  writer.start(sourceName(op->getLoc()), needsOf(op));
  try {
    routeOf(op)->write(op, writer);
  } catch (const Refusal &refusal) {
    refuse("{0} {1} has no ncnn form: {2}", kindOf(op), quoted(sourceName(op->getLoc())),
           refusal.what());
  }
}

bool isTestedForNan(Val x) {
  return reaches(x, [](mlir::Operation *op) {
    auto test = dyn_cast<BinaryOp>(op);
    // A test for finite numbers has become a comparison with infinity.
    return computes(op, Unary::IsNan) ||
           (test && isComparison(test.getFunction()) &&
            (test.getLhs() == test.getRhs() || Val(test.getRhs()).splat() == kInfinity));
  });
}

std::optional<int64_t> varyingAxis(Val constant, int64_t rank) {
  Ints axes = solidAxes(constant);
  if (!constant.constant() || axes.size() != 1 || constant.rank() > rank)
    return std::nullopt;
  return axes.front() + rank - constant.rank();
}

Val fuseActivation(Val y, Params &params) {
  auto fuse = [&](Val result, ActivationCode code, ArrayRef<double> numbers) {
    params[kActivation] = code;
    params[10] = Param::floats(numbers);
    return result;
  };
  if (isTestedForNan(y))
    return y;
  if (auto clamp = onlyUser<ClampOp>(y)) {
    double low = clamp.getMin(), high = clamp.getMax();
    return low == 0 && high == kInfinity
               ? fuse(clamp.getResult(), ActivationCode::Relu, {})
               : fuse(clamp.getResult(), ActivationCode::Clip, {low, high});
  }
  if (auto unary = onlyUser<UnaryOp>(y)) {
    if (unary.getFunction() == Unary::Sigmoid)
      return fuse(unary.getResult(), ActivationCode::Sigmoid, {});
    if (unary.getFunction() == Unary::HardSwish)
      return fuse(unary.getResult(), ActivationCode::HardSwish, {1.0 / 6, 0.5});
  }
  auto leaky = onlyUser<BinaryOp>(y);
  if (computes(leaky, Binary::Prelu) && leaky.getLhs() == y &&
      Val(leaky.getResult()).shape() == y.shape())
    if (std::optional<double> slope = Val(leaky.getRhs()).splat())
      return fuse(leaky.getResult(), ActivationCode::Leaky, *slope);
  return y;
}

ScaleAndBias fuseScaleAndBias(Val y, int64_t axis) {
  int64_t size = y.shape()[axis];
  auto all = [&](float value) { return Tensor::scalar(DType::F32, value).broadcast(size); };
  ScaleAndBias affine{all(1), all(0), y};
  for (auto [function, values] :
       {std::pair(Binary::Mul, &affine.scale), {Binary::Add, &affine.bias}}) {
    auto op = onlyUser<BinaryOp>(affine.result);
    if (computes(op, function) && op.getLhs() == affine.result &&
        varyingAxis(op.getRhs(), y.rank()) == axis && Val(op.getResult()).shape() == y.shape()) {
      *values = Val(op.getRhs()).constant().reshape(size);
      affine.result = op.getResult();
    }
  }
  return affine;
}

} // namespace lathe::ncnn
