#include "tensor/Tensor.h"

#include "support/Refusal.h"

#include <gtest/gtest.h>

namespace lathe {
namespace {

Tensor counting(IntsRef shape) { return Tensor::of<int64_t>(range(elementCount(shape)), shape); }
Ints elementsOf(const Tensor &tensor) { return tensor.toVector<int64_t>(); }

TEST(TensorTest, ViewsReorderElements) {
  Tensor x = counting({2, 3});
  EXPECT_EQ(elementsOf(x.transpose({1, 0})), (Ints{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(elementsOf(x.reverse(1)), (Ints{2, 1, 0, 5, 4, 3}));
  EXPECT_EQ(elementsOf(x.slice({0, 0}, {2, 2}, {1, 2})), (Ints{0, 2, 3, 5}));
  EXPECT_EQ(elementsOf(x.slice(1, 2, 1).broadcast({2, 2})), (Ints{2, 2, 5, 5}));
  EXPECT_EQ(elementsOf(x.reverse({0, 1}).transpose({1, 0}).reshape(6).slice(0, 1, 3)),
            (Ints{2, 4, 1}));
}

TEST(TensorTest, ViewsShareTheirElements) {
  Tensor x = Tensor::zeros(DType::I64, {2, 3});
  EXPECT_TRUE(x.isUnshared());
  Tensor column = x.transpose({1, 0}).slice(0, 1, 1);
  EXPECT_FALSE(x.isUnshared());
  column.assign(Tensor::scalar(DType::I64, 7));
  EXPECT_EQ(elementsOf(x), (Ints{0, 7, 0, 0, 7, 0}));
}

TEST(TensorTest, BroadcastingStoresNothing) {
  Tensor vast = counting(3).broadcast({1 << 30, 3});
  EXPECT_EQ(vast.sourceBytes(), 24);
  EXPECT_EQ(vast.withoutRepeats().shape(), IntsRef({1, 3}));
}

TEST(TensorTest, ARecipeRunsOnlyWhenItsElementsAreWanted) {
  int runs = 0;
  Tensor x = Tensor::deferred(DType::I64, {2, 2}, counting({2, 2}), [&](ArrayRef<Tensor> sources) {
    ++runs;
    return sources.front().reverse(0);
  });
  Tensor view = x.transpose({1, 0}).reshape(4);
  EXPECT_EQ(runs, 0);
  EXPECT_EQ(elementsOf(view), (Ints{2, 0, 3, 1}));
  EXPECT_EQ(runs, 1);
}

TEST(TensorTest, StreamedPiecesMakeUpTheWhole) {
  Tensor x = counting({1500, 1000}).transpose({1, 0});
  std::string streamed;
  x.streamBytes([&](StringRef piece) { streamed += piece; });
  EXPECT_TRUE(streamed == x.dense().bytes());
}

TEST(TensorTest, CastsWrapIntegersAndSaturateFloats) {
  EXPECT_EQ(elementsOf(Tensor::of<int32_t>({200, -129}).cast(DType::I8)), (Ints{-56, 127}));
  EXPECT_EQ(elementsOf(Tensor::of<float>({200, -1.9F, -INFINITY, NAN}).cast(DType::I8)),
            (Ints{127, -1, -128, 0}));
  EXPECT_EQ(elementsOf(Tensor::of<float>({0.1F, -0.0F, NAN}).cast(DType::Bool)), (Ints{1, 0, 1}));
}

TEST(TensorTest, CastsToShortFloatsRoundHalvesToEven) {
  EXPECT_EQ(elementsOf(Tensor::of<float>({2049, 2051}).cast(DType::F16)), (Ints{2048, 2052}));
  EXPECT_EQ(elementsOf(Tensor::of<float>({257, 259}).cast(DType::BF16)), (Ints{256, 260}));
}

TEST(TensorTest, BytesMustFitTheShape) {
  EXPECT_EQ(elementsOf(Tensor::fromBytes(DType::U8, 2, "ab")), (Ints{97, 98}));
  EXPECT_THROW(Tensor::fromBytes(DType::F32, 2, "seven b"), Refusal);
}

} // namespace
} // namespace lathe
