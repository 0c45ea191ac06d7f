// The graphs and functions of a model, as the readers' kit wants them.
#pragma once

#include "format/read/FlatGraph.h"
#include "formats/onnx/Types.h"

namespace lathe::onnx {

class Graphs;
using Opsets = google::protobuf::RepeatedPtrField<proto::Opset>;

/// "Conv", or "com.microsoft.Gelu" outside the default domain.
std::string qualifiedName(const proto::Node &node);

class Graph : public FlatGraph {
public:
  /// An initializer is a node without operands.
  using Origin =
      std::variant<const proto::Node *, const proto::Tensor *, const proto::SparseTensor *>;

  Graph(Graphs &all, const proto::Graph &graph, int64_t opset);
  Graph(Graphs &all, const proto::Function &function, int64_t opset);

  Declaration declared(int64_t tensor) const override;
  std::string kindOf(int64_t node) const override;
  std::string whyUnsupported(int64_t node) const override;
  bool isCustom(int64_t node) const override;
  SmallVector<const FlatGraph *> subgraphsOf(int64_t node) const override;

  /// Null for an initializer.
  const proto::Node *messageOf(int64_t node) const;
  /// Null if the model does not say.
  const proto::Type *typeOf(int64_t tensor) const { return types.lookup(tensor); }

  std::vector<Origin> origins;
  /// The node that gives a tensor.
  llvm::DenseMap<int64_t, int64_t> producers;
  /// Types that the model leaves out, and that were worked out.
  llvm::DenseMap<int64_t, Declaration> inferred;
  /// The version of the default domain.
  const int64_t opset;
  /// Set if this is one.
  const proto::Function *function = nullptr;

private:
  void addNodes(const google::protobuf::RepeatedPtrField<proto::Node> &list);
  void add(Origin origin, Links links);
  /// ONNX Runtime takes nodes in any order, and some of its tools write them so.
  void sortNodes();

  Graphs &all;
  llvm::DenseMap<int64_t, const proto::Type *> types;
};

class Graphs {
public:
  explicit Graphs(const proto::Model &model);

  /// The function that `node` calls, or null.
  const Graph *calleeOf(const proto::Node &node) const;

  /// By their messages.
  llvm::DenseMap<const proto::Graph *, std::unique_ptr<Graph>> subgraphs;
  std::unique_ptr<Graph> main;
  /// The kinds of all nodes.
  llvm::StringSet<> kinds;

private:
  llvm::StringMap<std::unique_ptr<Graph>> functions;
};

} // namespace lathe::onnx
