// --mesh: partitioning a program, and describing the result.
#pragma once

#include "format/Options.h"
#include "spmd/Spmd.h"
#include "support/OutputFiles.h"
#include "llvm/Support/JSON.h"

namespace lathe {

struct Partitioned {
  /// The contract's fields of the report, with the shapes of whole tensors.
  llvm::json::Object report() const;
  /// A line for each input and output, and a few on each device's share.
  std::string summary() const;
  /// Adds the file of weights to `files` and to `report`, and returns a line for the summary.
  std::string writeWeights(const ConvertOptions &options, OutputFiles &files,
                           llvm::json::Object &report) const;
  /// Every tensor and every transfer.
  std::string listing() const;
  llvm::json::Object listingJson() const;

  spmd::Plan plan;
  /// The initial values of the state, which has become inputs and outputs.
  std::vector<NamedTensor> state;
};

/// Makes `program` into one device's, or does nothing if no mesh is given. `optimizes` runs first
/// the passes that need the whole program.
std::optional<Partitioned> partitionIfAsked(mlir::ModuleOp program, const ModelOptions &options,
                                            bool optimizes = true);

} // namespace lathe
