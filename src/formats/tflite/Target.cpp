#include "format/Devices.h"
#include "format/Format.h"
#include "formats/tflite/Speed.h"
#include "formats/tflite/devices/Device.h"
#include "formats/tflite/devices/micro/Chart.h"
#include "formats/tflite/devices/micro/Source.h"
#include "formats/tflite/file/File.h"
#include "formats/tflite/file/TaskMetadata.h"
#include "formats/tflite/graph/Accelerator.h"
#include "formats/tflite/graph/Blocks.h"
#include "formats/tflite/graph/Composites.h"
#include "formats/tflite/graph/EarlySizes.h"
#include "formats/tflite/graph/Forecast.h"
#include "formats/tflite/graph/Fusions.h"
#include "formats/tflite/graph/InPlace.h"
#include "formats/tflite/graph/Kept.h"
#include "formats/tflite/graph/Recurrent.h"
#include "formats/tflite/graph/Restore.h"
#include "formats/tflite/graph/Schedule.h"
#include "formats/tflite/graph/Translator.h"
#include "formats/tflite/kernels/Quantization.h"
#include "formats/tflite/kernels/Runtimes.h"
#include "formats/tflite/legalize/Empties.h"
#include "formats/tflite/legalize/Guards.h"
#include "formats/tflite/legalize/Pools.h"
#include "formats/tflite/legalize/Rotations.h"
#include "formats/tflite/legalize/Updates.h"
#include "formulas/Levels.h"
#include "ir/dialect/CompositeOps.h"
#include "passes/Passes.h"
#include "passes/boundary/FixInput.h"
#include "passes/legalize/PoolNan.h"
#include "passes/legalize/types/ComputeInFloat32.h"
#include "passes/legalize/types/SplitComplex.h"
#include "passes/loops/Sequences.h"
#include "support/Counts.h"
#include "support/Names.h"

namespace lathe::tflite::writer {
namespace {

void reportLevels(std::vector<TensorInfo> &ports, const Subgraph &graph, ArrayRef<Id> ids) {
  for (auto [port, id] : llvm::zip(ports, ids))
    if (const Quantization &quantization = graph[id].quantization)
      port.levels = {quantization.scales[0], quantization.zeroPoints[0]};
}

/// Tools expect 16 bytes that end in zeros.
void recordRuntime(Graph &graph, const Runtime &oldest) {
  constexpr StringRef kName = "min_runtime_version";
  SmallVector<uint8_t> text(StringRef(oldest.version).bytes());
  text.resize(16);
  llvm::erase_if(graph.metadata, [&](const auto &entry) { return entry.first == kName; });
  graph.metadata.emplace_back(kName, Tensor::of<uint8_t>(text));
}

/// The operators of a legal program, as they are written.
Graph assemble(mlir::ModuleOp program, const Options &options, const Device &device) {
  const Profile &profile = device.profile();
  Graph graph = translate(program, options);
  if (&profile == &kLiteRt)
    guardEarlyResults(graph);
  for (auto [index, subgraph] : llvm::enumerate(graph.subgraphs)) {
    foldWeightMoves(subgraph);
    fuseActivations(subgraph);
    fuseQuantized(subgraph, profile);
    if (roundsInputs(program))
      fuseHybrid(subgraph);
    if (&profile == &kLiteRt && program->hasAttr(kDynamicRange) && !roundsInputsOfBlocks(program))
      packWidenedBlocks(subgraph);
    if (&profile == &kLiteRt)
      fillWithSingleNumbers(subgraph);
    avoidOldFaults(subgraph);
    packBlocks(subgraph);
    revealKeptOperators(subgraph);
    // A TFLite source gets no operators that it did without.
    if (&profile == &kLiteRt && !isFromTflite(program))
      avoidMisreadOperands(subgraph, index >= graph.signatures.size());
    guardSharedBytes(subgraph);
  }
  if (&profile == &kLiteRt && !isFromTflite(program))
    sizeSlicesEarly(graph);
  device.rewrite(graph);
  orderOperators(graph);
  profile.requireRuns(graph);
  return graph;
}

bool isFloatMatrixOfWeights(Val x) {
  if (!isFloat(x.dtype()) || x.rank() < 2)
    return false;
  while (llvm::isa_and_present<CastOp, DequantizeOp>(x.getDefiningOp()))
    x = x.getDefiningOp()->getOperand(0);
  return static_cast<bool>(x.constant());
}

class LiteTarget : public Target {
public:
  using Target::Target;

  std::string name() const override { return "TFLite"; }
  void checkOptions() const override {
    forbidMesh();
    forbidOnnxOptions();
    checkTaskOptions(options);
    device->checkOptions();
    if (writesSource() && options.device != DeviceKind::Micro)
      throw UsageError("a .cc file is for TFLite Micro\nnote: pass --device micro");
  }
  bool rewrites(const Source &source) const override { return source.kind() == kKind; }
  bool describesImage(mlir::ModuleOp program) const override { return takesOneImage(program); }
  bool takesPixels() const override { return writer::takesPixels(options); }
  void adaptPorts(mlir::ModuleOp program) const override {
    if (options.device != DeviceKind::Cpu) {
      requireStaticInputs(program);
      stopHidingNan(program);
    }
    device->adaptPorts(program);
    normalizeInside(program, options);
  }
  Float64Support float64() const override { return Float64Support::Stores; }
  bool keepsState() const override { return device->keepsState(); }
  stream::Style streamStyle() const override {
    bool isCpu = options.device == DeviceKind::Cpu;
    return {
        .hasSignatures = isCpu, .hasBranches = isCpu, .hasIntegerState = true, .cutsCaches = isCpu};
  }

  /// The quantizer works on the ops that spell out a recurrent layer or a source's operator.
  bool keepsWhole(mlir::Operation *op) const override {
    if (std::optional<bool> keeps = device->keepsWhole(op))
      return *keeps;
    std::optional<quant::Mode> mode = options.quantization.mode;
    auto kept = dyn_cast<KeptOp>(op);
    if (auto layer = dyn_cast<RecurrentOp>(op))
      return !mode && mayBeOneOperator(layer);
    if (!mode || !kept)
      return !isa<AttentionOp, RotaryOp>(op);
    return !quant::hasIntegerActivations(*mode) &&
           llvm::none_of(kept.getValues().take_front(kept.getArity()), isFloatMatrixOfWeights);
  }

  void addPasses(mlir::OpPassManager &passes, mlir::ModuleOp program) const override {
    const quant::Options &quantization = options.quantization;
    if (device->replacesOptimizer(passes))
      return device->addPasses(passes);
    if (!quantization.mode && isFromTflite(program)) {
      buildOptimizerThatSavesWork(passes, true, /*unrolls=*/false);
    } else {
      buildOptimizerForSequences(passes, quantization.mode.has_value());
      if (options.device == DeviceKind::Cpu)
        buildTuner(passes, staysFloat(), quantization.mode == quant::Mode::Int8);
    }
    device->addPasses(passes);
  }

  std::optional<quant::Outcome> quantize(mlir::ModuleOp program,
                                         const quant::Options &wanted) const override {
    return quantizeFor(device->profile(), program, withPixelLevels(wanted, options),
                       [&](mlir::Operation *op) { return device->route(op); });
  }

  Unsupported legalize(mlir::ModuleOp program) override {
    requireWritable(program);
    device->prepare(program);
    selectCompositeKernels(program);
    splitComplex(program, [](mlir::Operation *op) {
      return isa<FftOp>(op) && hasFftKernel(llvm::cast<FftOp>(op));
    });
    computeInFloat32(program);
    bool mayMend = options.device == DeviceKind::Cpu && !isFromTflite(program);
    if (mayMend)
      keepNanInPools(program);
    addSpareRows(program);
    if (program->hasAttr(kDynamicRange))
      selectBlockKernels(program);
    multiplyCachesInPlace(program);
    if (device->profile().limitsOf(Code::BITCAST))
      multiplyRotations(program);
    auto judgeOp = [&](mlir::Operation *op) { return device->judge(op); };
    Unsupported unsupported = lathe::legalize(program, judgeOp);
    if (!unsupported.empty())
      return unsupported;
    bool hasNewOps = mayMend && avoidMisplacedUpdates(program);
    return guardLoops(program) || hasNewOps ? lathe::legalize(program, judgeOp) : unsupported;
  }

  void write(mlir::ModuleOp program, StringRef path, OutputFiles &files, Report &report) override {
    Graph graph = assemble(program, {options.customRandom}, *device);
    std::optional<int64_t> peak = activationBytes(graph);
    std::vector<std::string> changes = restoreOrigin(graph, program, options.device);
    report.arenaBytes = arena = device->planMemory(graph);
    llvm::append_range(changes, describeForTasks(graph, options));
    size_t count = 0;
    for (const Subgraph &subgraph : graph.subgraphs)
      count += subgraph.operators.size();
    Runtime oldest = oldestRuntimeFor(graph);
    recordRuntime(graph, oldest);
    if (writesSource()) {
      writeFile(graph, dropped, arrayPath());
      FileRef file = MappedFile::open(loadablePath(files));
      std::string header = micro::writeSource(graph, file->bytes(), arena.value(), files, path);
      report.notes.push_back(format("its array has {0} bytes, and {1} declares it",
                                    file->bytes().size(), printable(header)));
    } else {
      writeFile(graph, files, path);
    }
    for (auto [signature, subgraph] : llvm::zip(report.signatures, graph.subgraphs)) {
      reportLevels(signature.inputs, subgraph, subgraph.inputs);
      reportLevels(signature.outputs, subgraph, subgraph.outputs);
    }
    report.contents = counted(count, "operator");
    if (arena)
      report.notes.push_back(format("needs an arena of {0} bytes", *arena));
    if (!isMicrocontroller(options.device)) {
      report.activationBytes = peak.value_or(kUnknownSize);
      if (peak)
        report.notes.push_back(format("activations take {0}B at their peak", roundedCount(*peak)));
      report.oldestRuntime = oldest.name;
      report.notes.push_back(format("needs {0} or later", oldest.name));
    }
    llvm::append_range(report.notes, changes);
    if (options.page.empty())
      return;
    nameAsWritten(graph);
    if (options.device == DeviceKind::Cpu)
      placed = placeOnXnnpack(graph);
    placed.memory = arena ? std::vector{micro::chartArena(graph)} : chartActivations(graph);
  }

  Placement placement() const override { return placed; }

  std::optional<Forecast> forecast(mlir::ModuleOp program) const override {
    if (options.device != DeviceKind::Cpu)
      return Forecast{.runtime = device->profile().name.str(), .arenaBytes = arena};
    return forecastExecution(assemble(program, {}, *device));
  }

  std::string loadablePath(OutputFiles &files) const override {
    return writesSource() ? dropped.staged(arrayPath()) : Target::loadablePath(files);
  }

  Unsupported findFloatOperators(OutputFiles &files) const override {
    return writer::findFloatOperators(loadablePath(files));
  }

private:
  bool writesSource() const {
    return StringRef(options.output).ends_with_insensitive(micro::kSourceSuffix);
  }
  std::string arrayPath() const { return options.output + ".tflite"; }

  /// Holds the file of which a source is the array. It is never committed.
  mutable OutputFiles dropped;
  std::unique_ptr<Device> device = createDevice(options);
  std::optional<int64_t> arena;
  Placement placed;
};

constexpr TargetKind kTarget = {
    "tflite", {".tflite"}, create<LiteTarget>, true, micro::kSourceSuffix};

} // namespace

} // namespace lathe::tflite::writer

namespace lathe {
extern const Format tfliteFormat = {.open = tflite::open,
                                    .targets = tflite::writer::kTarget,
                                    .key = "tflite",
                                    .title = "TFLite",
                                    .supportedOps = tflite::supportedOps,
                                    .registerPasses = tflite::registerPasses};
} // namespace lathe
