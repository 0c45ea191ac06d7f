#include "passes/layout/MinCut.h"

#include <gtest/gtest.h>
#include <random>

namespace lathe {
namespace {

TEST(MinCutTest, IsTheCheapestCutWithTheSmallestSinkSide) {
  constexpr int kNodes = 8;
  std::mt19937 random(0);
  for (int round = 0; round < 500; ++round) {
    MinCut cut;
    for (int node = 2; node < kNodes; ++node)
      cut.addNode();
    std::vector<std::array<int, 3>> edges(random() % 30);
    for (auto &[from, to, cost] : edges) {
      from = random() % kNodes, to = random() % kNodes, cost = random() % 6;
      cut.addEdge(from, to, cost);
    }
    // A side is a bit for each node. The sink's has bit 1, and not bit 0.
    auto rank = [&](unsigned side) {
      int total = 0;
      for (auto [from, to, cost] : edges)
        total += !(side >> from & 1) && (side >> to & 1) ? cost : 0;
      return std::pair(total, std::popcount(side));
    };
    unsigned best = 2, found = 0;
    for (unsigned side = 2; side < 1U << kNodes; side += 4)
      best = rank(side) < rank(best) ? side : best;
    std::vector<bool> isSinkSide = cut.solve();
    for (int node = 0; node < kNodes; ++node)
      found |= isSinkSide[node] << node;
    ASSERT_EQ(found, best) << "in round " << round;
  }
}

TEST(MinCutTest, ALongChainIsCutAtItsWeakestLink) {
  constexpr int kLength = 200'000, kWeakest = 1234;
  MinCut cut;
  MinCut::Node last = MinCut::kSource;
  for (int link = 0; link < kLength; ++link) {
    MinCut::Node next = cut.addNode();
    cut.addEdge(std::exchange(last, next), next, link == kWeakest ? 1 : 2);
  }
  cut.addEdge(last, MinCut::kSink, 2);
  EXPECT_EQ(std::ranges::count(cut.solve(), false), 1 + kWeakest);
}

} // namespace
} // namespace lathe
