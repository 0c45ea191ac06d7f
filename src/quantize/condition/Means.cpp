// Clipping, coarse constants and the rounding of flat regions all shift means, and a shift does not
// average out as noise does. Each layer is mended before the next is measured, so the samples go
// through the program side by side. Where they are too large for that, they go in groups, each of
// which adds to what the earlier ones have shown.
#include "ir/dialect/Ops.h"
#include "ir/ops/Kernels.h"
#include "ir/rewrite/Rewrite.h"
#include "quantize/activations/Activations.h"
#include "run/Interpreter.h"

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

/// For each of the layers, its means in float on each sample. Gives the bytes of the largest
/// result.
int64_t findMeans(Function function, const Calibration &calibration,
                  const std::map<int64_t, Tensors> &samples,
                  llvm::DenseMap<mlir::Operation *, std::vector<Means>> &layers) {
  Interpreter fresh(function->getParentOfType<mlir::ModuleOp>());
  int64_t largest = 1;
  for (const auto &[index, inputs] : samples) {
    LayerMeans own;
    fresh.observer = std::bind_front(&LayerMeans::observe, &own);
    if (auto known = calibration.means.find(index); known != calibration.means.end())
      own = known->second;
    else
      Interpreter(fresh).call(function, inputs);
    for (auto &[layer, means] : layers)
      means.push_back(own.means.at(layer));
    largest = std::max(largest, own.largest);
  }
  return largest;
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
  int64_t largest = findMeans(function, calibration, offered, expected);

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

  BiasShifts shifts;
  std::vector<Tensors> samples(llvm::make_second_range(offered).begin(),
                               llvm::make_second_range(offered).end());
  size_t width = std::max<int64_t>(kMostBytes / largest, 2);
  for (size_t first = 0; first < samples.size(); first += width) {
    std::vector<Interpreter> runs(std::min(width, samples.size() - first), Interpreter(*quantized));
    for (auto [i, run] : llvm::enumerate(runs))
      run.begin(copy, samples[first + i]);
    for (mlir::Operation &op : copy.front().without_terminator()) {
      Interpreter::Ops alone(op.getIterator(), std::next(op.getIterator()));
      runs.front().holdWeights(alone);
      for (Interpreter &run : runs)
        run.step(op);
      runs.front().dropWeights(alone);
      mlir::Operation *layer = layers.lookup(&op);
      if (!layer)
        continue;
      // The means in float become the errors.
      MutableArrayRef<Means> errors = expected[layer];
      for (auto [run, own] : llvm::zip(runs, errors.drop_front(first)))
        for (auto [error, mean] : llvm::zip(own, channelMeans(run.valueOf(op.getResult(0)))))
          error -= mean;
      if (Tensor shift = shifts[layer] = commonError(errors.take_front(first + runs.size())))
        for (Interpreter &run : runs) {
          Tensor &result = run.valueOf(op.getResult(0));
          result = evaluateBinary(Binary::Add, result, shift);
        }
    }
  }
  return shifts;
}

} // namespace lathe::quant
