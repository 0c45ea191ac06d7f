#pragma once

#include "spmd/search/Choices.h"

#include <map>

namespace lathe::spmd {

/// Takes out each node whose best label follows from those of at most two others, and each label
/// that another beats whatever the neighbours take. That loses no optimum, and solves chains, trees
/// and residual blocks outright.
class Elimination {
public:
  Elimination(const Choices &choices, Effort &effort);

  /// Picks for all nodes, from those for `core`.
  Picks expand(const Picks &picks) const;

  /// What is left. It costs `offset` less than the whole.
  Choices core;
  double offset = 0;

private:
  struct Node {
    /// The labels that are left, and their costs.
    std::vector<int32_t> labels;
    Costs costs;
    /// By neighbour, with a row for each of this node's labels.
    std::map<int32_t, Costs> edges;
    bool isGone = false;
  };
  /// The label that a node takes, for each pair of original labels of its last neighbours.
  struct Rule {
    int32_t node;
    std::vector<int32_t> neighbours;
    std::vector<std::vector<int32_t>> theirLabels;
    Picks labels;
  };

  void connect(int32_t from, int32_t to, const Costs &costs);
  void keepLabels(int32_t node, const std::vector<int32_t> &places);
  bool dropBeatenLabels(int32_t node, Effort &effort);
  void remove(int32_t node, Effort &effort);

  std::vector<Node> nodes;
  std::vector<Rule> rules;
  std::vector<int32_t> kept;
};

} // namespace lathe::spmd
