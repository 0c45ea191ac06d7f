// Branch and bound, over elimination and the relaxation.
#include "spmd/search/Choices.h"

#include "spmd/search/Elimination.h"
#include "spmd/search/Relaxation.h"

namespace lathe::spmd {

double Choices::costOf(const Picks &picks) const {
  double cost = 0;
  for (auto [costs, label] : llvm::zip(nodes, picks))
    cost += costs[label];
  for (const auto &[from, to, costs] : edges)
    cost += costs[picks[from] * nodes[to].size() + picks[to]];
  return cost;
}

void Choices::require(int32_t node, int32_t label) {
  double cost = nodes[node][label];
  std::ranges::fill(nodes[node], kForbidden);
  nodes[node][label] = cost;
}

namespace {

/// Each level keeps a copy of the core.
constexpr int kDeepest = 48;

/// Picks that cost `cutoff` or more are of no use to the caller, so their bound need be no higher.
Solution solve(const Choices &choices, double cutoff, int depth, Effort &effort) {
  Elimination reduced(choices, effort);
  const Choices &core = reduced.core;
  cutoff -= reduced.offset;
  double allowance = kTolerance * reduced.offset;
  auto [best, slack] = relax(core, cutoff * (1 - kTolerance) - allowance, effort);
  auto isSettled = [&](double bound) {
    return bound + allowance >= std::min(cutoff, best.cost) * (1 - kTolerance);
  };
  if (!slack.empty() && !isSettled(best.bound) && depth < kDeepest) {
    auto node = static_cast<int32_t>(llvm::max_element(slack) - slack.begin());
    int32_t label = best.picks[node];
    double bound = kForbidden;
    for (bool keeps : {true, false}) {
      if (effort.isSpent() || isSettled(best.bound)) {
        bound = best.bound;
        break;
      }
      Choices narrower = core;
      keeps ? narrower.require(node, label) : narrower.forbid(node, label);
      Solution found = solve(narrower, std::min(cutoff, best.cost), depth + 1, effort);
      bound = std::min(bound, found.bound);
      if (found.cost < best.cost)
        std::tie(best.picks, best.cost) = std::tie(found.picks, found.cost);
    }
    best.bound = std::max(best.bound, bound);
  }
  return {reduced.expand(best.picks), best.cost + reduced.offset, best.bound + reduced.offset};
}

} // namespace

Solution minimize(const Choices &choices, Effort &effort) {
  return solve(choices, kForbidden, 0, effort);
}

} // namespace lathe::spmd
