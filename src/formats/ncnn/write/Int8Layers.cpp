#include "formats/ncnn/write/Int8Layers.h"

#include "formats/ncnn/Rounding.h"
#include "formats/ncnn/write/Gather.h"
#include "formats/ncnn/write/SourceLevels.h"
#include "ir/rewrite/Fold.h"

namespace lathe::ncnn {
namespace {

DequantizeOp int8Source(Val x, bool mayBeShifted = false) {
  auto op = x.getDefiningOp<DequantizeOp>();
  std::optional<double> zero = op ? Val(op.getZeroPoint()).splat() : std::nullopt;
  bool fits = zero && (*zero == 0 || mayBeShifted) && Val(op.getInput()).dtype() == DType::I8 &&
              Val(op.getInput()).shape() == x.shape();
  return fits ? op : nullptr;
}

/// Empty unless the weights are constant levels, with steps that the layer can store.
std::vector<float> weightStepsOf(mlir::Operation *op) {
  Val weights = weightsOperand(op).get();
  DequantizeOp source = int8Source(weights);
  Tensor scale =
      source && Val(source.getInput()).constant() ? Val(source.getScale()).constant() : Tensor();
  int64_t rows = weights.shape().front();
  if (!scale ||
      (scale.size() > 1 && (scale.rank() != weights.rank() || scale.dim(0) != scale.size())))
    return {};
  SmallVector<float, 6> given = scale.toVector<float>();
  std::vector<float> steps(given.begin(), given.end());
  steps.resize(rows, given.front());
  auto conv = dyn_cast<ConvOp>(op);
  int64_t run = isa<GatherOp>(op)              ? rows
                : conv && conv.getGroups() > 1 ? rows / conv.getGroups()
                                               : 1;
  bool fits = llvm::all_of(range(rows), [&](int64_t row) {
    return steps[row] > 0 && std::isnormal(1 / steps[row]) && steps[row] == steps[row / run * run];
  });
  return fits ? steps : std::vector<float>();
}

/// The op that rounds the input of a layer as the layer itself would, or null.
QuantizeOp inputRounding(mlir::Operation *op) {
  DequantizeOp load = int8Source(op->getOperand(0), hasSourceLevels(op) && !roundsByRow(op));
  auto store = load ? load.getInput().getDefiningOp<QuantizeOp>() : QuantizeOp();
  if (!store || store.getMin() != -INT8_MAX || store.getMax() != INT8_MAX ||
      Val(store.getZeroPoint()).splat() != 0 ||
      Val(store.getInput()).shape() != Val(load.getResult()).shape())
    return nullptr;
  Val step = store.getScale();
  bool fits = roundsByRow(op) ? step == load.getScale() && isRowSteps(step, store.getInput())
                              : step.splat() > 0 && step.splat() == Val(load.getScale()).splat();
  return fits ? store : nullptr;
}

/// With AVX, the int8 kernel for groups expects their float results in packs of 4, and gets packs
/// of 8 where those fit. Its output is then never written.
bool losesResults(ConvOp op) {
  return op.getGroups() > 1 && Val(op.getFilter()).shape().front() / op.getGroups() % 8 == 0;
}

Ints rowSums(const Tensor &levels, bool ofMagnitudes = false) {
  Tensor all = levels.dense();
  Ints sums(all.dim(0), 0);
  int64_t length = all.size() / all.dim(0);
  for (auto [index, level] : llvm::enumerate(all.values<int8_t>()))
    sums[static_cast<int64_t>(index) / length] += ofMagnitudes ? std::abs(level) : level;
  return sums;
}

bool feedsOnlyInt8Layers(mlir::Operation *op) {
  return isa<DequantizeOp>(op) && llvm::all_of(op->getUses(), [](mlir::OpOperand &use) {
           return use.getOperandNumber() < 2 && isInt8Layer(use.getOwner());
         });
}

bool isInt8Convolution(const Layer &layer) {
  return (layer.type == "Convolution" || layer.type == "ConvolutionDepthWise") &&
         layer.params.contains(kInt8Scales);
}

} // namespace

bool fitsInt8Kernel(ConvOp op) {
  return Val(op.getInput()).shape().front() == 1 && hasOwnPadding(op) && !losesResults(op);
}

bool isInt8Layer(mlir::Operation *op) {
  return hasInt8Form(op) && (isa<GatherOp>(op) || inputRounding(op)) && !weightStepsOf(op).empty();
}

bool roundsByRow(mlir::Operation *op) {
  Val x = op->getOperand(0);
  return isa<DenseOp>(op) && !solidAxes(x, range(x.rank() - 1)).empty();
}

bool hasInt8Form(mlir::Operation *op) {
  if (!isa<ConvOp, DenseOp, GatherOp>(op) || Val(op->getResult(0)).dtype() != DType::F32 ||
      !Val(weightsOperand(op).get()).isStatic() ||
      llvm::is_contained(join(Val(op->getOperand(0)).shape(), Val(op->getResult(0)).shape()), 0))
    return false;
  if (auto lookup = dyn_cast<GatherOp>(op))
    return isEmbedding(lookup) && solidAxes(lookup.getResult()).size() <= kBlobRank;
  Val x = op->getOperand(0);
  if (op->getNumOperands() > 2 && !Val(op->getOperand(2)).constant())
    return false;
  if (auto conv = dyn_cast<ConvOp>(op))
    return x.rank() == 4 && fitsInt8Kernel(conv);
  // One column is its own step, and has nothing to round.
  if (roundsByRow(op) && x.shape().back() == 1)
    return false;
  return llvm::count(x.shape(), kUnknown) <= 1 && solidAxes(x).size() < kBlobRank;
}

LayerOperands::LayerOperands(mlir::Operation *op)
    : input(op->getOperand(0)), weights(Val(weightsOperand(op).get()).constant()) {
  if (!isa<GatherOp>(op) && op->getNumOperands() > 2)
    bias = Val(op->getOperand(2)).constant();
  if (weights)
    return;
  weights = Val(weightsOperand(op).get().getDefiningOp()->getOperand(0)).constant();
  weightSteps = weightStepsOf(op);
  if (isa<GatherOp>(op))
    return;
  QuantizeOp rounding = inputRounding(op);
  input = rounding.getInput();
  inputStep = static_cast<float>(Val(rounding.getScale()).splat().value_or(0));
  zeroPoint = *Val(op->getOperand(0).getDefiningOp<DequantizeOp>().getZeroPoint()).splat();
  if (zeroPoint == 0)
    return;
  SmallVector<float, 6> moved =
      bias ? bias.toVector<float>() : SmallVector<float, 6>(weightSteps.size());
  for (auto [value, sum, step] : llvm::zip(moved, rowSums(weights), weightSteps))
    value = static_cast<float>(value - zeroPoint * inputStep * step * static_cast<double>(sum));
  bias = Tensor::of<float>(moved);
}

void LayerOperands::addScales(Params &params, SmallVector<Weight> &stored, int64_t count) const {
  if (!isInt8())
    return;
  std::vector<float> scales;
  for (int64_t index : range(count))
    scales.push_back(1 / weightSteps[index * std::ssize(weightSteps) / count]);
  params[kInt8Scales] = 1;
  stored.append({{Tensor::of<float>(scales)}, {Tensor::of<float>(1 / inputStep)}});
}

bool overflowsWinograd(mlir::Operation *op) {
  constexpr int64_t kMostSum = INT32_MAX / 576 / INT8_MAX;
  if (!isa<ConvOp>(op) || !isInt8Layer(op) || Val(op->getOperand(1)).shape()[1] != 3)
    return false;
  // A source defines its results for any input. Calibration speaks only for inputs like its
  // samples, so there the signs of the weights may cancel.
  return llvm::any_of(rowSums(LayerOperands(op).weights, hasSourceLevels(op)),
                      [](int64_t sum) { return std::abs(sum) > kMostSum; });
}

bool isPartOfInt8Layer(mlir::Operation *op) {
  return feedsOnlyInt8Layers(op) ||
         (isa<QuantizeOp>(op) && llvm::all_of(op->getUsers(), feedsOnlyInt8Layers));
}

std::optional<Verdict> judgeInt8(mlir::Operation *op) {
  if (isInt8Layer(op) || isPartOfInt8Layer(op))
    return Verdict::legal();
  if (!isa<ConvOp, DenseOp>(op) || !op->getOperand(1).getDefiningOp<DequantizeOp>())
    return std::nullopt;
  // Its weights were left packed for it, and then another reader made its input's rounding go.
  Vals operands(op->getOperands());
  Tensor weights = constantValue(operands[1]);
  if (!weights)
    return std::nullopt;
  operands[1] = constant(weights);
  return Verdict::replace(reemit(op, operands));
}

void fuseRequantization(Net &net) {
  std::vector<SmallVector<const Layer *, 1>> readers(net.blobs.size());
  for (const Layer &layer : net.layers)
    for (Blob bottom : layer.bottoms)
      readers[bottom].push_back(&layer);
  // Readers come later, so the scale of their input is still their last weight.
  auto scaleOf = [](const Layer *layer) { return layer->weights.back().values.values<float>()[0]; };
  for (Layer &layer : net.layers) {
    ArrayRef<const Layer *> next = readers[layer.tops.front()];
    if (!isInt8Convolution(layer) || next.empty() ||
        !llvm::all_of(llvm::make_pointee_range(next), isInt8Convolution) ||
        !llvm::all_equal(llvm::map_to_vector(next, scaleOf)))
      continue;
    layer.params[kInt8Scales] = 1 + kRequantizes;
    layer.weights.push_back(next.front()->weights.back());
  }
}

} // namespace lathe::ncnn
