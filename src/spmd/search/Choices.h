// The search's problem, free of tensors: each node takes one label, and labels cost something alone
// and in pairs.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace lathe::spmd {

using Costs = std::vector<double>;
/// A label for each node.
using Picks = std::vector<int32_t>;

/// The cost of a label that a node may not take. Pairs always cost less.
constexpr double kForbidden = std::numeric_limits<double>::infinity();
/// Costs that differ by less than this share count as equal.
constexpr double kTolerance = 1e-6;

struct Choices {
  struct Edge {
    int32_t from, to;
    /// A row for each label of `from`.
    Costs costs;
  };

  double costOf(const Picks &picks) const;
  /// Leaves `node` only that label, or all but that.
  void require(int32_t node, int32_t label);
  void forbid(int32_t node, int32_t label) { nodes[node][label] = kForbidden; }

  std::vector<Costs> nodes;
  std::vector<Edge> edges;
};

struct Solution {
  bool isProved() const { return bound >= cost * (1 - kTolerance); }

  Picks picks;
  double cost = kForbidden;
  /// No picks cost less.
  double bound = 0;
};

/// What a search may still spend, in costs looked at. No result depends on a clock.
struct Effort {
  bool isSpent() const { return left <= 0; }

  double left;
};

/// The cheapest picks. If proving that takes more than `effort`, they are the best that were found.
Solution minimize(const Choices &choices, Effort &effort);

/// The same, among the picks whose `bytes` are at most `limit`. The two have the same nodes and
/// edges. If no picks fit, it gives those with the fewest bytes.
Solution minimizeWithin(const Choices &costs, const Choices &bytes, double limit, Effort &effort);

} // namespace lathe::spmd
