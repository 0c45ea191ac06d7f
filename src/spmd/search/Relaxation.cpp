#include "spmd/search/Relaxation.h"

namespace lathe::spmd {
namespace {

/// It stops when so many rounds have closed less than that share of the gap.
constexpr int kPatience = 10;
constexpr double kLeastProgress = 0.02;

class Messages {
public:
  explicit Messages(const Choices &choices) : choices(choices), links(choices.nodes.size()) {
    for (const Choices::Edge &edge : choices.edges) {
      size_t place = inbox.size();
      inbox.emplace_back(choices.nodes[edge.from].size());
      inbox.emplace_back(choices.nodes[edge.to].size());
      links[edge.from].push_back({&edge, edge.to, place, true});
      links[edge.to].push_back({&edge, edge.from, place + 1, false});
      size += static_cast<double>(edge.costs.size());
    }
  }

  /// Has each node pass shares of its belief to those ahead of it. Returns the bound.
  double sweep(bool forwards) {
    double bound = 0;
    Costs belief, offered;
    for (size_t step = 0; step < links.size(); ++step) {
      size_t node = forwards ? step : links.size() - 1 - step;
      findBelief(node, belief);
      offered.resize(belief.size());
      size_t ahead = llvm::count_if(links[node], [&](auto &to) { return to.isFrom == forwards; });
      double share = 1.0 / static_cast<double>(std::max(ahead, links[node].size() - ahead));
      bound += (1 - static_cast<double>(ahead) * share) * *llvm::min_element(belief);
      for (const Link &link : links[node]) {
        if (link.isFrom != forwards)
          continue;
        for (size_t label = 0; label < belief.size(); ++label)
          offered[label] = share * belief[label] - inbox[link.place][label];
        bound += send(link, offered);
      }
    }
    return bound;
  }

  /// Each node takes its best label, given those before it and the messages of those after.
  Picks round() const {
    Picks picks;
    Costs sum;
    for (auto [own, costs] : llvm::zip(links, choices.nodes)) {
      sum = costs;
      for (const Link &link : own)
        for (size_t label = 0; label < sum.size(); ++label)
          sum[label] += link.isFrom ? inbox[link.place][label]
                                    : link.edge->costs[picks[link.other] * sum.size() + label];
      picks.push_back(static_cast<int32_t>(llvm::min_element(sum) - sum.begin()));
    }
    return picks;
  }

  /// What each node and its edges cost above their least, once the messages are moved across.
  Costs slackOf(const Picks &picks) const {
    Costs slack, belief;
    for (size_t node = 0; node < links.size(); ++node) {
      findBelief(node, belief);
      slack.push_back(belief[picks[node]] - *llvm::min_element(belief));
    }
    for (auto [index, edge] : llvm::enumerate(choices.edges)) {
      const Costs &rows = inbox[2 * index], &columns = inbox[2 * index + 1];
      auto costAt = [&](size_t row, size_t column) {
        return edge.costs[row * columns.size() + column] - rows[row] - columns[column];
      };
      double least = kForbidden;
      for (size_t row = 0; row < rows.size(); ++row)
        for (size_t column = 0; column < columns.size(); ++column)
          least = std::min(least, costAt(row, column));
      for (int32_t node : {edge.from, edge.to})
        slack[node] += costAt(picks[edge.from], picks[edge.to]) - least;
    }
    return slack;
  }

  /// The costs that one sweep looks at.
  double size = 0;

private:
  /// One end of an edge. The message to it is at `place`, and that to the other at `place` ^ 1.
  struct Link {
    const Choices::Edge *edge;
    int32_t other;
    size_t place;
    bool isFrom;
  };

  void findBelief(size_t node, Costs &belief) const {
    belief = choices.nodes[node];
    for (const Link &link : links[node])
      std::ranges::transform(belief, inbox[link.place], belief.begin(), std::plus());
  }

  /// Returns the least of the message, which it takes out.
  double send(const Link &link, const Costs &offered) {
    Costs &message = inbox[link.place ^ 1];
    std::ranges::fill(message, kForbidden);
    const double *costs = link.edge->costs.data();
    if (link.isFrom)
      for (double own : offered)
        for (double &least : message)
          least = std::min(least, own + *costs++);
    else
      for (double &least : message)
        for (double own : offered)
          least = std::min(least, own + *costs++);
    double least = *llvm::min_element(message);
    for (double &cost : message)
      cost -= least;
    return least;
  }

  const Choices &choices;
  std::vector<std::vector<Link>> links;
  std::vector<Costs> inbox;
};

} // namespace

Relaxed relax(const Choices &choices, double enough, Effort &effort) {
  Messages messages(choices);
  Solution best;
  for (double earlierGap = kForbidden;;) {
    for (int round = 0; round < kPatience; ++round) {
      best.bound = std::max({best.bound, messages.sweep(true), messages.sweep(false)});
      Picks picks = messages.round();
      if (double cost = choices.costOf(picks); cost < best.cost)
        std::tie(best.picks, best.cost) = std::tie(picks, cost);
      effort.left -= 3 * messages.size;
      if (best.isProved() || best.bound >= enough)
        return {best};
    }
    double gap = best.cost - best.bound;
    if (effort.isSpent() || gap > (1 - kLeastProgress) * earlierGap)
      return {best, messages.slackOf(best.picks)};
    earlierGap = gap;
  }
}

} // namespace lathe::spmd
