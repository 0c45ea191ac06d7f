#include "ir/ops/Conv.h"

#include <gtest/gtest.h>

#include <random>

namespace lathe {
namespace {

using Order = Filter::Order;

class ConvolutionTest : public testing::Test {
protected:
  int64_t upTo(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random() % (most - least + 1));
  }

  /// Small whole numbers, whose sums are exact in any order.
  Tensor numbers(IntsRef shape, int64_t least = -4) {
    Tensor made = Tensor::empty(DType::F32, shape);
    for (float &x : made.values<float>())
      x = static_cast<float>(upTo(least, 4));
    return made;
  }

  /// As they are, with the output channels last in memory, or as a recipe.
  Tensor storedAnyhow(const Tensor &weights) {
    Ints order = movingAxis(weights.rank(), 0, -1);
    Tensor stored = upTo(0, 1)
                        ? weights
                        : weights.transpose(order).dense().transpose(inversePermutation(order));
    auto copy = [](ArrayRef<Tensor> sources) { return sources[0].dense(); };
    return upTo(0, 1) ? stored
                      : Tensor::deferredByElement(DType::F32, stored.shape(), stored, copy);
  }

  std::minstd_rand random{7}; // NOLINT(*-random-generator-seed, cert-*)
};

Ints shapeOf(const Tensor &x, const Tensor &weights, const Window &window) {
  Ints shape(x.shape());
  for (int64_t axis : range(window.rank()))
    shape[axis + 1] =
        llvm::divideCeilSigned(x.dim(axis + 1) + window.low[axis] + window.high[axis] -
                                   window.reach(axis, weights.dim(axis + 1)) + 1,
                               window.strides[axis]);
  shape.back() = weights.dim(0);
  return shape;
}

std::vector<float> byDefinition(const Tensor &x, const Tensor &weights, const Tensor &bias,
                                const Window &window) {
  std::vector<float> all;
  int64_t depth = weights.dim(-1), width = weights.dim(0) / (x.dim(-1) / depth);
  Ints steps = rowMajorStrides(x.shape());
  ArrayRef<float> pixels = x.values<float>(), taps = weights.values<float>();
  forEachIndex(shapeOf(x, weights, window), [&](IntsRef place) {
    float &sum = all.emplace_back(bias.values<float>()[place.back()]);
    const float *weight = &taps[place.back() * (taps.size() / weights.dim(0))];
    forEachIndex(weights.shape().drop_front().drop_back(), [&](IntsRef tap) {
      int64_t offset = place[0] * steps[0] + place.back() / width * depth;
      bool isInside = true;
      for (int64_t axis : range(window.rank())) {
        int64_t at = place[axis + 1] * window.strides[axis] + tap[axis] * window.dilations[axis] -
                     window.low[axis];
        isInside &= at >= 0 && at < x.dim(axis + 1);
        offset += at * steps[axis + 1];
      }
      if (isInside)
        sum = std::inner_product(weight, weight + depth, &pixels[offset], sum);
      weight += depth;
    });
  });
  return all;
}

TEST_F(ConvolutionTest, EachOrderOfAFilterGivesTheDefinition) {
  for (int round = 0, done = 0; done < 400; ++round) {
    SCOPED_TRACE(round);
    int64_t rank = upTo(0, 3), kind = upTo(0, 2);
    int64_t groups = kind == 0 ? 1 : kind == 1 ? upTo(1, 45) : upTo(2, 3);
    int64_t depth = kind == 1 ? 1 : upTo(1, rank == 0 ? 900 : 9);
    Ints image{upTo(1, 2)}, filter{groups * (kind == 1 ? 1 : upTo(1, rank < 2 ? 150 : 26))};
    Window window;
    for (int64_t axis = 0; axis < rank; ++axis) {
      image.push_back(upTo(1, 18 / rank));
      filter.push_back(upTo(1, 3));
      window.strides.push_back(upTo(1, 3)), window.dilations.push_back(upTo(1, 2));
      window.low.push_back(upTo(0, 3)), window.high.push_back(upTo(-1, 3));
    }
    image.push_back(groups * depth), filter.push_back(depth);
    Tensor x = numbers(image), weights = numbers(filter), bias = numbers(filter[0]);
    Ints shape = shapeOf(x, weights, window);
    if (*llvm::min_element(shape) <= 0)
      continue;
    ++done;
    std::vector<float> expected = byDefinition(x, weights, bias, window);
    for (Order order : {Order::Given, Order::Packed})
      ASSERT_EQ(padAndConvolve(x, {storedAnyhow(weights), groups, order}, bias, window, shape)
                    .values<float>()
                    .vec(),
                expected);
  }
}

TEST_F(ConvolutionTest, WinogradsMethodIsOffByMillionths) {
  for (int round = 0; round < 20; ++round) {
    SCOPED_TRACE(round);
    Tensor x = numbers({upTo(1, 2), upTo(4, 21), upTo(4, 21), 8 * upTo(2, 5)});
    Tensor weights = numbers({8 * upTo(2, 5), 3, 3, x.dim(3)}), bias = numbers(weights.dim(0));
    Window window{{1, 1}, {1, 1}, {upTo(0, 2), upTo(0, 2)}, {upTo(-1, 2), upTo(-1, 2)}};
    Filter filter(storedAnyhow(weights), 1, Order::Winograd);
    ASSERT_EQ(filter.order, Order::Winograd);
    Tensor got = padAndConvolve(x, filter, bias, window, shapeOf(x, weights, window));
    std::vector<float> expected = byDefinition(x, weights, bias, window);
    float peak = *llvm::max_element(expected);
    for (auto [a, b] : llvm::zip_equal(got.values<float>(), expected))
      ASSERT_NEAR(a, b, 2e-5 * peak);
  }
}

TEST_F(ConvolutionTest, AFilterThatCountsStaysExact) {
  Tensor x = numbers({1, 12, 12, 16}, 0), weights = numbers({16, 3, 3, 16}, 0), bias = numbers(16);
  Window window = Window::plain(2);
  Tensor got =
      padAndConvolve(x, {weights, 1, Order::Winograd}, bias, window, shapeOf(x, weights, window));
  EXPECT_EQ(got.values<float>().vec(), byDefinition(x, weights, bias, window));
}

} // namespace
} // namespace lathe
