#include "ir/analysis/Dim.h"

#include "mlir/IR/AffineMap.h"
#include "support/Refusal.h"

#include <gtest/gtest.h>
#include <random>

namespace lathe {
namespace {

struct DimTest : testing::Test {
  /// The value of `dim` where the symbols b and t are these numbers.
  int64_t valueAt(const Dim &dim, int64_t first, int64_t second) {
    auto numbers = mlir::getAffineConstantExprs({first, second}, &context);
    return Dim(dim.expression(&context).replaceSymbols(numbers)).value();
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  Dim b{mlir::getAffineSymbolExpr(0, &context)}, t{mlir::getAffineSymbolExpr(1, &context)};
};

TEST_F(DimTest, UnknownSizesAreNeitherEqualNorDifferent) {
  EXPECT_FALSE(Dim() == Dim());
  EXPECT_FALSE(differs(Dim(), 3));
  EXPECT_FALSE(b == t || differs(b, t));
  EXPECT_TRUE((Dim() + 1).isUnknown());
  EXPECT_TRUE(Dim() * 0 == 0);
}

TEST_F(DimTest, DivisionRoundsDown) {
  EXPECT_EQ((Dim(-7) / 2).value(), -4);
  EXPECT_EQ((Dim(-7) % 2).value(), 1);
  EXPECT_EQ(Dim(7).ceilDiv(2).value(), 4);
  EXPECT_TRUE((Dim(7) / 0).isUnknown());
  EXPECT_TRUE((b % 0).isUnknown());
}

TEST_F(DimTest, WhatOverflowsIsUnknown) {
  EXPECT_TRUE((Dim(INT64_MAX) + 1).isUnknown());
  EXPECT_TRUE((Dim(INT64_MAX) * 2).isUnknown());
  EXPECT_TRUE((b * INT64_MAX).isUnknown());
}

TEST_F(DimTest, SpellingsOfOneSizeAreEqual) {
  EXPECT_TRUE(b * 6 * t == t * 2 * (b * 3));
  EXPECT_TRUE(b + t + 1 - b == t + 1);
  EXPECT_TRUE(b * t * 12 / (t * 4) == b * 3);
  EXPECT_EQ((b * t - t * b).value(), 0);
  EXPECT_TRUE(b.ceilDiv(2).ceilDiv(2) == (b - 1) / 4 + 1);
  EXPECT_FALSE(b / 2 * 2 == b);
}

TEST_F(DimTest, RandomFormulasKeepTheirValues) {
  std::mt19937 random(0);
  int known = 0;
  for (int round = 0; round < 2000; ++round) {
    int64_t first = random() % 9 + 1, second = random() % 9 + 1;
    std::vector<std::pair<Dim, int64_t>> terms = {{b, first}, {t, second}, {2, 2}, {3, 3}};
    for (int step = 0; step < 4; ++step) {
      auto [x, m] = terms[random() % terms.size()];
      auto [y, n] = terms[random() % terms.size()];
      std::vector<std::pair<Dim, int64_t>> all = {{x + y, m + n}, {x - y, m - n}, {x * y, m * n}};
      if (m >= 0 && n > 0)
        all.insert(all.end(), {{x / y, m / n}, {x % y, m % n}, {x.ceilDiv(y), (m + n - 1) / n}});
      auto [result, want] = terms.emplace_back(all[random() % all.size()]);
      if (result.isUnknown())
        continue;
      ASSERT_EQ(valueAt(result, first, second), want) << "in round " << round;
      ++known;
    }
  }
  EXPECT_GT(known, 7000);
}

TEST_F(DimTest, UnifyingKeepsTheBetterKnown) {
  EXPECT_TRUE(unify(b, 4, "sizes") == 4);
  EXPECT_TRUE(unify(4, b, "sizes") == 4);
  EXPECT_TRUE(unify(Dim(), b, "sizes") == b);
  EXPECT_THROW(unify(3, 4, "sizes"), Refusal);
}

TEST_F(DimTest, BroadcastingAllowsThatASymbolIsOne) {
  EXPECT_TRUE(broadcastDims({b, 1, 4}, {t, b}) == (Dims{b, t, 4}));
  EXPECT_TRUE(broadcastDims(b, t).front().isUnknown());
  EXPECT_THROW(broadcastDims({2, 3}, Dim(2)), Refusal);
}

} // namespace
} // namespace lathe
