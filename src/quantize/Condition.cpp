#include "quantize/Condition.h"

#include "ir/Build.h"
#include "ir/Ops.h"
#include "ir/Rewrite.h"
#include "quantize/Roles.h"
#include "llvm/ADT/SetVector.h"

namespace lathe::quant {
namespace {

using Operations = llvm::SmallSetVector<mlir::Operation *, 4>;

/// The ops at which `value` arrives through ops that it `passes`. Empty unless all are `ends`.
Operations destinations(mlir::Value value, function_ref<bool(mlir::OpOperand &)> ends,
                        function_ref<bool(mlir::OpOperand &)> passes) {
  Operations found;
  llvm::SmallSetVector<mlir::Value, 8> reached;
  reached.insert(value);
  for (size_t next = 0; next < reached.size(); ++next)
    for (mlir::OpOperand &use : reached[next].getUses()) {
      if (ends(use))
        found.insert(use.getOwner());
      else if (passes(use))
        reached.insert(use.getOwner()->getResult(0));
      else if (!isa<ShapeOp>(use.getOwner()))
        return {};
    }
  return found;
}

bool isBinary(mlir::Operation *op, Binary function) {
  auto binary = dyn_cast<BinaryOp>(op);
  return binary && binary.getFunction() == function;
}

/// A constant at or below this is a mask.
constexpr float kMasked = -5000;

bool carriesMask(mlir::OpOperand &use) {
  mlir::Operation *op = use.getOwner();
  return isBinary(op, Binary::Add) || isa<SelectOp, ReshapeOp, TransposeOp, BroadcastOp>(op);
}

/// Whether `use` of a constant adds it, selects it, or multiplies it by zeros and ones.
bool startsMask(mlir::OpOperand &use, const Calibration &calibration) {
  if (!isBinary(use.getOwner(), Binary::Mul))
    return carriesMask(use);
  const Statistics &factor = calibration.of(use.getOwner()->getOperand(1 - use.getOperandNumber()));
  return factor.low >= 0 && factor.high == 1 && factor.lowestAbove(0) > 0.98;
}

/// Whether scaling each channel of the operand by a positive factor does the same to the result.
bool keepsChannelScales(mlir::OpOperand &use) {
  mlir::Operation *op = use.getOwner();
  if (use.getOperandNumber() != 0)
    return false;
  Val x = use.get();
  return llvm::TypeSwitch<mlir::Operation *, bool>(op)
      .Case([](ClampOp op) { return op.getMin() == 0 && op.getMax() == kInfinity; })
      .Case([](BinaryOp op) {
        return op.getFunction() == Binary::Prelu && Val(op.getRhs()).constant() &&
               op.getLhs().getType() == op.getResult().getType();
      })
      .Case([&](ReduceOp op) {
        return op.getCombiner() != Combiner::Prod &&
               !llvm::is_contained(op.getAxes(), x.rank() - 1);
      })
      .Case<PadOp, ReshapeOp, PoolOp, ResizeOp>([&](mlir::Operation *) {
        Val y = op->getResult(0);
        return roleOf(op, DType::I8) != Role::None && y.rank() > 0 &&
               y.shape().back() == x.shape().back();
      })
      .Default(false);
}

bool isPlainLayer(mlir::Operation *op) {
  return roleOf(op, DType::I8) == Role::Weighted && Val(op->getOperand(1)).constant();
}

/// Multiplies a constant operand by `factors`, which broadcast to it.
void scaleOperand(mlir::Operation *op, unsigned position, const Tensor &factors) {
  Emitter before(op);
  op->setOperand(position, constant(weightsOf(op->getOperand(position))) * constant(factors));
}

/// `factors` has one for each input channel.
void scaleInputs(mlir::Operation *op, const Tensor &factors) {
  IntsRef shape = Val(op->getOperand(1)).shape();
  int64_t inputs = shape.back(), groups = factors.size() / inputs;
  Ints spread(shape.size(), 1);
  spread.front() = groups == 1 ? 1 : shape.front();
  spread.back() = inputs;
  Tensor byGroup = factors.reshape({groups, 1, inputs});
  scaleOperand(op, 1, byGroup.broadcast({groups, spread.front() / groups, inputs}).reshape(spread));
}

void equalizeAfter(mlir::Operation *layer, const Calibration &calibration) {
  Operations readers = destinations(
      layer->getResult(0),
      [](mlir::OpOperand &use) {
        return use.getOperandNumber() == 0 && isPlainLayer(use.getOwner());
      },
      keepsChannelScales);
  Val weights = layer->getOperand(1);
  std::vector<float> peaks(weights.shape().front());
  // A depthwise layer has a scale for each channel, so it takes any factor for free. Other layers
  // pay in the precision of their weights, so they take only a root of it.
  double strength = 1;
  for (mlir::Operation *reader : readers) {
    const Statistics &seen = calibration.of(reader->getOperand(0));
    if (!seen.hasRange())
      return;
    for (auto [peak, own] : llvm::zip(peaks, seen.peaks))
      peak = std::max(peak, own);
    if (Val(reader->getOperand(1)).shape().back() > 1)
      strength = 0.25;
  }
  float top = peaks.empty() ? 0 : *llvm::max_element(peaks);
  if (top == 0)
    return;
  // A channel that the samples hardly woke may be strong on other inputs.
  constexpr float kMostGain = 16;
  std::vector<float> gains, losses;
  for (float peak : peaks) {
    float room = peak == 0 ? 1 : std::min(top / peak, kMostGain);
    gains.push_back(static_cast<float>(std::pow(room, strength)));
    losses.push_back(1 / gains.back());
  }
  Ints column(weights.rank(), 1);
  column[0] = std::ssize(gains);
  scaleOperand(layer, 1, Tensor::of<float>(gains, column));
  if (layer->getNumOperands() > 2)
    scaleOperand(layer, 2, Tensor::of<float>(gains));
  for (mlir::Operation *reader : readers)
    scaleInputs(reader, Tensor::of<float>(losses));
}

} // namespace

void preferIntegerKernels(Function function) {
  rewrite(function, [](mlir::Operation *op) -> Replacement {
    if (op->getNumResults() != 1 || Val(op->getResult(0)).dtype() != DType::F32)
      return {};
    if (auto unary = dyn_cast<UnaryOp>(op); unary && unary.getFunction() == Unary::Square)
      return squaredDifference(unary.getInput(), 0);
    if (isBinary(op, Binary::Div) && Val(op->getOperand(1)).constant())
      return mul(op->getOperand(0), div(1, op->getOperand(1)));
    return {};
  });
}

void shrinkMasks(Function function, const Calibration &calibration) {
  auto isSoftmax = [](mlir::OpOperand &use) {
    auto softmax = dyn_cast<SoftmaxOp>(use.getOwner());
    return softmax && !softmax.getLogarithm();
  };
  function.walk([&](mlir::Operation *op) {
    for (mlir::OpOperand &use : op->getOpOperands()) {
      Tensor mask = Val(use.get()).constant();
      if (!mask || mask.dtype() != DType::F32 || !startsMask(use, calibration) ||
          llvm::none_of(mask.toVector<float>(), [](float x) { return x <= kMasked; }))
        continue;
      double span = -kInfinity;
      for (mlir::Operation *softmax : destinations(op->getResult(0), isSoftmax, carriesMask)) {
        const Statistics &scores = calibration.of(softmax->getOperand(0));
        span = std::max(span, scores.high - scores.lowestAbove(kMasked / 2));
      }
      if (!(span >= 0))
        continue;
      Emitter before(op);
      use.set(max(use.get(), -(span + 16)));
      assume(op, "the mask of a softmax leaves at least one element of each row");
    }
  });
}

void equalize(Function function, const Calibration &calibration) {
  function.walk([&](mlir::Operation *op) {
    if (isPlainLayer(op))
      equalizeAfter(op, calibration);
  });
}

} // namespace lathe::quant
