#include "formats/tflite/graph/Fusions.h"
#include "formats/tflite/graph/Translator.h"
#include "formats/tflite/kernels/Quantization.h"
#include "formats/tflite/legalize/Routes.h"
#include "run/Interpreter.h"

#include <gtest/gtest.h>

namespace lathe::tflite::writer {
namespace {

using enum schema::BuiltinOperator;
using Codes = std::vector<Code>;

class ProfileTest : public testing::Test {
protected:
  void define(IntsRef shape, function_ref<Val(Val)> formula, DType dtype = DType::F32) {
    Ints numbers = range(elementCount(shape));
    input = Tensor::of<int64_t>(numbers, shape).cast(dtype);
    program = createProgram(&context);
    Function function = addFunction(*program, kDefaultSignature, Port{"x", Spec::of(input)});
    Emitter inside(&function.front(), nameLocation(&context, "layer"));
    setOutputs(function, std::string("y"), formula(function.getArgument(0)));
  }

  /// The operators that it becomes, after a check that they compute the same.
  Codes codesOn(const Profile &profile) {
    Program copy = program->clone();
    Graph graph = graphOf(*copy, profile);
    SmallVector<float> expected = run(*program), found = run(*copy);
    for (auto [a, b] : llvm::zip_equal(expected, found))
      EXPECT_NEAR(a, b, 1e-5);
    return codesOf(graph);
  }

  /// The same in int8.
  Codes integerCodesOn(const Profile &profile) {
    Program copy = program->clone();
    quant::Options options = {.mode = quant::Mode::Int8, .io = quant::Io::Int8};
    options.defaultRange = {-6, 6};
    return codesOf(graphOf(*quantizeFor(profile, *copy, options).program, profile));
  }

  std::string refusalOn(const Profile &profile) {
    try {
      graphOf(*Program(program->clone()), profile);
    } catch (const Refusal &refusal) {
      return refusal.what();
    }
    return "";
  }

  Profile small = {"Small"};

private:
  static Graph graphOf(mlir::ModuleOp module, const Profile &profile) {
    legalize(module, [&](mlir::Operation *op) { return judge(op, profile); }).refuseIfAny("form");
    Graph graph = translate(module, {});
    fuseQuantized(graph.subgraphs.front(), profile);
    profile.requireRuns(graph);
    return graph;
  }

  static Codes codesOf(const Graph &graph) {
    Codes codes;
    for (const Operator &op : graph.subgraphs.front().operators)
      codes.push_back(op.code);
    return codes;
  }

  SmallVector<float> run(mlir::ModuleOp module) {
    return Interpreter(module).call(*module.getOps<Function>().begin(), input)[0].toVector<float>();
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  Program program;
  Tensor input;
};

TEST_F(ProfileTest, AMissingBuiltinIsSpelledWithOthers) {
  define({2, 3}, [](Val x) { return square(x); });
  EXPECT_EQ(codesOn(kLiteRt), Codes({SQUARE}));
  small.only = {MUL};
  EXPECT_EQ(codesOn(small), Codes({MUL}));
}

TEST_F(ProfileTest, ARouteThroughAMissingBuiltinIsNotTaken) {
  define({2, 3}, [](Val x) { return reverse(x, {0, 1}); });
  small.lacks = {REVERSE_V2};
  EXPECT_FALSE(llvm::is_contained(codesOn(small), REVERSE_V2));
}

TEST_F(ProfileTest, AxesAreMergedToFitTheRank) {
  define({2, 3, 2, 2, 2}, [](Val x) { return tanh(x); });
  EXPECT_EQ(codesOn(kLiteRt), Codes({TANH}));
  small.forEach[TANH].maxRank = 4;
  EXPECT_EQ(codesOn(small), Codes({RESHAPE, TANH, RESHAPE}));
}

TEST_F(ProfileTest, ARankForAllTensorsHoldsBetweenThePortsAndRefusesThem) {
  small.forAll.maxRank = 4;
  define({48}, [](Val x) { return reduce(Combiner::Sum, reshape(x, {2, 3, 2, 2, 2}), 4); });
  EXPECT_TRUE(llvm::is_contained(codesOn(small), SUM));
  define({2, 3, 2, 2, 2}, [](Val x) { return tanh(x); });
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "it has more than 4 axes", refusalOn(small));
}

TEST_F(ProfileTest, AMissingTypeBorrowsAnotherOnesKernel) {
  define({2, 3}, [](Val x) { return transpose(x, {1, 0}); }, DType::I16);
  EXPECT_EQ(codesOn(kLiteRt), Codes({TRANSPOSE}));
  small.forEach[TRANSPOSE].types = {DType::F32, DType::I32};
  EXPECT_EQ(codesOn(small), Codes({CAST, TRANSPOSE, CAST}));
}

TEST_F(ProfileTest, WhatHasNoRouteIsRefusedByName) {
  define({4}, [](Val x) { return sin(x); });
  small.only = {ADD};
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "Small has no", refusalOn(small));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "'layer'", refusalOn(small));
}

TEST_F(ProfileTest, ANewerVersionIsRefused) {
  define({2, 3}, [](Val x) { return transpose(x, {1, 0}); }, DType::I16);
  small.forAll.maxVersion = 4;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "it needs version 5", refusalOn(small));
}

TEST_F(ProfileTest, AnOpWithoutAnIntegerKernelStaysInFloat) {
  define({4}, [](Val x) { return tanh(x); });
  EXPECT_EQ(integerCodesOn(kLiteRt), Codes({TANH}));
  small.forEach[TANH].integers = {};
  EXPECT_EQ(integerCodesOn(small), Codes({DEQUANTIZE, TANH, QUANTIZE}));
}

TEST_F(ProfileTest, ADeviceWithoutFloatsTakesOnlyAQuantizedProgram) {
  define({4}, [](Val x) { return tanh(x); });
  small.forAll.types = {DType::I32};
  EXPECT_EQ(integerCodesOn(small), Codes({TANH}));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "Small has no", refusalOn(small));
}

} // namespace
} // namespace lathe::tflite::writer
