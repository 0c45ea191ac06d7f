#pragma once

#include <cstdint>
#include <vector>

namespace lathe {

/// Divides nodes between a source and a sink so that the edges from the first side to the second
/// cost the least. It is Dinic's algorithm.
class MinCut {
public:
  using Node = int32_t;
  static constexpr Node kSource = 0, kSink = 1;

  Node addNode();
  void addEdge(Node from, Node to, double cost);

  /// For each node, whether it is on the sink's side. Of equal cuts, that side is the smallest.
  std::vector<bool> solve();

private:
  /// Edge i ^ 1 is the reverse of edge i.
  struct Edge {
    Node to;
    double room;
  };

  /// Each node's distance to the sink over edges with room, or -1.
  std::vector<int32_t> distances() const;
  /// Fills all the shortest paths.
  void saturate(const std::vector<int32_t> &distance);

  std::vector<Edge> edges;
  std::vector<std::vector<int32_t>> leaving{2};
};

} // namespace lathe
