#include "spmd/Resharding.h"

#include <gtest/gtest.h>

namespace lathe::spmd {
namespace {

/// How many elements of a matrix reach each of 2x4 devices, and whether they are gathered.
std::pair<int64_t, bool> plan(StringRef from, StringRef to, IntsRef shape = {8, 16}) {
  Mesh mesh = Mesh::parse("x=2,y=4");
  Resharding way(mesh, shape, mesh.parseLayout(from, 2, "from"), mesh.parseLayout(to, 2, "to"));
  return {way.elements(), way.gathers()};
}
std::pair<int64_t, bool> sends(int64_t elements) { return {elements, false}; }
std::pair<int64_t, bool> gathers(int64_t elements) { return {elements, true}; }

TEST(ReshardingTest, DividingFurtherMovesNothing) {
  EXPECT_EQ(plan("x,y", "x,y"), sends(0));
  EXPECT_EQ(plan("_,_", "x,y"), sends(0));
  EXPECT_EQ(plan("x,_", "x+y,_"), sends(0));
}

TEST(ReshardingTest, JoiningGathersTheOtherBlocks) {
  EXPECT_EQ(plan("x,y", "x,_"), gathers(4 * 12));
  EXPECT_EQ(plan("x+y,_", "_,_"), gathers(7 * 16));
}

TEST(ReshardingTest, TradingPlacesMovesAtMostOneBlock) {
  EXPECT_EQ(plan("y,_", "_,y"), sends(6 * 4));
  EXPECT_EQ(plan("x+y,_", "y+x,_"), sends(1 * 16));
}

TEST(ReshardingTest, SlicingComesBeforeGathering) { EXPECT_EQ(plan("x,_", "_,y"), gathers(4 * 4)); }

TEST(ReshardingTest, UnevenBlocksThatDoNotNestAreGathered) {
  // Halves of 3 rows are no union of eighths of 1 row.
  EXPECT_EQ(plan("x,_", "x+y,_", {6, 16}), gathers(3 * 16));
}

TEST(ReshardingTest, NoWayMovesMoreThanTwiceTheTensor) {
  StringRef layouts[] = {"_,_", "x,_",   "_,x",   "y,_",   "_,y",  "x,y",
                         "y,x", "x+y,_", "y+x,_", "_,x+y", "_,y+x"};
  for (StringRef from : layouts)
    for (StringRef to : layouts)
      EXPECT_LE(plan(from, to).first, 2 * 8 * 16) << from.str() << " to " << to.str();
}

} // namespace
} // namespace lathe::spmd
