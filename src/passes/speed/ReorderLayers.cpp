// A pointwise layer commutes with whatever averages or repeats places, its bias included.
#include "ir/analysis/Work.h"
#include "passes/simplify/Layer.h"
#include "passes/speed/Speed.h"

namespace lathe {
namespace {

/// How many multiplications of a matrix kernel take as long as reading or writing one element.
constexpr double kElementCost = 8;

bool isPointwiseLayer(mlir::Operation *op) { return Layer::isFixed(op) && Layer{op}.isPointwise(); }

/// Whether each result of `op` is a weighted mean of places in the same channel.
bool averagesPlaces(mlir::Operation *op) {
  if (auto reduction = llvm::dyn_cast_if_present<ReduceOp>(op))
    return reduction.getCombiner() == Combiner::Mean &&
           !llvm::is_contained(reduction.getAxes(), Val(reduction.getInput()).rank() - 1);
  if (auto pooling = llvm::dyn_cast_if_present<PoolOp>(op))
    return pooling.getCombiner() == Combiner::Mean;
  return llvm::isa_and_present<ResizeOp>(op);
}

/// Whether `layer` is cheaper before `average` than after it. An unknown size that they share
/// counts as 1.
std::optional<bool> isCheaperBefore(const Layer &layer, mlir::Operation *average) {
  Dims from = Val(average->getOperand(0)).dims(), to = Val(average->getResult(0)).dims();
  if (from.size() > 1 && to.size() > 1 && from[0] == to[0])
    from[0] = to[0] = 1;
  Dim given = product(ArrayRef(from).drop_back()), made = product(ArrayRef(to).drop_back());
  if (!given.isStatic() || !made.isStatic())
    return std::nullopt;
  auto cost = [&](const Dim &places, int64_t averaged) {
    return static_cast<double>(places.value()) * layer.inputs() * layer.outputs() +
           kElementCost * static_cast<double>((given + made).value()) * averaged;
  };
  double before = cost(given, layer.outputs()), after = cost(made, layer.inputs());
  return before == after ? std::nullopt : std::optional(before < after);
}

Val averaged(mlir::Operation *average, Val x) {
  Vals operands(average->getOperands());
  operands[0] = x;
  return reemit(average, operands)[0];
}

/// A pointwise layer on a tensor of any rank.
Val applied(const Layer &layer, Val x) {
  if (x.rank() == layer.input().rank())
    return layer.with(x, layer.weights(), layer.bias());
  return dense(x, reshape(layer.weights(), {layer.outputs(), layer.inputs()}), layer.bias());
}

/// V (W x + b) + c = (V W) x + V b + c.
Val merge(const Layer &first, const Layer &second) {
  // Making the new weights should not take longer than converting the rest.
  constexpr double kMostMultiplications = 1e9;
  auto sliding = dyn_cast<ConvOp>(first.op);
  if (isa<ConvTransposeOp>(first.op) || (sliding && sliding.getGroups() != 1))
    return {};
  Ints shape(first.weights().shape());
  int64_t middle = first.outputs(), outputs = second.outputs();
  int64_t inputs = elementCount(shape) / middle;
  if (static_cast<double>(inputs) * outputs * middle > kMostMultiplications ||
      inputs * outputs >= middle * (inputs + outputs))
    return {};
  Val matrix = reshape(second.weights(), {outputs, middle});
  shape[0] = outputs;
  Val weights = reshape(matmul(matrix, reshape(first.weights(), {middle, inputs})), shape);
  Val bias = first.bias() ? dense(first.bias(), matrix, second.bias()) : second.bias();
  return first.with(first.input(), weights, bias);
}

/// The same where a reshape between them leaves the channels alone.
Val mergeAcross(ReshapeOp shaped, const Layer &second) {
  Layer first{privateSource(shaped.getInput(), second.op)};
  Val y = second.op->getResult(0);
  if (!Layer::isFixed(first.op) || first.outputs() != second.inputs() || !y.isStatic())
    return {};
  Val merged = merge(first, second);
  return merged ? reshape(merged, y.shape()) : Val();
}

/// W [a, b] = W' a + W'' b, if that lets the layer work on a part before it is enlarged.
Val distribute(const Layer &layer, ConcatOp joined) {
  constexpr size_t kMostParts = 8;
  Vals parts(joined.getInputs());
  Val x = layer.input();
  auto isStatic = [](Val part) { return allStatic(ArrayRef<Dim>(part.dims()).drop_front()); };
  if (joined.getAxis() != x.rank() - 1 || parts.size() > kMostParts ||
      !llvm::all_of(parts, isStatic))
    return {};
  // For each output, the multiplications that a part saves must outweigh those of a further sum.
  auto isEnlarged = [&](Val part) {
    auto resize = llvm::dyn_cast_if_present<ResizeOp>(privateSource(part, joined));
    if (!resize || !isStatic(resize.getInput()))
      return false;
    double share = elementsIn(Val(resize.getInput()).shape().drop_front()) /
                   elementsIn(part.shape().drop_front());
    return (1 - share) * static_cast<double>(part.shape().back()) > 4 * kElementCost;
  };
  SmallVector<Vals> runs;
  bool startsRun = true;
  for (Val part : parts) {
    bool isAlone = isEnlarged(part);
    if (std::exchange(startsRun, isAlone) || isAlone)
      runs.emplace_back();
    runs.back().push_back(part);
  }
  if (runs.size() < 2)
    return {};
  Val sum;
  int64_t start = 0;
  for (const Vals &run : runs) {
    Val input = concat(run, -1);
    Val weights = sliceAxis(layer.weights(), -1, start, input.shape().back());
    start += input.shape().back();
    sum = sum ? sum + layer.with(input, weights, {}) : layer.with(input, weights, layer.bias());
  }
  return sum;
}

/// Constant channels of a layer, as a pixel shuffle reorders them, are rows of its weights.
Val gatherWeights(GatherOp op) {
  Layer layer{privateSource(op.getInput(), op)};
  Val rows = op.getIndices();
  auto sliding = llvm::dyn_cast_if_present<ConvOp>(layer.op);
  if (!sliding || !Layer::isFixed(sliding) || sliding.getGroups() != 1 || !rows.constant() ||
      rows.shape() != IntsRef(layer.outputs()) || op.getAxis() != layer.input().rank() - 1)
    return {};
  Val weights = gather(layer.weights(), rows);
  Val bias = layer.bias() ? gather(layer.bias(), rows) : Val();
  return weights.constant() ? layer.with(layer.input(), weights, bias) : Val();
}

} // namespace

Replacement reorderLayers(mlir::Operation *op) {
  if (auto channels = dyn_cast<GatherOp>(op))
    return gatherWeights(channels);
  bool isLayer = isPointwiseLayer(op);
  if (!isLayer && !averagesPlaces(op))
    return {};
  mlir::Operation *source = privateSource(op->getOperand(0), op);
  if (isLayer && Layer::isFixed(source))
    return merge({source}, {op});
  if (auto joined = llvm::dyn_cast_if_present<ConcatOp>(source); isLayer && joined)
    return distribute({op}, joined);
  if (auto shaped = llvm::dyn_cast_if_present<ReshapeOp>(source); isLayer && shaped)
    return mergeAcross(shaped, {op});
  if (isLayer && averagesPlaces(source) && !isa<ReduceOp>(source) &&
      isCheaperBefore({op}, source) == true)
    return averaged(source, applied({op}, source->getOperand(0)));
  if (!isLayer && isPointwiseLayer(source) && isCheaperBefore({source}, op) == false)
    return applied({source}, averaged(op, source->getOperand(0)));
  return {};
}

} // namespace lathe
