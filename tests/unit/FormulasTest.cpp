// What no reader's tests reach. The resampled values are those of ONNX's reference implementation.
#include "formulas/Einsum.h"
#include "formulas/Resampling.h"
#include "ir/dialect/Ops.h"
#include "ir/dialect/Program.h"
#include "ir/rewrite/Fold.h"
#include "ir/rewrite/Rewrite.h"

#include <gtest/gtest.h>

namespace lathe {
namespace {

using enum PixelMapping;
using enum ResampleMethod;

class Formulas : public testing::Test {
protected:
  /// The resize ops in `formula` of an input of that shape.
  int64_t resizeOpsIn(IntsRef shape, function_ref<Val(Val)> formula) {
    Function own = addFunction(*program, "own", Port{"x", Spec::of(DType::F32, shape)});
    Emitter inside(&own.front(), own.getLoc());
    setOutputs(own, {"y"}, formula(mlir::Value(own.getArgument(0))));
    eraseDeadOps(own);
    return llvm::range_size(own.getOps<ResizeOp>());
  }

  static Val floats(ArrayRef<float> values, IntsRef shape) {
    return constant(Tensor::of<float>(values, shape));
  }

  static void expectValues(Val x, ArrayRef<double> wanted) {
    auto got = constantValue(x).toVector<double>();
    ASSERT_EQ(got.size(), wanted.size());
    for (auto [value, right] : llvm::zip(got, wanted))
      EXPECT_NEAR(value, right, 1e-3);
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  Program program = createProgram(&context);
  Emitter emitter{&addFunction(*program, "main", {}).front(), program->getLoc()};
};

TEST_F(Formulas, ResamplingFollowsEachMappingAndMethod) {
  struct Case {
    Resampling how;
    double scale;
    bool isOp;
    std::vector<double> wanted;
  };
  const Case cases[] = {
      {{Asymmetric, Floor}, 0, true, {1, 1, 4, 2, 2, 8, 5}},
      {{Asymmetric, Ceil}, 0, false, {1, 4, 2, 8, 8, 5, 5}},
      {{Asymmetric, RoundDown}, 2, true, {1, 1, 4, 4, 2, 2, 8, 8, 5, 5}},
      {{Asymmetric, RoundUp}, 2, false, {1, 4, 4, 2, 2, 8, 8, 5, 5, 5}},
      {{HalfPixel, RoundDown}, 2, true, {1, 1, 4, 4, 2, 2, 8, 8, 5, 5}},
      {{HalfPixel, Floor}, 0, true, {1, 1, 4, 2, 2, 8, 5}},
      {{AlignCorners, RoundUp}, 0, true, {1, 2, 5}},
      {{Asymmetric, Linear}, 0, true, {1, 3.1429, 3.1429, 2.8571, 7.1429, 6.2857, 5}},
      {{HalfPixel, Linear}, 0, true, {1.375, 3.25, 5.75, 5.375}},
      {{HalfPixel, Linear}, 1.5, false, {1, 2.5, 3.6667, 2.3333, 5, 7.5, 5.5}},
      {{HalfPixelCentred, Linear}, 1.5, false, {1, 3, 3.3333, 2, 6, 7, 5}},
      {{HalfPixelOrFirst, Linear}, 0, false, {1}},
      {{HalfPixelOrFirst, Linear}, 0, true, {1.375, 3.25, 5.75, 5.375}},
      {{AlignCorners, Linear}, 0, true, {1, 3.3333, 6, 5}},
      {{AlignCorners, Linear}, 0.7, false, {1, 2.8, 7.4}},
      {{.mapping = HalfPixel, .method = Linear, .antialias = true}, 0, false, {2.56, 5.44}},
      {{.mapping = HalfPixel, .method = Linear, .excludesOutside = true, .antialias = true},
       0,
       false,
       {2.7727, 5.5}},
      {{HalfPixel, Cubic}, 0, false, {0.76385, 2.9504, 3.5379, 2, 6.6574, 7.3703, 4.7638}},
      {{.mapping = HalfPixel, .method = Cubic, .excludesOutside = true},
       0,
       false,
       {0.73134, 2.8081, 3.5379, 2, 6.6574, 7.1973, 4.7313}},
      {{.mapping = HalfPixel, .method = Cubic, .antialias = true},
       0,
       false,
       {1.9976, 4.0476, 6.3446}},
      {{Crop, Linear}, 0, false, {4, 4, 6, 0}},
  };
  for (const Case &each : cases) {
    SCOPED_TRACE(&each - cases);
    auto formula = [&](Val x) {
      Val scale = each.scale == 0 ? Val() : scalarOf(DType::F32, each.scale);
      ResampledAxis axis{1, each.wanted.size(), scale, floats(0.25, {}), floats(1.25, {})};
      return resample(x, axis, each.how);
    };
    expectValues(formula(floats({1, 4, 2, 8, 5}, {1, 5, 1})), each.wanted);
    expectValues(formula(floats({1, 4, 2, 8, 5}, {1, 5, 1, 1, 1})), each.wanted);
    EXPECT_EQ(resizeOpsIn({1, 5, 1}, formula), each.isOp);
  }
}

TEST_F(Formulas, DoublingAnImageOfUnknownSizeIsOneOp) {
  for (ResampleMethod method : {RoundDown, Linear})
    EXPECT_EQ(1, resizeOpsIn({1, 3, kUnknown, kUnknown}, [&](Val x) {
                Val two = scalarOf(DType::F32, 2);
                return resample(x, {{2, x.size(2) * 2, two}, {3, x.size(3) * 2, two}},
                                {HalfPixel, method});
              }));
}

TEST_F(Formulas, EinsumTakesAnyOperandsAndImpliesItsResult) {
  Val a = floats({1, 2, 3, 4}, {2, 2}), v = floats({1, 10}, {2});
  expectValues(einsum("ij,jk,k->i", {a, a, v}), {107, 235});
  expectValues(einsum("i,i,i", {v, v, v}), {1001});
  expectValues(einsum("ji", a), {1, 3, 2, 4});
  expectValues(einsum("...j,j", {a, v}), {21, 43});
  expectValues(einsum("ij,ij->ij", {a, floats({1, 10}, {1, 2})}), {1, 20, 3, 40});
}

} // namespace
} // namespace lathe
