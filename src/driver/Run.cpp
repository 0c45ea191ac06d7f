#include "driver/Call.h"
#include "driver/Mesh.h"
#include "driver/Normalize.h"
#include "driver/Open.h"
#include "ir/rewrite/Rewrite.h"
#include "run/Interpreter.h"
#include "samples/Feed.h"
#include "support/Names.h"
#include "tensor/Arrays.h"
#include "tensor/files/NumpyFile.h"
#include "verify/Inputs.h"

namespace lathe {

namespace {

/// An output of several calls. Its first axis is the batch if it has the batch's size in each.
Tensor joinCalls(const Port &port, Tensors parts, IntsRef batches) {
  if (parts.size() == 1)
    return parts[0];
  auto isBatch = [](const Tensor &part, int64_t size) {
    return part.rank() > 0 && part.dim(0) == size;
  };
  if (!llvm::all_of_zip(parts, batches, isBatch))
    for (Tensor &part : parts)
      part = part.reshape(join(Ints{1}, part.shape()));
  Tensor all = samples::joinRows(parts);
  LATHE_REQUIRE(all,
                "the output {0} has another shape for each sample, so they cannot be one array\n"
                "note: fix the inputs' sizes with --input, or run one file at a time",
                quoted(port.name));
  return all;
}

/// Notes the files of a call in `results`, and counts its samples.
int64_t noteFiles(const samples::Source &call, Results &results) {
  std::vector<std::string> paths = call.files ? call.files() : std::vector<std::string>();
  for (std::string &path : paths) {
    if (results.files.empty() || results.files.back().first != path)
      results.files.emplace_back(std::move(path), 0);
    ++results.files.back().second;
  }
  return paths.size();
}

std::vector<NamedTensor> compute(const RunOptions &options, mlir::MLIRContext &context,
                                 Results &results) {
  Program program = readProgram(*openModel(options), options, &context);
  eraseDeadOps(*program);
  Function function = *program->getOps<Function>().begin();
  std::vector<Port> takes = inputsOf(function), gives = outputsOf(function);
  std::vector<samples::Source> calls = findCalls(options.inputs, samples::signatureOf(function));
  std::optional<Partitioned> partitioned = partitionIfAsked(*program, options);
  LATHE_REQUIRE(!partitioned || partitioned->state.empty() || calls.size() == 1,
                "on a mesh, a model with state is run on one sample");

  Interpreter interpreter(*program);
  std::vector<Tensors> outputs(gives.size());
  Ints batches;
  for (const samples::Source &call : calls) {
    Tensors inputs = readInputs(call, takes);
    if (partitioned)
      for (const NamedTensor &initial : partitioned->state)
        inputs.push_back(initial.tensor);
    Tensors computed = partitioned ? spmd::simulate(*program, partitioned->plan, inputs)
                                   : interpreter.call(function, inputs);
    for (auto [parts, part] : llvm::zip(outputs, computed))
      parts.push_back(part);
    batches.push_back(noteFiles(call, results));
  }

  std::vector<NamedTensor> arrays;
  for (auto [port, parts] : llvm::zip(gives, outputs))
    arrays.push_back({port.name, joinCalls(port, std::move(parts), batches)});
  return arrays;
}

} // namespace

Results run(const RunOptions &options) {
  if (options.selection.signatures.size() > 1)
    throw UsageError("run takes one --signature");
  requireImagesToNormalize(options.inputs);
  Results results{options.output};
  asJob(options, [&] {
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    std::vector<NamedTensor> arrays = compute(options, context, results);
    for (const auto &[name, tensor] : arrays)
      results.outputs.push_back(
          options.output.empty() ? toArray(name, tensor)
                                 : Array{name, nameOf(tensor.dtype()).str(), tensor.shape().vec()});
    if (options.output.empty())
      return;
    OutputFiles files;
    writeNpz(arrays, files.create(options.output));
    files.commit();
  });
  return results;
}

} // namespace lathe
