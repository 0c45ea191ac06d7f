#include "quantize/Trial.h"

#include "ir/Ops.h"
#include "run/Interpreter.h"

namespace lathe::quant {
namespace {

/// `tensor`, which is the value of `output`, cut into what was concatenated.
Tensors partsOf(Val output, Tensor tensor) {
  if (auto reshape = output.getDefiningOp<ReshapeOp>();
      reshape && Val(reshape.getInput()).isStatic()) {
    output = reshape.getInput();
    tensor = tensor.reshape(output.shape());
  }
  auto concat = output.getDefiningOp<ConcatOp>();
  if (!concat || output.shape()[concat.getAxis()] == kUnknown)
    return {tensor};
  Tensors parts;
  int64_t axis = concat.getAxis(), start = 0;
  for (Val part : concat.getInputs()) {
    if (part.shape()[axis] == kUnknown)
      return {tensor};
    parts.push_back(tensor.slice(axis, start, part.shape()[axis]));
    start += part.shape()[axis];
  }
  return parts;
}

struct Energy {
  void add(const Tensor &got, const Tensor &want) {
    for (auto [a, b] : llvm::zip(got.toVector<double>(), want.toVector<double>()))
      if (std::isfinite(b)) {
        error += std::isnan(a) ? kInfinity : (a - b) * (a - b);
        signal += b * b;
      }
  }
  double ratio() const { return error == 0 ? 0 : std::sqrt(error / signal); }

  double error = 0, signal = 0;
};

} // namespace

Trial::Trial(mlir::ModuleOp program, std::vector<Tensors> inputs)
    : outputs((*program.getOps<Function>().begin()).front().back().getOperands()),
      samples(std::move(inputs)), expected(run(program)) {}

std::vector<Tensors> Trial::run(mlir::ModuleOp program) const {
  Interpreter interpreter(program);
  std::vector<Tensors> results;
  results.reserve(samples.size());
  for (const Tensors &inputs : samples)
    results.push_back(interpreter.call(*program.getOps<Function>().begin(), inputs));
  return results;
}

std::vector<double> Trial::errorsOf(mlir::ModuleOp quantized) const {
  std::vector<Tensors> results = run(quantized);
  std::vector<double> errors(outputs.size());
  for (auto [index, output] : llvm::enumerate(outputs)) {
    std::vector<Energy> energies;
    for (auto [got, want] : llvm::zip(results, expected)) {
      if (got[index].shape() != want[index].shape()) {
        errors[index] = kInfinity;
        break;
      }
      Tensors wanted = partsOf(output, want[index]);
      energies.resize(wanted.size());
      for (auto [energy, a, b] : llvm::zip(energies, partsOf(output, got[index]), wanted))
        energy.add(a, b);
    }
    for (const Energy &energy : energies)
      errors[index] = std::max(errors[index], energy.ratio());
  }
  return errors;
}

double Trial::worstErrorOf(mlir::ModuleOp quantized) const {
  std::vector<double> errors = errorsOf(quantized);
  return errors.empty() ? 0 : *llvm::max_element(errors);
}

} // namespace lathe::quant
