#pragma once

#include "formats/tf/read/Checkpoint.h"
#include "formats/tf/read/NodeGraph.h"
#include "ir/dialect/Program.h"

namespace lathe::tf {

inline bool isPlaceholder(StringRef kind) {
  return kind == "Placeholder" || kind == "PlaceholderV2";
}
bool isVariable(StringRef kind);
/// The name that all nodes for one variable have in common.
std::string sharedName(const proto::Node &variable);

/// The values that a SavedModel's variables have once it is loaded. They are found by following the
/// assignments that the loader runs, which are alike in TensorFlow 1 and 2.
class Variables {
public:
  Variables(const NodeGraph &top, const Library &library) : top(top), library(library) {}

  /// Notes the assignments that running the node `name` makes.
  void run(StringRef name);
  /// Null for a variable that nothing assigns. Only now is the checkpoint read.
  Tensor valueOf(StringRef variable);
  /// Gives what `read` gives, and checks the values' checksums meanwhile. Damage to one that has
  /// been given by then is refused before anything that it may have caused.
  Program whileChecking(function_ref<Program()> read);

private:
  struct Call;
  struct Producer;
  /// A constant, or else a key in the checkpoint, or else something that is computed.
  struct Origin {
    const proto::Tensor *constant = nullptr;
    std::optional<StringRef> key;
    StringRef part;
    Tensor value;
  };

  void spend(int64_t steps);
  Producer trace(const Call &call, Edge edge);
  Origin originOf(const Producer &producer);
  void visit(const Call &call, ArrayRef<Edge> wanted, int depth);

  const NodeGraph &top;
  const Library &library;
  std::optional<Checkpoint> checkpoint;
  llvm::StringMap<Origin> origins;
  llvm::DenseMap<const proto::Function *, int> calls;
  int64_t spent = 0;
};

} // namespace lathe::tf
