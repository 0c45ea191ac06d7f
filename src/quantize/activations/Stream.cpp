#include "quantize/activations/Stream.h"

#include "ir/analysis/Match.h"
#include "ir/dialect/Ops.h"
#include "quantize/activations/Roles.h"

namespace lathe::quant {
namespace {

using Ops = SmallVector<mlir::Operation *>;

/// The ops of the norm that ends in `root`, if that is the rsqrt of one.
Ops findNorm(mlir::Operation *root) {
  if (!computes(root, Unary::Rsqrt))
    return {};
  Ops found = {root};
  auto source = [&] { return found.back()->getOperand(0).getDefiningOp(); };
  auto takeIf = [&](bool holds) {
    if (holds)
      found.push_back(source());
    return holds;
  };
  while (takeIf(computes(source(), {Binary::Add, Binary::Mul}) &&
                Val(source()->getOperand(1)).splat())) {
  }
  if (!takeIf(llvm::isa_and_present<ReduceOp>(source())) ||
      !takeIf(
          computes(source(), Unary::Square) || computes(source(), Binary::SquaredDifference) ||
          (computes(source(), Binary::Mul) && source()->getOperand(0) == source()->getOperand(1))))
    return {};
  if (takeIf(computes(source(), Binary::Sub)) || computes(found.back(), Binary::SquaredDifference))
    if (auto mean = found.back()->getOperand(1).getDefiningOp<ReduceOp>())
      found.push_back(mean);
  llvm::copy_if(root->getUsers(), std::back_inserter(found),
                [](mlir::Operation *user) { return computes(user, Binary::Mul); });
  return found;
}

/// Whether it scales each channel by a constant.
bool isScaling(mlir::Operation *op) {
  if (auto layer = llvm::dyn_cast_if_present<ConvOp>(op))
    return isLayer(op) && elementCount(Val(layer.getFilter()).shape()) == layer.getGroups();
  return computes(op, Binary::Mul) && Val(op->getOperand(1)).constant();
}

bool hasOwnWeights(mlir::Operation *op) {
  return isa<DenseOp, ConvOp>(op) && isLayer(op) && !isScaling(op) &&
         Val(op->getOperand(1)).constant() && op->getOperand(1).hasOneUse();
}

/// For each channel, how many times its range fits into that of the widest. Empty if the usual
/// channel has too little room to be worth a product.
std::vector<float> roomIn(const Statistics &seen) {
  constexpr double kLeastWorth = 3, kMostGain = 256, kMargin = 1.5;
  std::vector<float> room;
  double widest = std::max(-seen.low, seen.high);
  for (const Statistics::Channel &channel : seen.channels()) {
    double reach = kMargin * std::max(-channel.low, channel.high);
    room.push_back(static_cast<float>(reach > 0 ? std::clamp(widest / reach, 1.0, kMostGain) : 1));
  }
  std::vector<float> sorted = room;
  llvm::sort(sorted);
  if (sorted.empty() || sorted[sorted.size() / 2] < kLeastWorth)
    return {};
  // A channel that the samples left quiet may not stay so.
  for (float &gain : room)
    gain = std::min(gain, sorted[sorted.size() / 2]);
  return room;
}

/// Each row of weights has a scale of its own, so a layer's result takes any gains for free.
void smoothResult(mlir::Operation *layer, const Statistics &seen) {
  std::vector<float> room = roomIn(seen);
  if (room.empty())
    return;
  Emitter before(layer);
  Val gains = constant(Tensor::of<float>(room));
  Vals operands(layer->getOperands());
  for (Val &weights : llvm::drop_begin(operands))
    weights = weights * expandAxes(gains, range(1, weights.rank()));
  layer->getResult(0).replaceAllUsesWith(reemit(layer, operands)[0] * (1 / gains));
}

/// What the input gains, the weights' columns lose, so the two share it.
void smoothInput(Val x, const Statistics &seen) {
  Ops readers;
  llvm::copy_if(x.getUsers(), std::back_inserter(readers), [&](mlir::Operation *op) {
    return hasOwnWeights(op) && Val(op->getOperand(1)).shape().back() == x.shape().back();
  });
  std::vector<float> room = readers.empty() ? std::vector<float>() : roomIn(seen);
  if (room.empty())
    return;
  for (float &gain : room)
    gain = std::sqrt(gain);
  Emitter after(x.getDefiningOp()->getNextNode());
  Val gains = constant(Tensor::of<float>(room)), scaled = x * gains;
  for (mlir::Operation *layer : readers)
    layer->setOperands(0, 2, {scaled, Val(layer->getOperand(1)) / gains});
}

} // namespace

llvm::DenseSet<mlir::Operation *> findStream(mlir::Operation *root) {
  Ops work;
  root->walk([&](mlir::Operation *op) { work.append(findNorm(op)); });
  llvm::DenseSet<mlir::Operation *> stream(work.begin(), work.end());
  while (!work.empty())
    for (Val x : work.pop_back_val()->getOperands())
      if (mlir::Operation *source = x.getDefiningOp();
          (computes(source, Binary::Add) || llvm::isa_and_present<ReshapeOp, TransposeOp>(source) ||
           isScaling(source)) &&
          stream.insert(source).second)
        work.push_back(source);
  return stream;
}

void smoothStream(mlir::Operation *root, const Calibration &calibration) {
  llvm::DenseSet<mlir::Operation *> stream = findStream(root);
  Ops inOrder;
  root->walk([&](mlir::Operation *op) { inOrder.push_back(op); });
  for (mlir::Operation *op : inOrder)
    if (stream.contains(op))
      smoothInput(op->getResult(0), calibration.of(op->getResult(0)));
    else if (hasOwnWeights(op) && op->hasOneUse() && stream.contains(*op->user_begin()))
      smoothResult(op, calibration.of(op->getResult(0)));
}

} // namespace lathe::quant
