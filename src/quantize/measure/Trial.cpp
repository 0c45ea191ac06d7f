#include "quantize/measure/Trial.h"

#include "ir/dialect/Ops.h"
#include "quantize/calibrate/Runner.h"
#include "support/Refusal.h"

namespace lathe::quant {
namespace {

/// What `y` was moved together from, each with its elements of `tensor`. Empty for any other op.
SmallVector<std::pair<Val, Tensor>> undoMove(Val y, const Tensor &tensor) {
  if (auto reshape = y.getDefiningOp<ReshapeOp>()) {
    Ints shape(Val(reshape.getInput()).shape());
    int64_t *open = llvm::find(shape, kUnknown);
    if (llvm::count(shape, kUnknown) > 1 || tensor.size() == 0)
      return {};
    if (open != shape.end()) {
      *open = 1;
      *open = tensor.size() / elementCount(shape);
    }
    return {{reshape.getInput(), tensor.dense().reshape(shape)}};
  }
  if (auto transpose = y.getDefiningOp<TransposeOp>())
    return {{transpose.getInput(), tensor.transpose(inversePermutation(transpose.getPerm()))}};
  auto concat = y.getDefiningOp<ConcatOp>();
  if (!concat)
    return {};
  SmallVector<std::pair<Val, Tensor>> parts;
  int64_t axis = concat.getAxis(), start = 0;
  for (Val part : concat.getInputs()) {
    if (part.shape()[axis] == kUnknown)
      return {};
    parts.emplace_back(part, tensor.slice(axis, start, part.shape()[axis]));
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

/// The energies of an output's parts, by the values that they are.
using Energies = llvm::DenseMap<mlir::Value, Energy>;

void addOutput(Val output, const Tensor &got, const Tensor &want, Energies &energies) {
  if (got.shape() != want.shape()) {
    energies[output].error = kInfinity;
    return;
  }
  SmallVector<std::tuple<Val, Tensor, Tensor>, 1> work = {{output, got, want}};
  while (!work.empty()) {
    auto [y, a, b] = work.pop_back_val();
    SmallVector<std::pair<Val, Tensor>> parts = undoMove(y, a);
    if (parts.empty())
      energies[y].add(a, b);
    for (auto [part, wanted] : llvm::zip(parts, undoMove(y, b)))
      work.emplace_back(part.first, part.second, wanted.second);
  }
}

} // namespace

Trial::Trial(mlir::ModuleOp source, Samples &samples, Ints chosen, const Expected &known,
             bool isSteady)
    : samples(samples), indices(std::move(chosen)),
      steady(isSteady ? withSteadyOutputs(source, Choices::Made) : SteadyProgram()) {
  mlir::ModuleOp program = isSteady ? *steady.program : source;
  auto choicesOf = [&](size_t signature) { return isSteady ? steady.choices[signature] : 0; };
  bool hasSeveral = !llvm::hasSingleElement(program.getOps<Function>());
  for (Function function : program.getOps<Function>()) {
    size_t choices = choicesOf(outputs.size());
    outputs.emplace_back(function.front().back().getOperands().drop_back(choices));
    std::vector<Port> ports = outputsOf(function);
    for (const Port &port : ArrayRef(ports).drop_back(choices))
      names.push_back(hasSeveral ? format("{0}/{1}", function.getName(), port.name) : port.name);
  }
  // With state, what a sample gives depends on which samples came before it.
  bool mayReuse = !isSteady && !hasState(program);
  Ints unknown;
  for (int64_t index : indices) {
    inputs[index] = samples.at(index);
    if (mayReuse && known.contains(index) && !known.at(index).empty())
      expected[index] = known.at(index);
    else
      unknown.push_back(index);
  }
  run(program, unknown, [&](int64_t index, const Tensors &results) { expected[index] = results; });
  for (auto &[index, results] : expected)
    llvm::append_range(inputs[index],
                       ArrayRef(results).take_back(choicesOf(samples.signatureOf(index))));
}

void Trial::run(mlir::ModuleOp program, IntsRef chosen,
                function_ref<void(int64_t, const Tensors &)> take) const {
  Runner{samples, [&](int64_t index) { return inputs.at(index); }, take}.run(program, chosen);
}

std::vector<double> Trial::errorsOf(mlir::ModuleOp quantized) const {
  std::vector<std::vector<Energies>> energies;
  energies.reserve(outputs.size());
  for (const Vals &own : outputs)
    energies.emplace_back(own.size());
  SteadyProgram cut =
      steady.program ? withSteadyOutputs(quantized, Choices::Given) : SteadyProgram();
  if (cut.choices != steady.choices) {
    std::vector<double> incomparable(names.size(), kInfinity);
    return incomparable;
  }
  run(cut.program ? *cut.program : quantized, indices, [&](int64_t index, const Tensors &results) {
    size_t signature = samples.signatureOf(index);
    for (auto [output, got, want, parts] :
         llvm::zip(outputs[signature], results, expected.at(index), energies[signature]))
      addOutput(output, got, want, parts);
  });
  std::vector<double> errors;
  for (const std::vector<Energies> &signature : energies)
    for (const Energies &parts : signature) {
      double &worst = errors.emplace_back();
      for (const auto &[part, energy] : parts)
        worst = std::max(worst, energy.ratio());
    }
  return errors;
}

} // namespace lathe::quant
