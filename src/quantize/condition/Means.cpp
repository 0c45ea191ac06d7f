// Clipping, coarse constants and the rounding of flat regions all shift means, and a shift does not
// average out as noise does. Each layer is mended before the next is measured, so the samples go
// through the program side by side.
#include "ir/dialect/Ops.h"
#include "ir/ops/Kernels.h"
#include "ir/rewrite/Rewrite.h"
#include "quantize/activations/Activations.h"
#include "run/Interpreter.h"

namespace lathe::quant {
namespace {

using Means = std::vector<double>;

/// The samples side by side may take this many bytes for one tensor.
constexpr int64_t kMostBytes = int64_t{128} << 20;

Means channelMeans(const Tensor &tensor) {
  Tensor dense = tensor.dense();
  Means sums(tensor.dim(-1));
  for (ArrayRef<float> rest = dense.values<float>(); !rest.empty();
       rest = rest.drop_front(sums.size()))
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i] += rest[i];
  for (double &sum : sums)
    sum *= static_cast<double>(sums.size()) / static_cast<double>(tensor.size());
  return sums;
}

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

/// For each of the layers, its means in float on each sample. Drops the samples that do not fit.
void recordMeans(Function function, std::vector<Tensors> &samples,
                 llvm::DenseMap<mlir::Operation *, std::vector<Means>> &layers) {
  Interpreter fresh(function->getParentOfType<mlir::ModuleOp>());
  int64_t largest = 0;
  fresh.observer = [&](mlir::Value value, const Tensor &tensor) {
    if (auto found = layers.find(value.getDefiningOp()); found != layers.end())
      found->second.push_back(channelMeans(tensor));
    if (mlir::Operation *op = value.getDefiningOp(); op && op->hasTrait<SumsProducts>())
      largest = std::max(largest, tensor.byteSize());
  };
  int64_t count = 0;
  for (; count < std::ssize(samples) && (count + 1) * largest <= kMostBytes; ++count)
    Interpreter(fresh).call(function, samples[count]);
  samples.resize(count);
}

} // namespace

BiasShifts matchMeans(Function function, const Layers &chosen, const Calibration &calibration,
                      const Integers &integers, std::vector<Tensors> samples) {
  llvm::DenseMap<mlir::Operation *, std::vector<Means>> expected;
  for (mlir::Operation *op : chosen)
    // Fake quantization has trained the bias along with the errors.
    if (op->getParentOp() == function && isLayer(op) &&
        !op->getOperand(0).getDefiningOp<DequantizeOp>())
      expected.try_emplace(op);
  if (!expected.empty())
    recordMeans(function, samples, expected);
  if (expected.empty() || samples.size() < 2)
    return BiasShifts();

  auto program = function->getParentOfType<mlir::ModuleOp>();
  mlir::IRMapping copies;
  Program quantized = llvm::cast<mlir::ModuleOp>(program->clone(copies));
  quantizeActivations(program, copies, chosen, calibration, integers, Ports());
  llvm::DenseMap<mlir::Operation *, mlir::Operation *> layers;
  for (const auto &[layer, means] : expected)
    layers[copies.lookup(layer)] = layer;
  eraseDeadOps(*quantized);
  inferShapes(*quantized);
  mlir::Block &body = llvm::cast<Function>(copies.lookup(function.getOperation())).front();

  std::vector<Interpreter> runs(samples.size(), Interpreter(*quantized));
  for (auto [run, inputs] : llvm::zip(runs, samples))
    for (auto [argument, input] : llvm::zip(body.getArguments(), inputs))
      run.valueOf(argument) = input;
  BiasShifts shifts;
  for (mlir::Operation &op : body.without_terminator()) {
    for (Interpreter &run : runs)
      run.step(op);
    mlir::Operation *layer = layers.lookup(&op);
    if (!layer)
      continue;
    std::vector<Means> errors = std::move(expected[layer]);
    for (auto [run, own] : llvm::zip(runs, errors))
      for (auto [error, mean] : llvm::zip(own, channelMeans(run.valueOf(op.getResult(0)))))
        error -= mean;
    if (Tensor shift = commonError(errors)) {
      shifts[layer] = shift;
      for (Interpreter &run : runs) {
        Tensor &result = run.valueOf(op.getResult(0));
        result = evaluateBinary(Binary::Add, result, shift);
      }
    }
  }
  return shifts;
}

} // namespace lathe::quant
