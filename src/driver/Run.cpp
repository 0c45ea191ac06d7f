#include "driver/Convert.h"
#include "driver/Mesh.h"
#include "driver/Open.h"
#include "driver/Report.h"
#include "ir/rewrite/Rewrite.h"
#include "run/Interpreter.h"
#include "support/InputFiles.h"
#include "support/Names.h"
#include "tensor/files/NumpyFile.h"
#include "verify/Inputs.h"

namespace lathe {

std::string run(const RunOptions &options) {
  if (options.selection.signatures.size() > 1)
    throw UsageError("run takes one --signature");
  InputFiles inputFiles;
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  Program program = readProgram(*openModel(options.model), options, &context);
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
  for (auto [port, result] : llvm::zip(ports, results)) {
    port.spec = Spec::of(result.dtype(), result.shape());
    arrays.push_back({port.name, result});
  }
  OutputFiles files;
  writeNpz(arrays, files.create(options.output));
  files.commit();
  return format("wrote {0}\n{1}", printable(options.output), portsText("output", ports));
}

} // namespace lathe
