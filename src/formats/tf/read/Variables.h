#pragma once

#include "formats/tf/graph/Flow.h"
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

/// What a SavedModel's variables and tables hold once it is loaded. That is found by following the
/// assignments that the loader runs, which are alike in TensorFlow 1 and 2.
class Variables {
public:
  Variables(const NodeGraph &top, const Library &library) : top(top), library(library) {}

  /// Notes the assignments that running the node `name` makes.
  void run(StringRef name);
  /// Null for a variable that nothing assigns. Only now is the checkpoint read.
  Tensor valueOf(StringRef variable);
  /// Notes that the loader feeds the tensor `name` with the path of an asset.
  void addAsset(StringRef name, StringRef file);
  /// Notes the initializers of tables that the top-level graph has, whether or not any runs them.
  void findInitializers();

  /// How to emit ops of the tf dialect.
  struct Emission {
    function_ref<mlir::Value(const Tensor &)> constant;
    function_ref<Values(const NodeGraph &, int node, mlir::ValueRange operands)> node;
  };
  /// Emits what computes the keys and the values of `table`. Empty if nothing fills it.
  Values contentsOf(const proto::Node &table, const Emission &emit);

  /// Gives what `read` gives, and checks the values' checksums meanwhile. Damage to one that has
  /// been given by then is refused before anything that it may have caused.
  Program whileChecking(function_ref<Program()> read);

private:
  struct Call;
  /// A result of a node, in one call of its graph.
  struct Producer {
    const proto::Node &source() const;
    const Edges &inputs() const;

    std::shared_ptr<const Call> call;
    Edge edge;
  };
  using CallRef = std::shared_ptr<const Call>;
  using Emitted = std::map<std::pair<CallRef, int>, Values>;
  /// A constant, or else a key in the checkpoint, or else something that is computed.
  struct Origin {
    const proto::Tensor *constant = nullptr;
    std::optional<StringRef> key;
    StringRef part;
    Tensor value;
    /// The node that gives it.
    const proto::Node *node = nullptr;
  };

  void spend(int64_t steps);
  CallRef enter(const CallRef &caller, int site);
  Producer trace(const CallRef &call, Edge edge);
  Producer operandOf(const Producer &producer, size_t index);
  Tensor load(Origin &origin);
  StringRef fileNameOf(const Producer &path);
  mlir::Value emitValue(const Producer &producer, const Emission &emit, Emitted &emitted,
                        int depth);
  Origin originOf(const Producer &producer);
  void visit(const CallRef &call, ArrayRef<Edge> wanted);

  const NodeGraph &top;
  const Library &library;
  std::optional<Checkpoint> checkpoint;
  llvm::StringMap<Origin> origins;
  /// The op that last wrote each table.
  llvm::StringMap<Producer> tables;
  llvm::DenseMap<const proto::Node *, std::string> assets;
  llvm::DenseMap<const proto::Function *, int> calls;
  int64_t spent = 0;
};

} // namespace lathe::tf
