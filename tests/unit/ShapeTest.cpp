#include "tensor/Shape.h"

#include "support/Refusal.h"

#include <gtest/gtest.h>

namespace lathe {
namespace {

TEST(ShapeTest, CountsElementsWithinLimits) {
  EXPECT_EQ(elementCount({}), 1);
  EXPECT_EQ(elementCount({2, 0, 3}), 0);
  EXPECT_EQ(elementCount({2, 5, 3}), 30);
  EXPECT_THROW(elementCount({2, -1}), Refusal);
  EXPECT_THROW(elementCount({int64_t{1} << 32, int64_t{1} << 32}), Refusal);
}

TEST(ShapeTest, AxesCountFromEitherEnd) {
  EXPECT_EQ(normalizeAxes({-1, 0, 3, -4}, 4), (Ints{0, 3}));
  EXPECT_EQ(otherAxes({3, 0}, 4), (Ints{1, 2}));
  EXPECT_THROW(normalizeAxis(4, 4), Refusal);
  EXPECT_THROW(normalizeAxis(-5, 4), Refusal);
}

TEST(ShapeTest, InversesUndoPermutations) {
  Ints perm = range(4);
  do {
    EXPECT_TRUE(isPermutation(perm));
    EXPECT_TRUE(isIdentity(pick(perm, inversePermutation(perm))));
  } while (std::ranges::next_permutation(perm).found);
  for (const Ints &other : {Ints{0, 0}, Ints{1, 2}, Ints{-1, 0}})
    EXPECT_FALSE(isPermutation(other));
}

TEST(ShapeTest, MovingAnAxisKeepsTheOrderOfTheOthers) {
  EXPECT_EQ(movingAxis(4, 3, 1), (Ints{0, 3, 1, 2}));
  EXPECT_EQ(movingAxis(4, 1, 3), (Ints{0, 2, 3, 1}));
}

TEST(ShapeTest, IndicesComeInRowMajorOrder) {
  for (const Ints &shape : {Ints{}, Ints{2, 0}, Ints{2, 3, 4}}) {
    Ints strides = rowMajorStrides(shape), offsets;
    forEachIndex(shape, [&](IntsRef index) {
      offsets.push_back(std::inner_product(index.begin(), index.end(), strides.begin(), 0L));
    });
    EXPECT_EQ(offsets, range(elementCount(shape)));
  }
}

} // namespace
} // namespace lathe
