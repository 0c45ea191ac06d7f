// --mesh: partitioning a program, and describing the result.
#pragma once

#include "lathe/Options.h"
#include "lathe/Report.h"
#include "spmd/Spmd.h"
#include "support/OutputFiles.h"

namespace lathe {

struct Partitioned {
  /// The ports, with the shapes of whole tensors.
  SignatureInfo signature(StringRef key) const;
  MeshInfo describe() const;
  /// Adds the file of weights in `folder` to `files`, and returns its path.
  std::string writeWeights(const std::string &folder, OutputFiles &files) const;

  spmd::Plan plan;
  /// The initial values of the state, which has become inputs and outputs.
  std::vector<NamedTensor> state;
};

/// Makes `program` into one device's, or does nothing if no mesh is given. `optimizes` runs first
/// the passes that need the whole program.
std::optional<Partitioned> partitionIfAsked(mlir::ModuleOp program, const ModelOptions &options,
                                            bool optimizes = true);

} // namespace lathe
