// A model as its file has it, in the format's own words and before anything is lowered.
#pragma once

#include "support/LLVM.h"

#include <map>
#include <vector>

namespace lathe {

struct Outline {
  enum class Role : uint8_t { Operator, Constant, Input, Output };

  struct Node {
    Role role = Role::Operator;
    /// As in "CONV_2D". Empty for a port or a constant that the format does not list as an op.
    std::string kind;
    /// The ops that a reader makes of it have this name in their locations.
    std::string name;
    /// That of its first result, if the file says.
    std::string type;
    /// Tensors, by any numbers that are distinct within the graph.
    Ints reads, writes;
    /// What the file stores for it.
    int64_t bytes = 0;
  };

  struct Graph {
    std::string name;
    std::vector<Node> nodes;
  };

  /// How many ops there are of each kind.
  std::map<std::string, int64_t> countKinds() const {
    std::map<std::string, int64_t> counts;
    for (const Graph &graph : graphs)
      for (const Node &node : graph.nodes)
        if (!node.kind.empty())
          ++counts[node.kind];
    return counts;
  }

  /// A signature's own, and once each the functions, loop bodies and branches that it runs.
  std::vector<Graph> graphs;
};

} // namespace lathe
