// A limit on bytes becomes a price for each. No price gives the picks that lie between those of two
// others, so those are found by mixing the two, and by branching.
#include "spmd/search/Choices.h"
#include "llvm/ADT/IntEqClasses.h"

namespace lathe::spmd {
namespace {

/// One price may take this share of the whole effort.
constexpr double kShare = 1.0 / 16;
constexpr int kMostPrices = 16, kDeepest = 32;

class Pricing {
public:
  Pricing(const Choices &costs, const Choices &bytes, double limit, Effort &effort)
      : costs(costs), bytes(bytes), limit(limit), effort(effort), share(effort.left * kShare) {}

  /// Returns a bound on the picks that fit. `own` are the nodes' costs, with some labels forbidden.
  double explore(const std::vector<Costs> &own, int depth) {
    Point cheap = at(own, 1, 0);
    double bound = cheap.bound;
    if (cheap.bytes <= limit || isSettled(bound))
      return bound;
    // The costs only break ties here.
    Point lean = at(own, kTolerance * std::max(limit, 1.0) / std::max(cheap.cost, 1.0), 1);
    if (lean.bytes > limit)
      return kForbidden;
    for (int tries = 0; tries < kMostPrices && !isSettled(bound); ++tries) {
      double price = std::max((lean.cost - cheap.cost) / (cheap.bytes - lean.bytes), 0.0);
      Point next = at(own, 1, price);
      bound = std::max(bound, next.bound - price * limit);
      if (next.cost + price * next.bytes >= (lean.cost + price * lean.bytes) * (1 - kTolerance))
        break;
      (next.bytes <= limit ? lean : cheap) = next;
    }
    mix(lean, cheap);
    std::optional<int32_t> node = heaviestDifference(lean.picks, cheap.picks);
    if (!node || isSettled(bound) || effort.isSpent() || depth == kDeepest)
      return bound;
    double least = kForbidden;
    for (bool keeps : {false, true}) {
      Choices narrower{own};
      int32_t label = cheap.picks[*node];
      keeps ? narrower.require(*node, label) : narrower.forbid(*node, label);
      least = std::min(least, effort.isSpent() ? bound : explore(narrower.nodes, depth + 1));
    }
    return std::max(bound, least);
  }

  struct Point {
    Picks picks;
    double cost = kForbidden, bytes = kForbidden, bound = 0;
  };
  /// The cheapest that fits, or else the smallest.
  Point best;

private:
  bool isSettled(double bound) const {
    return best.bytes <= limit && bound >= best.cost * (1 - kTolerance);
  }

  Point offer(const Picks &picks, double bound = 0) {
    Point point = {picks, costs.costOf(picks), bytes.costOf(picks), bound};
    auto rank = [&](const Point &p) { return std::pair(std::max(p.bytes, limit), p.cost); };
    if (rank(point) < rank(best))
      best = point;
    return point;
  }

  Point at(const std::vector<Costs> &own, double weight, double price) {
    Choices priced = {own, costs.edges};
    auto add = [&](Costs &sum, const Costs &held) {
      for (auto [cost, size] : llvm::zip_equal(sum, held))
        cost = cost * weight + size * price;
    };
    for (auto [sum, held] : llvm::zip(priced.nodes, bytes.nodes))
      add(sum, held);
    for (auto [sum, held] : llvm::zip(priced.edges, bytes.edges))
      add(sum.costs, held.costs);
    Effort part{share};
    Solution found = minimize(priced, part);
    effort.left -= share - part.left;
    return offer(found.picks, found.bound);
  }

  /// Where the two differ, the parts that no edge joins can be exchanged one by one. Those that
  /// save the most for their bytes go first.
  void mix(const Point &lean, const Point &cheap) {
    auto differs = [&](int32_t node) { return lean.picks[node] != cheap.picks[node]; };
    llvm::IntEqClasses parts(lean.picks.size());
    for (const Choices::Edge &edge : costs.edges)
      if (differs(edge.from) && differs(edge.to))
        parts.join(edge.from, edge.to);
    parts.compress();
    auto changeOf = [&](const Choices &choices) {
      Costs change(parts.getNumClasses());
      for (auto [node, own] : llvm::enumerate(choices.nodes))
        change[parts[node]] += own[cheap.picks[node]] - own[lean.picks[node]];
      for (const auto &[from, to, table] : choices.edges) {
        auto of = [&](const Picks &p) { return table[p[from] * choices.nodes[to].size() + p[to]]; };
        change[parts[differs(from) ? from : to]] += of(cheap.picks) - of(lean.picks);
      }
      return change;
    };
    Costs saved = changeOf(costs), added = changeOf(bytes);
    auto order = llvm::to_vector(llvm::seq(parts.getNumClasses()));
    std::ranges::sort(order, {}, [&](unsigned part) {
      return std::pair(saved[part] / std::max(added[part], 1.0), part);
    });
    std::vector<bool> isTaken(order.size());
    double room = limit - lean.bytes;
    for (unsigned part : order)
      if ((isTaken[part] = saved[part] < 0 && added[part] <= room))
        room -= added[part];
    Picks picks = lean.picks;
    for (auto [node, label] : llvm::enumerate(picks))
      label = isTaken[parts[node]] ? cheap.picks[node] : label;
    offer(picks);
  }

  std::optional<int32_t> heaviestDifference(const Picks &lean, const Picks &cheap) const {
    std::optional<int32_t> heaviest;
    double most = -kForbidden;
    for (auto [node, own] : llvm::enumerate(bytes.nodes))
      if (double more = own[cheap[node]] - own[lean[node]];
          lean[node] != cheap[node] && more > most)
        std::tie(heaviest, most) = std::pair(node, more);
    return heaviest;
  }

  const Choices &costs, &bytes;
  double limit;
  Effort &effort;
  double share;
};

} // namespace

Solution minimizeWithin(const Choices &costs, const Choices &bytes, double limit, Effort &effort) {
  Pricing pricing(costs, bytes, limit, effort);
  double bound = pricing.explore(costs.nodes, 0);
  return {pricing.best.picks, pricing.best.cost, std::min(bound, pricing.best.cost)};
}

} // namespace lathe::spmd
