#include "driver/Open.h"
#include "lathe/Lathe.h"

#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>

namespace lathe {
namespace {

Array floats(std::vector<float> values, std::string name = "") {
  auto *start = reinterpret_cast<const std::byte *>(values.data());
  return {name, "float32", {std::ssize(values)}, {start, start + sizeof(float) * values.size()}};
}

class LibraryTest : public testing::Test {
protected:
  LibraryTest() {
    EXPECT_FALSE(llvm::sys::fs::createUniqueDirectory("lathe-test", folder));
    options.output = pathOf("m.tflite");
    save("f32");
  }
  ~LibraryTest() override { std::filesystem::remove_all(folder.c_str()); }

  std::string pathOf(StringRef name) const { return (folder + "/" + name).str(); }

  /// y = x * x
  void save(StringRef type) {
    options.model = pathOf("model.mlir");
    std::ofstream(options.model) << format(R"(
      func.func @serving_default(%x: {0} {{lathe.name = "x"}) -> ({0} {{lathe.name = "y"}) {{
        %0 = lathe.binary "mul" %x, %x : ({0}, {0}) -> {0} loc("product")
        return %0 : {0}
      })",
                                           "tensor<2x" + type.str() + ">");
  }

  void quantizeOn(int samples) {
    options.quantization.mode = quant::Mode::Int8;
    options.quantization.io = quant::Io::Int8;
    options.quantization.nextSample = [samples]() mutable -> std::optional<quant::Sample> {
      return samples-- > 0 ? std::optional(quant::Sample{"", {floats({0, 2.55F})}}) : std::nullopt;
    };
  }

  llvm::SmallString<64> folder;
  ConvertOptions options;
};

TEST_F(LibraryTest, RunTakesAndGivesArrays) {
  Results results = run({{options}, std::vector{floats({2, -3})}});
  ASSERT_EQ(results.outputs.size(), 1U);
  EXPECT_EQ(results.outputs[0].name, "y");
  EXPECT_EQ(results.outputs[0].bytes, floats({4, 9}).bytes);
  Array cut = floats({2, -3});
  cut.bytes.pop_back();
  EXPECT_THROW(run({{options}, std::vector{cut}}), Refusal);
}

TEST_F(LibraryTest, RunTakesOnePathOrSeveral) {
  std::ofstream(pathOf("a.csv")) << "2,-3\n";
  std::ofstream(pathOf("b.csv")) << "4;0,5\n";
  RunOptions running = {{options}};
  running.inputs = pathOf("a.csv");
  EXPECT_EQ(run(running).outputs.at(0).bytes, floats({4, 9}).bytes);
  running.inputs = std::vector{pathOf("a.csv"), pathOf("b.csv")};
  Results results = run(running);
  EXPECT_EQ(results.outputs.at(0).bytes, floats({4, 9, 16, 0.25}).bytes);
  EXPECT_EQ(results.files.at(1).first, pathOf("b.csv"));
}

TEST_F(LibraryTest, CompareGivesTheErrorOfAQuantizedModel) {
  quantizeOn(1);
  convert(options);
  // The input saturates at 2.55.
  Difference found = compare({{options}, options.output, "", std::vector{floats({0, 5.1F})}});
  EXPECT_FALSE(found.agrees);
  EXPECT_NEAR(found.outputs.at(0).error.value(), 0.75, 0.01);
  EXPECT_TRUE(compare({{options}, options.output, "", std::vector{floats({1, 2})}}).agrees);
}

TEST_F(LibraryTest, ReportHasThePortsAndProgressComesToItsEnd) {
  quantizeOn(3);
  options.verify.emplace();
  std::map<std::string, int64_t> left;
  options.onProgress = [&](std::string_view task, int64_t done, int64_t total) {
    left[std::string(task)] = total - done;
  };
  Report report = convert(options);
  EXPECT_EQ(report.bytes, std::filesystem::file_size(options.output));
  const TensorInfo &input = report.signatures.at(0).inputs.at(0);
  EXPECT_EQ(input.dtype, "int8");
  EXPECT_NEAR(input.levels.value().scale, 2.55 / 255, 1e-3);
  EXPECT_EQ(input.levels.value().zeroPoint, -128);
  EXPECT_EQ(report.comparisons.at(0).error, 0);
  EXPECT_EQ(left.at("calibrating"), 0);
}

TEST_F(LibraryTest, UnsupportedOpsAreData) {
  save("f64");
  try {
    convert(options);
    ADD_FAILURE();
  } catch (const UnsupportedOps &refusal) {
    EXPECT_EQ(refusal.ops.at(0).name, "product");
    EXPECT_EQ(refusal.notes.size(), 1U);
  }
  Survey::Outlook outlook = inspect(options).signatures.at(0).targets.at(0);
  EXPECT_EQ(outlook.unsupported.at(0).name, "product");
}

TEST_F(LibraryTest, WrongOptionsAreUsageErrors) {
  options.selection.inputs = {{"x", {{-2}}}};
  EXPECT_THROW(inspect(options), UsageError);
  options.selection.inputs.clear();
  options.memory = 1000;
  EXPECT_THROW(convert(options), UsageError);
}

TEST_F(LibraryTest, StopLeavesNoFile) {
  options.shouldStop = [] { return true; };
  EXPECT_THROW(convert(options), Interrupted);
  EXPECT_THROW(inspect(options), Interrupted);
  EXPECT_FALSE(std::filesystem::exists(options.output));
}

TEST_F(LibraryTest, VerifyingSaysThatATargetHasNoReader) {
  struct Toy : Target {
    using Target::Target;
    std::string name() const override { return "Toy"; }
    Unsupported legalize(mlir::ModuleOp) override { return {}; }
    void write(mlir::ModuleOp, StringRef, OutputFiles &, Report &) override {}
  };
  OutputFiles files;
  files.create(options.output) << "y = x * x\n";
  try {
    readBack(Toy(options), files, {});
    ADD_FAILURE();
  } catch (const Refusal &refusal) {
    EXPECT_TRUE(StringRef(refusal.what()).contains("no reader for Toy")) << refusal.what();
  }
}

} // namespace
} // namespace lathe
