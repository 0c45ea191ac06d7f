#include "spmd/search/Elimination.h"

#include "llvm/ADT/SetVector.h"

namespace lathe::spmd {

static Costs transposed(const Costs &costs, size_t rows) {
  Costs turned(costs.size());
  for (size_t row = 0, columns = costs.size() / rows; row < rows; ++row)
    for (size_t column = 0; column < columns; ++column)
      turned[column * rows + row] = costs[row * columns + column];
  return turned;
}

Elimination::Elimination(const Choices &choices, Effort &effort) : nodes(choices.nodes.size()) {
  for (auto [node, costs] : llvm::zip(nodes, choices.nodes)) {
    node.costs = costs;
    node.labels.resize(costs.size());
    std::iota(node.labels.begin(), node.labels.end(), 0);
  }
  for (const auto &[from, to, costs] : choices.edges) {
    connect(from, to, costs);
    effort.left -= 8 * static_cast<double>(costs.size());
  }

  // Comparing labels is dearer, so it waits until no node can go.
  llvm::SetVector<int32_t> removable, comparable;
  for (int32_t node : llvm::seq<int32_t>(nodes.size()))
    removable.insert(node);
  while (!removable.empty() || !comparable.empty()) {
    bool compares = removable.empty();
    int32_t node = (compares ? comparable : removable).pop_back_val();
    Node &own = nodes[node];
    if (own.isGone)
      continue;
    auto neighbours = llvm::to_vector(llvm::make_first_range(own.edges));
    if (own.edges.size() <= 2 || own.labels.size() == 1) {
      remove(node, effort);
      removable.insert_range(neighbours);
    } else if (!compares) {
      comparable.insert(node);
    } else if (dropBeatenLabels(node, effort)) {
      removable.insert(node);
      comparable.insert_range(neighbours);
    }
  }

  std::vector<int32_t> places(nodes.size());
  for (auto [node, own] : llvm::enumerate(nodes)) {
    if (own.isGone)
      continue;
    places[node] = static_cast<int32_t>(kept.size());
    kept.push_back(static_cast<int32_t>(node));
    core.nodes.push_back(own.costs);
    for (const auto &[other, costs] : own.edges)
      if (other < node)
        core.edges.push_back({places[other], places[node], transposed(costs, own.labels.size())});
  }
}

void Elimination::connect(int32_t from, int32_t to, const Costs &costs) {
  Costs &sum = nodes[from].edges[to];
  sum.resize(costs.size());
  std::ranges::transform(sum, costs, sum.begin(), std::plus());
  nodes[to].edges[from] = transposed(sum, nodes[from].labels.size());
}

void Elimination::keepLabels(int32_t node, const std::vector<int32_t> &places) {
  Node &own = nodes[node];
  auto keepRows = [&, rows = own.labels.size()](auto &table) {
    size_t width = table.size() / rows;
    for (auto [place, old] : llvm::enumerate(places))
      std::copy_n(table.begin() + old * width, place == old ? 0 : width,
                  table.begin() + place * width);
    table.resize(places.size() * width);
  };
  for (auto &[other, costs] : own.edges) {
    keepRows(costs);
    nodes[other].edges[node] = transposed(costs, places.size());
  }
  keepRows(own.costs);
  keepRows(own.labels);
}

/// Goldstein's test: a label is beaten if it costs no less than another even where each neighbour
/// favours it the most.
bool Elimination::dropBeatenLabels(int32_t node, Effort &effort) {
  const Node &own = nodes[node];
  auto beats = [&](int32_t rival, int32_t label) {
    double excess = own.costs[label] - own.costs[rival];
    for (const auto &[other, costs] : own.edges) {
      size_t width = nodes[other].labels.size();
      double least = kForbidden;
      for (size_t column = 0; column < width; ++column)
        least = std::min(least, costs[label * width + column] - costs[rival * width + column]);
      excess += least;
      effort.left -= static_cast<double>(width);
    }
    return excess >= 0;
  };
  std::vector<int32_t> places;
  for (int32_t label : llvm::seq<int32_t>(own.labels.size())) {
    if (own.costs[label] == kForbidden ||
        llvm::any_of(places, [&](int32_t rival) { return beats(rival, label); }))
      continue;
    std::erase_if(places, [&](int32_t rival) { return beats(label, rival); });
    places.push_back(label);
  }
  if (places.size() == own.labels.size())
    return false;
  keepLabels(node, places);
  return true;
}

void Elimination::remove(int32_t node, Effort &effort) {
  Node own = std::exchange(nodes[node], {.isGone = true});
  auto addTo = [&](int32_t other, const Costs &costs) {
    std::ranges::transform(nodes[other].costs, costs, nodes[other].costs.begin(), std::plus());
  };
  for (int32_t other : llvm::make_first_range(own.edges))
    nodes[other].edges.erase(node);
  if (own.labels.size() == 1)
    for (const auto &[other, costs] : std::exchange(own.edges, {}))
      addTo(other, costs);

  // A neighbour that is missing is one with a single label that costs nothing.
  Rule &rule = rules.emplace_back(node);
  const Costs none(own.labels.size());
  std::array<const Costs *, 2> sides = {&none, &none};
  for (auto [side, edge] : llvm::zip(sides, own.edges)) {
    side = &edge.second;
    rule.neighbours.push_back(edge.first);
    rule.theirLabels.push_back(nodes[edge.first].labels);
  }
  size_t rows = sides[0]->size() / none.size(), columns = sides[1]->size() / none.size();
  Costs least(rows * columns, kForbidden);
  rule.labels.resize(least.size());
  for (auto [place, label] : llvm::enumerate(own.labels))
    for (size_t row = 0; row < rows; ++row) {
      double start = own.costs[place] + (*sides[0])[place * rows + row];
      for (size_t column = 0, at = row * columns; column < columns; ++column, ++at)
        if (double cost = start + (*sides[1])[place * columns + column]; cost < least[at])
          std::tie(least[at], rule.labels[at]) = std::tie(cost, label);
    }
  effort.left -= static_cast<double>(least.size() * none.size());
  if (rule.neighbours.size() == 2)
    connect(rule.neighbours[0], rule.neighbours[1], least);
  else if (rule.neighbours.size() == 1)
    addTo(rule.neighbours[0], least);
  else
    offset += least[0];
}

Picks Elimination::expand(const Picks &picks) const {
  Picks all(nodes.size());
  for (auto [node, place] : llvm::zip(kept, picks))
    all[node] = nodes[node].labels[place];
  for (const Rule &rule : llvm::reverse(rules)) {
    size_t at = 0;
    for (auto [other, labels] : llvm::zip(rule.neighbours, rule.theirLabels))
      at = at * labels.size() + (llvm::lower_bound(labels, all[other]) - labels.begin());
    all[rule.node] = rule.labels[at];
  }
  return all;
}

} // namespace lathe::spmd
