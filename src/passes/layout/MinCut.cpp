#include "passes/layout/MinCut.h"

#include <algorithm>

namespace lathe {

MinCut::Node MinCut::addNode() {
  leaving.emplace_back();
  return static_cast<Node>(leaving.size() - 1);
}

void MinCut::addEdge(Node from, Node to, double cost) {
  leaving[from].push_back(static_cast<int32_t>(edges.size()));
  edges.push_back({to, cost});
  leaving[to].push_back(static_cast<int32_t>(edges.size()));
  edges.push_back({from, 0});
}

std::vector<int32_t> MinCut::distances() const {
  std::vector<int32_t> distance(leaving.size(), -1);
  distance[kSink] = 0;
  std::vector<Node> queue = {kSink};
  for (size_t i = 0; i < queue.size(); ++i)
    for (int32_t edge : leaving[queue[i]])
      if (Node from = edges[edge].to; edges[edge ^ 1].room > 0 && distance[from] < 0) {
        distance[from] = distance[queue[i]] + 1;
        queue.push_back(from);
      }
  return distance;
}

void MinCut::saturate(const std::vector<int32_t> &distance) {
  std::vector<size_t> tried(leaving.size());
  std::vector<int32_t> path;
  for (;;) {
    Node at = path.empty() ? kSource : edges[path.back()].to;
    if (at == kSink) {
      auto tightest = std::ranges::min_element(path, {}, [&](int32_t e) { return edges[e].room; });
      double flow = edges[*tightest].room;
      for (int32_t edge : path) {
        edges[edge].room -= flow;
        edges[edge ^ 1].room += flow;
      }
      path.erase(tightest, path.end());
    } else if (tried[at] < leaving[at].size()) {
      int32_t edge = leaving[at][tried[at]];
      if (edges[edge].room > 0 && distance[edges[edge].to] == distance[at] - 1)
        path.push_back(edge);
      else
        ++tried[at];
    } else if (path.empty()) {
      return;
    } else {
      ++tried[edges[path.back() ^ 1].to];
      path.pop_back();
    }
  }
}

std::vector<bool> MinCut::solve() {
  std::vector<int32_t> distance;
  while ((distance = distances())[kSource] >= 0)
    saturate(distance);
  std::vector<bool> isSinkSide(distance.size());
  std::transform(distance.begin(), distance.end(), isSinkSide.begin(),
                 [](int32_t steps) { return steps >= 0; });
  return isSinkSide;
}

} // namespace lathe
