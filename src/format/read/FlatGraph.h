// A graph whose nodes stand in the order in which they run, and whose tensors have names. A reader
// describes its file as one, and gets cuts, pruning, ports and the list of unsupported ops.
#pragma once

#include "format/read/Failures.h"
#include "format/read/Pruning.h"

namespace lathe {

/// What a file says of a tensor's type.
struct Declaration {
  /// Absent if it is not given, or is no number.
  std::optional<DType> dtype;
  /// With kUnknown for an open size. Absent for an unknown rank.
  std::optional<Ints> shape;
  /// For an element type that has no DType, as in "string".
  std::string typeName;
  /// Whether a shape without axes may also stand for an unknown rank.
  bool mayLackRank = false;
};

class FlatGraph : public TensorNames {
public:
  virtual Declaration declared(int64_t tensor) const = 0;
  /// The format's name for a node's op.
  virtual std::string kindOf(int64_t node) const = 0;
  /// Empty for a node that has a formula, or is custom.
  virtual std::string whyUnsupported(int64_t node) const = 0;
  /// Whether only --allow-custom-ops lets it be read.
  virtual bool isCustom(int64_t node) const { return false; }
  virtual SmallVector<const FlatGraph *> subgraphsOf(int64_t node) const { return {}; }

  /// Gives the next number to a tensor. Of several with one name, the first is found.
  int64_t addTensor(StringRef name);
  /// The tensor of that name, which is added if it is new. kNoTensor for an empty name.
  int64_t tensorNamed(StringRef name);
  /// For `Links::captured`: the tensors that `subgraph` reads and does not define. It must define
  /// its constants, by nodes without operands.
  Ints capturedBy(const FlatGraph &subgraph);

  std::optional<int64_t> find(StringRef name) override { return numberOf(name); }
  std::optional<int64_t> numberOf(StringRef name) const;
  std::vector<std::string> names() override { return tensors; }
  const std::string &nameOf(int64_t tensor) const { return tensors[tensor]; }
  /// A node goes by the name of its first result.
  std::string nodeName(int64_t node) const;
  /// "1x?x3 float32".
  std::string declaredText(int64_t tensor) const;
  /// An input's type: the declared one, with the sizes that the user chose.
  Port portOf(const Terminal &input) const;
  /// Emits a custom op for a node, with the declared types of its results.
  Vals emitCustom(int64_t node, ArrayRef<Val> operands, mlir::Attribute options) const;

  /// Its own inputs and outputs.
  Boundary own;
  std::vector<Links> nodes;

private:
  std::vector<std::string> tensors;
  llvm::StringMap<int64_t> numbers;
};

/// Some ports of a graph, and the nodes between them.
struct GraphPart : Boundary {
  GraphPart(const FlatGraph &graph, const Boundary &boundary)
      : Boundary(boundary), graph(&graph), nodes(prune(graph.nodes, *this)) {}
  explicit GraphPart(const FlatGraph &graph) : GraphPart(graph, graph.own) {}
  /// What `selection` chooses of a model that has one signature.
  static GraphPart chosen(FlatGraph &graph, const Selection &selection);

  /// Adds a function with its inputs, to be filled under an Emitter.
  Function addFunctionTo(mlir::ModuleOp program) const;
  /// Makes its inputs' sizes of one name one symbol, or fixes them all if the user has fixed one.
  void tieSizes(Function function,
                function_ref<SmallVector<StringRef>(int64_t tensor, int64_t rank)> namesAt) const;

  const FlatGraph *graph;
  Ints nodes;
};

/// Goes through the parts of one model, and those of the subgraphs that their nodes run.
class FlatWalk {
public:
  explicit FlatWalk(const Selection &selection) : allowCustomOps(selection.allowCustomOps) {}

  /// Calls `emit` for each node in turn, under an Emitter with its name. A node that is unsupported
  /// or that refuses is passed over, with those that need it, and at the end all are refused
  /// together. `emit` may run a subgraph in the same way.
  void run(const GraphPart &part, function_ref<void(int64_t node)> emit);

  const bool allowCustomOps;
  /// To be set if a model has several. When one fails, the unsupported nodes of all are listed.
  ArrayRef<GraphPart> signatures;

private:
  std::string whyUnsupported(const FlatGraph &graph, int64_t node) const;
  const Failure *attempt(const FlatGraph &graph, int64_t node, const Failure *cause,
                         function_ref<void(int64_t)> emit);
  const Failure *fail(const FlatGraph &graph, int64_t node, std::string reason,
                      const Failure *cause, bool canCut);
  /// The unsupported nodes of parts that were not run to their end, and of their subgraphs.
  const Failure *failuresWithin(std::vector<GraphPart> parts);
  void addUnsearched(std::vector<GraphPart> &parts, const FlatGraph &graph, int64_t node);

  Failures failures;
  /// Those that are being run, from the outermost in.
  SmallVector<const FlatGraph *> running;
  llvm::DenseSet<const FlatGraph *> searched;
  int64_t visited = 0, refusals = 0;
};

} // namespace lathe
