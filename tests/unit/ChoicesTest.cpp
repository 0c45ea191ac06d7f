#include "spmd/search/Choices.h"
#include "tensor/Shape.h"

#include <gtest/gtest.h>

namespace lathe::spmd {
namespace {

/// Dense graphs with unrelated costs, which neither elimination nor the relaxation solves alone.
Choices randomChoices(uint32_t shapeSeed, uint32_t costSeed) {
  std::minstd_rand shape(shapeSeed), numbers(costSeed);
  auto draw = [&](size_t count) {
    Costs costs(count);
    llvm::for_each(costs, [&](double &cost) { cost = static_cast<double>(numbers() % 100); });
    return costs;
  };
  Choices choices;
  for (int32_t node = 0; node < 8; ++node) {
    choices.nodes.push_back(draw(1 + shape() % 4));
    for (int32_t other = 0; other < node; ++other)
      if (shape() % 3 != 0)
        choices.edges.push_back(
            {node, other, draw(choices.nodes[node].size() * choices.nodes[other].size())});
  }
  return choices;
}

double leastByTrial(const Choices &costs, const Choices &bytes, double limit) {
  double least = kForbidden;
  forEachIndex(llvm::map_to_vector(costs.nodes, [](auto &own) { return std::ssize(own); }),
               [&](IntsRef labels) {
                 if (Picks picks(labels.begin(), labels.end()); bytes.costOf(picks) <= limit)
                   least = std::min(least, costs.costOf(picks));
               });
  return least;
}

TEST(ChoicesTest, FindsAndProvesTheLeastCost) {
  for (uint32_t seed = 1; seed <= 100; ++seed) {
    Choices choices = randomChoices(seed, seed);
    Effort effort{1e9};
    Solution found = minimize(choices, effort);
    EXPECT_EQ(choices.costOf(found.picks), leastByTrial(choices, choices, kForbidden)) << seed;
    EXPECT_TRUE(found.isProved()) << seed;
  }
}

TEST(ChoicesTest, FindsTheLeastCostThatFits) {
  for (uint32_t seed = 1; seed <= 40; ++seed) {
    Choices costs = randomChoices(seed, seed), bytes = randomChoices(seed, seed + 1000);
    double limit = leastByTrial(bytes, bytes, kForbidden) + 150;
    Effort effort{1e10};
    Solution found = minimizeWithin(costs, bytes, limit, effort);
    EXPECT_LE(bytes.costOf(found.picks), limit) << seed;
    EXPECT_EQ(costs.costOf(found.picks), leastByTrial(costs, bytes, limit)) << seed;
  }
}

TEST(ChoicesTest, WithoutEffortTheBoundStillHolds) {
  for (uint32_t seed = 1; seed <= 100; ++seed) {
    Choices choices = randomChoices(seed, seed);
    Effort none{0};
    Solution found = minimize(choices, none);
    EXPECT_NEAR(found.cost, choices.costOf(found.picks), 1e-6) << seed;
    EXPECT_LE(found.bound, leastByTrial(choices, choices, kForbidden) + 1e-6) << seed;
  }
}

} // namespace
} // namespace lathe::spmd
