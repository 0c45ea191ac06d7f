#include "quantize/calibrate/Statistics.h"

#include <gtest/gtest.h>

namespace lathe::quant {
namespace {

/// 1000 runs in which each channel takes its two values in turn.
Statistics alternating(ArrayRef<std::pair<float, float>> channels) {
  std::vector<float> values;
  for (int run = 0; run < 1000; ++run)
    for (auto [even, odd] : channels)
      values.push_back(run % 2 ? odd : even);
  Statistics seen;
  seen.addChannels(values, std::ssize(channels));
  return seen;
}

TEST(StatisticsTest, AFarMeanLeavesTheVarianceExact) {
  std::vector<Statistics::Channel> channels = alternating({{1e5 - 1, 1e5 + 1}, {0, 3}}).channels();
  ASSERT_EQ(channels.size(), 2);
  EXPECT_NEAR(channels[0].mean, 1e5, 1e-6);
  EXPECT_NEAR(channels[0].variance, 1, 1e-4);
  EXPECT_DOUBLE_EQ(channels[1].variance, 2.25);
}

TEST(StatisticsTest, AMaskIsFiniteAndInfinityIsNot) {
  Statistics masked = alternating({{1, -0x1p127F}, {0, 3}});
  ASSERT_TRUE(masked.hasRange());
  EXPECT_DOUBLE_EQ(masked.means()[0], -0x1p126);
  EXPECT_DOUBLE_EQ(masked.means()[1], 1.5);
  EXPECT_FALSE(alternating({{1, INFINITY}}).hasRange());
  EXPECT_FALSE(alternating({{1, NAN}}).hasRange());
}

TEST(StatisticsTest, ALargeTensorKeepsEachOutlier) {
  std::vector<float> values(100'003, 1);
  for (size_t at : {0, 127, 128, 50'001, 100'002})
    values[at] = 100;
  Statistics seen;
  seen.addRoughly(values);
  EXPECT_EQ(seen.high, 100);
  EXPECT_EQ(seen.masses().back().count, 5);
}

} // namespace
} // namespace lathe::quant
