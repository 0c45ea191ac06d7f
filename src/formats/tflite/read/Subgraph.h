// The subgraphs of a file as flat graphs, and the parts of them that are chosen.
#pragma once

#include "format/read/FlatGraph.h"
#include "formats/tflite/read/ModelFile.h"

namespace lathe::tflite::reading {

class Subgraphs;

class Subgraph : public FlatGraph {
public:
  Subgraph(const Subgraphs &all, const schema::SubGraph &table);

  Declaration declared(int64_t tensor) const override;
  std::string kindOf(int64_t node) const override;
  std::string whyUnsupported(int64_t node) const override;
  bool isCustom(int64_t node) const override;
  SmallVector<const FlatGraph *> subgraphsOf(int64_t node) const override;

  const schema::Operator &op(int64_t node) const { return *table.operators()->Get(node); }

  const schema::SubGraph &table;

private:
  const Subgraphs &all;
};

inline const Subgraph &subgraphOf(const GraphPart &part) {
  return *static_cast<const Subgraph *>(part.graph);
}

/// Each is made when it is first asked for.
class Subgraphs {
public:
  explicit Subgraphs(const ModelFile &file) : file(file) {}
  Subgraph &operator[](int64_t index) const;
  /// One for each chosen signature.
  std::vector<GraphPart> choose(const Selection &selection) const;

  const ModelFile &file;

private:
  mutable std::map<int64_t, Subgraph> made;
};

/// In the order of their subgraphs. A file without signatures has one, for its first subgraph and
/// with its tensors' names.
std::vector<std::string> signatureKeys(const ModelFile &file);

/// The indices of the subgraphs that `op` runs.
Ints calledSubgraphs(const ModelFile &file, const schema::Operator &op);

} // namespace lathe::tflite::reading
