#include "formats/onnx/write/Target.h"

#include "formats/onnx/read/Read.h"
#include "formats/onnx/write/ChannelBlocks.h"
#include "formats/onnx/write/File.h"
#include "formats/onnx/write/Levels.h"
#include "formats/onnx/write/Ports.h"
#include "formats/onnx/write/Quantization.h"
#include "formats/onnx/write/Routes.h"
#include "ir/analysis/Contains.h"
#include "ir/dialect/CompositeOps.h"
#include "passes/Passes.h"
#include "passes/layout/AssignLayouts.h"
#include "passes/legalize/types/SplitComplex.h"
#include "passes/raise/Layers.h"
#include "quantize/Options.h"
#include "quantize/activations/Grid.h"
#include "support/Counts.h"
#include "support/Names.h"
#include "llvm/Support/Path.h"

namespace lathe::onnx::writer {
namespace {

/// The default is the first with attention, rotary positions and RMS norms.
constexpr int64_t kOldestOpset = 13, kDefaultOpset = 23, kNewestWritten = 27;

Function onlyFunction(mlir::ModuleOp program) {
  LATHE_REQUIRE(llvm::hasSingleElement(program.getOps<Function>()),
                "an ONNX model has one signature\nnote: choose it with --signature");
  return *program.getOps<Function>().begin();
}

int64_t defaultOpset(mlir::ModuleOp program) {
  if (contains<RandomOp>(program))
    return kLastWithRandomKernels;
  auto readsFloat = [](BitcastOp op) {
    return isFloat(Val(op.getInput()).dtype()) ? mlir::WalkResult::interrupt()
                                               : mlir::WalkResult::advance();
  };
  return program.walk(readsFloat).wasInterrupted() ? kFirstWithBitCast : kDefaultOpset;
}

std::optional<Arrangement> withChannelsFirst(mlir::Operation *op) {
  if (!op->hasTrait<OnImages>())
    return std::nullopt;
  Arrangement arrangement = asWritten(op);
  arrangement.front() = arrangement.back() = movingAxis(Val(op->getResult(0)).rank(), -1, 1);
  return arrangement;
}

/// ONNX takes any two dots in the name for a way out of the model's folder.
std::string dataPathFor(StringRef path) {
  std::string data = (path + ".data").str();
  size_t name = path.size() - llvm::sys::path::filename(path).size();
  while ((name = data.find("..", name)) != std::string::npos)
    data[name] = '_';
  return data;
}

/// Notes the grid of each port that is quantized.
void noteLevels(Function function, SignatureInfo &signature) {
  auto note = [](TensorInfo &port, mlir::Operation *op) {
    if (std::optional<quant::Grid> grid = quant::Grid::of(op))
      port.levels = {grid->scale, grid->zeroPoint};
  };
  for (auto [port, x] : llvm::zip(signature.inputs, function.getArguments()))
    for (mlir::Operation *reader : readersOf(x))
      if (isa<DequantizeOp>(reader))
        note(port, reader);
  for (auto [port, y] : llvm::zip(signature.outputs, function.front().back().getOperands()))
    note(port, beforeViews(y).getDefiningOp<QuantizeOp>());
}

class OnnxTarget : public Target {
public:
  using Target::Target;

  std::string name() const override { return "ONNX"; }
  stream::Style streamStyle() const override {
    return {.hasBranches = true, .hasIntegerState = true, .cutsCaches = true};
  }

  void checkOptions() const override {
    forbidMesh();
    forbidCustomRandom();
    if (opset < kOldestOpset || opset > kNewestWritten)
      throw UsageError(format("--opset takes {0} to {1}", kOldestOpset, kNewestWritten));
    checkQuantization(options.quantization, opset);
  }

  /// The quantizer works on the products that spell these out.
  bool keepsWhole(mlir::Operation *op) const override {
    bool isQuantized =
        isa<RecurrentOp>(op) ? !staysFloat() : options.quantization.mode == quant::Mode::Int8;
    return !isQuantized && hasOperator(op, opset);
  }

  void addPasses(mlir::OpPassManager &passes, mlir::ModuleOp program) const override {
    buildOptimizer(passes);
    passes.addPass(createRaiseLayersPass([this](mlir::Operation *op) { return keepsWhole(op); }));
    if (contains<WhileOp, UpdateSliceOp>(program))
      buildOptimizerForSequences(passes, /*keepsFileSmall=*/true);
    buildWorkSaverForBlocks(passes, staysFloat());
  }

  std::optional<quant::Outcome> quantize(mlir::ModuleOp program,
                                         const quant::Options &wanted) const override {
    return quantizeForRuntime(program, wanted);
  }

  Unsupported legalize(mlir::ModuleOp program) override {
    Function function = onlyFunction(program);
    requireWritablePorts(function);
    opset = options.opset.value_or(defaultOpset(program));
    grids.inputs.resize(function.getNumArguments());
    grids.outputs.resize(function.getNumResults());
    noteLevels(function, grids);

    // Optimizing may have left a composite op in a form that no operator takes.
    expandComposites(program, [&](mlir::Operation *op) { return hasOperator(op, opset); });
    splitComplex(program, [](mlir::Operation *) { return false; });
    prepareLevels(program);
    mergeEqualOps(program);
    if (options.quantization.mode)
      floatOps = findFloatOps(program);
    imposeLayouts(program, {.imposed = withChannelsFirst});
    mergeEqualOps(program);
    Facts facts = {opset};
    return lathe::legalize(program,
                           [&](mlir::Operation *op) { return Routes::all().judge(op, facts); });
  }

  void write(mlir::ModuleOp program, StringRef path, OutputFiles &files, Report &report) override {
    Function function = onlyFunction(program);
    Model model = {opset};
    Writer writer(model);
    writer.graph(typesOf(function.getArguments()), typesOf(function.front().back().getOperands()),
                 [&](ArrayRef<Id> inputs) { return writer.translate(function.getBody(), inputs); });
    namePorts(model, function);
    dataPath = dataPathFor(path);
    int64_t nodes =
        writeFile(model, files, path, dataPath, options.maxFileBytes.value_or(INT64_MAX));

    report.contents = format("{0} of opset {1}", counted(nodes, "operator"), opset);
    LATHE_REQUIRE(dataPath.empty() || !options.verify || !options.verify->runtime,
                  "a real runtime can verify only a model that is one file");
    if (!dataPath.empty())
      report.notes.push_back("weights in " + printable(dataPath));
    SignatureInfo &signature = report.signatures.front();
    for (auto [port, known] : llvm::zip(signature.inputs, grids.inputs))
      port.levels = known.levels;
    for (auto [port, known] : llvm::zip(signature.outputs, grids.outputs))
      port.levels = known.levels;
  }

  std::string weightsPath() const override { return dataPath.empty() ? options.output : dataPath; }
  Unsupported findFloatOperators(OutputFiles &) const override { return floatOps; }
  std::unique_ptr<Source> reopen(OutputFiles &files) const override {
    return dataPath.empty() ? nullptr
                            : openWithWeights(files.staged(options.output), files.staged(dataPath));
  }

private:
  int64_t opset = options.opset.value_or(kDefaultOpset);
  /// Has only the levels of the ports.
  SignatureInfo grids;
  Unsupported floatOps;
  /// Empty if the weights lie in the model.
  std::string dataPath;
};

} // namespace
} // namespace lathe::onnx::writer

std::unique_ptr<lathe::Target> lathe::onnx::createTarget(const ConvertOptions &options) {
  return std::make_unique<writer::OnnxTarget>(options);
}
