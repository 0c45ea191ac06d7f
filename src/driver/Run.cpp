#include "driver/Call.h"
#include "driver/Mesh.h"
#include "driver/Open.h"
#include "ir/rewrite/Rewrite.h"
#include "run/Interpreter.h"
#include "tensor/Arrays.h"
#include "tensor/files/NumpyFile.h"
#include "verify/Inputs.h"

namespace lathe {

static std::vector<NamedTensor> compute(const RunOptions &options, mlir::MLIRContext &context) {
  Program program = readProgram(*openModel(options), options, &context);
  eraseDeadOps(*program);
  Function function = *program->getOps<Function>().begin();
  Tensors inputs = readInputs(options.inputs, inputsOf(function)), results;
  std::vector<Port> ports = outputsOf(function);
  if (std::optional<Partitioned> partitioned = partitionIfAsked(*program, options)) {
    for (const NamedTensor &initial : partitioned->state)
      inputs.push_back(initial.tensor);
    results = spmd::simulate(*program, partitioned->plan, inputs);
  } else {
    results = Interpreter(*program).call(function, inputs);
  }

  std::vector<NamedTensor> arrays;
  for (auto [port, result] : llvm::zip(ports, results))
    arrays.push_back({port.name, result});
  return arrays;
}

Results run(const RunOptions &options) {
  if (options.selection.signatures.size() > 1)
    throw UsageError("run takes one --signature");
  Results results{options.output};
  asJob(options, [&] {
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    std::vector<NamedTensor> arrays = compute(options, context);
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
