// The nodes of a GraphDef or of one of its functions, with their names resolved.
#pragma once

#include "formats/tf/dialect/Signature.h"
#include "formats/tf/graph/Graph.h"
#include "formats/tf/read/Values.h"

namespace lathe::tf {

/// The functions of a graph, and the signatures of the ops that it may use.
class Library {
public:
  Library(const proto::Graph &graph, FileRef file);
  /// Adds the signature of an op that is not known otherwise.
  void declare(const proto::OpDef &op);

  /// Null if there is none. Only now is it parsed.
  const proto::Function *function(StringRef name) const;
  const Signature *signature(StringRef kind) const;
  /// Counts results that nodes declare. Refuses if all graphs together have too many.
  void countResults(int64_t count) const;

  FileRef file;

private:
  struct Entry {
    StringRef bytes;
    const proto::Function *parsed = nullptr;
  };
  mutable google::protobuf::Arena arena;
  mutable llvm::StringMap<Entry> functions;
  mutable llvm::StringMap<Signature> declared;
  mutable int64_t results = 0;
};

class NodeGraph {
public:
  NodeGraph(const proto::Graph &source, const Library &library);
  /// The function's arguments are the first nodes.
  NodeGraph(const proto::Function &source, const Library &library);

  /// The tensor called "node" or "node:1", or none.
  Edge find(StringRef name) const;
  /// The node as the file has it. It is empty for an argument, and for a name that is only used.
  const proto::Node &source(int node) const { return *sources[node]; }
  bool isArgument(int node) const { return node < arguments; }
  /// The names of the element types of a node's results.
  SmallVector<StringRef> resultTypes(int node) const;
  std::vector<std::string> names() const;

  Graph graph;
  /// Of a function: its results, and then the control edges of its side effects.
  Edges results;

private:
  int add(StringRef name, const proto::Node &source);
  void addAll(const google::protobuf::RepeatedPtrField<proto::Node> &nodes);
  Edge resolve(StringRef reference);
  int firstPort(int node, StringRef resultName);
  SmallVector<StringRef> guessResultTypes(int node) const;

  const Library &library;
  std::vector<const proto::Node *> sources;
  llvm::StringMap<int> byName;
  int arguments = 0;
  /// By a node and the name of one of its results.
  llvm::DenseMap<std::pair<int, StringRef>, int> firstPorts;

  /// All that there is to go by for an op with no signature.
  struct Uses {
    int resultNames = 0;
    /// For each port: a node that takes it, and at which position.
    std::map<int, Edge> consumers;
    int ports = 1;
  };
  std::map<int, Uses> unknown;
};

} // namespace lathe::tf
