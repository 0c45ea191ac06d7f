// Clipping, coarse constants and the rounding of flat regions all shift means, and a shift does not
// average out as noise does. Each layer is mended before the next is measured, so the samples go
// through the program side by side.
#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"
#include "quantize/activations/Activations.h"
#include "quantize/calibrate/Runner.h"
#include "tensor/kernels/Vectorized.h"

namespace lathe::quant {
namespace {

/// More than two samples side by side may take this many bytes for one tensor.
constexpr int64_t kMostBytes = 8 << 20;

/// The mean of the samples' `errors`, less the share of it that their spread explains by chance.
/// It is null if that is all of it.
Tensor commonError(ArrayRef<Means> errors) {
  auto count = static_cast<double>(errors.size());
  Means common(errors.front().size());
  double energy = 0, chance = 0;
  for (auto [channel, mean] : llvm::enumerate(common)) {
    for (const Means &own : errors)
      mean += own[channel] / count;
    for (const Means &own : errors)
      chance += std::pow(own[channel] - mean, 2) / (count * (count - 1));
    energy += mean * mean;
  }
  if (!(energy > chance) || std::isinf(energy))
    return {};
  for (double &mean : common)
    mean *= 1 - chance / energy;
  return Tensor::of<double>(common).cast(DType::F32);
}

/// `shift` as the bias of a quantized `layer` will hold it. On a flat region, the least difference
/// may tip a whole channel to the next level, which would spoil what is measured behind it.
Tensor inWholeSteps(const Tensor &shift, mlir::Operation *layer) {
  std::optional<Grid> input = Grid::of(layer->getOperand(0).getDefiningOp());
  Tensor scales = trainedScales(layer->getOperand(1));
  if (!shift || !input || !scales)
    return shift;
  SmallVector<float, 6> steps = scales.toVector<float>();
  for (auto [channel, amount] : llvm::enumerate(shift.values<float>()))
    if (float step = steps[channel % steps.size()] * input->scale; std::isnormal(step))
      amount = std::nearbyint(amount / step) * step;
  return shift;
}

/// In place, as a layer's result is the largest tensor there is.
void addToChannels(const Tensor &result, ArrayRef<float> shift) {
  vectorized([values = result.values<float>(), shift] {
    for (float *run = values.begin(); run != values.end(); run += shift.size())
      std::transform(shift.begin(), shift.end(), run, run, std::plus());
  });
}

/// For each of the layers, its means in float on each sample. Gives the samples that fit.
std::vector<Tensors> findMeans(Function function, const Calibration &calibration,
                               const std::map<int64_t, Tensors> &samples,
                               llvm::DenseMap<mlir::Operation *, std::vector<Means>> &layers) {
  std::vector<Tensors> fitting;
  Interpreter fresh(function->getParentOfType<mlir::ModuleOp>());
  int64_t largest = 0;
  for (const auto &[index, inputs] : samples) {
    if (fitting.size() >= 2 && (std::ssize(fitting) + 1) * largest > kMostBytes)
      break;
    LayerMeans own;
    fresh.observer = std::bind_front(&LayerMeans::observe, &own);
    if (auto known = calibration.means.find(index); known != calibration.means.end())
      own = known->second;
    else
      Interpreter(fresh).call(function, inputs);
    for (auto &[layer, means] : layers)
      means.push_back(own.means.at(layer));
    largest = std::max(largest, own.largest);
    fitting.push_back(inputs);
  }
  return fitting;
}

} // namespace

BiasShifts matchMeans(Function function, const Layers &chosen, const Calibration &calibration,
                      const Integers &integers, const std::map<int64_t, Tensors> &offered) {
  llvm::DenseMap<mlir::Operation *, std::vector<Means>> expected;
  for (mlir::Operation *op : chosen)
    // Fake quantization has trained the bias along with the errors.
    if (op->getParentOp() == function && isLayer(op) &&
        !op->getOperand(0).getDefiningOp<DequantizeOp>())
      expected.try_emplace(op);
  if (expected.empty() || offered.size() < 2)
    return BiasShifts();
  std::vector<Tensors> samples = findMeans(function, calibration, offered, expected);

  auto program = function->getParentOfType<mlir::ModuleOp>();
  mlir::IRMapping copies;
  Program quantized = llvm::cast<mlir::ModuleOp>(program->clone(copies));
  quantizeActivations(program, copies, chosen, calibration, integers, Ports());
  llvm::DenseMap<mlir::Operation *, mlir::Operation *> layers;
  for (const auto &[layer, means] : expected)
    layers[copies.lookup(layer)] = layer;
  eraseDeadOps(*quantized);
  inferShapes(*quantized);
  auto copy = llvm::cast<Function>(copies.lookup(function.getOperation()));

  std::vector<Interpreter> runs(samples.size(), Interpreter(*quantized));
  for (auto [run, inputs] : llvm::zip(runs, samples))
    run.begin(copy, inputs);
  BiasShifts shifts;
  // Each run of ops ends in a layer, and begins by mending the result of the last one.
  mlir::Block::iterator start = copy.front().begin();
  Tensor shift;
  for (mlir::Operation &op : copy.front()) {
    mlir::Operation *layer = layers.lookup(&op);
    if (!layer)
      continue;
    Interpreter::Ops ops(start, std::next(op.getIterator()));
    std::vector<Means> errors = std::move(expected[layer]);
    runs.front().holdWeights(ops);
    onAllCores(runs.size(), [&](size_t i) {
      if (shift)
        addToChannels(runs[i].valueOf(std::prev(start)->getResult(0)), shift.values<float>());
      for (mlir::Operation &next : ops)
        runs[i].step(next);
      std::ranges::transform(errors[i], channelMeans(runs[i].valueOf(op.getResult(0))),
                             errors[i].begin(), std::minus());
    });
    runs.front().dropWeights(ops);
    shift = shifts[layer] = inWholeSteps(commonError(errors), &op);
    start = ops.end();
  }
  return shifts;
}

} // namespace lathe::quant
