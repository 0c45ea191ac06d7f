#include "formats/tflite/Speed.h"
#include "formats/tflite/file/File.h"
#include "formats/tflite/graph/Blocks.h"
#include "formats/tflite/graph/Composites.h"
#include "formats/tflite/graph/Fusions.h"
#include "formats/tflite/graph/InPlace.h"
#include "formats/tflite/graph/Kept.h"
#include "formats/tflite/graph/Restore.h"
#include "formats/tflite/graph/Schedule.h"
#include "formats/tflite/graph/Translator.h"
#include "formats/tflite/kernels/Runtimes.h"
#include "formats/tflite/kernels/Xnnpack.h"
#include "formats/tflite/legalize/Empties.h"
#include "formats/tflite/legalize/Guards.h"
#include "formats/tflite/legalize/Rotations.h"
#include "formats/tflite/legalize/Routes.h"
#include "passes/legalize/types/ComputeInFloat32.h"
#include "passes/legalize/types/SplitComplex.h"
#include "passes/loops/Sequences.h"
#include "support/Counts.h"

namespace lathe::tflite::writer {
namespace {

void reportQuantization(llvm::json::Array *ports, const Subgraph &graph, ArrayRef<Id> ids) {
  if (!ports)
    return;
  for (auto [port, id] : llvm::zip(*ports, ids))
    if (const Quantization &quantization = graph[id].quantization) {
      (*port.getAsObject())["scale"] = quantization.scales[0];
      (*port.getAsObject())["zero_point"] = quantization.zeroPoints[0];
    }
}

/// Tools expect 16 bytes that end in zeros.
void recordRuntime(Graph &graph, const Runtime &oldest) {
  constexpr StringRef kName = "min_runtime_version";
  SmallVector<uint8_t> text(oldest.version.bytes());
  text.resize(16);
  llvm::erase_if(graph.metadata, [&](const auto &entry) { return entry.first == kName; });
  graph.metadata.emplace_back(kName, Tensor::of<uint8_t>(text));
}

/// The operators of a legal program, as they are written.
Graph assemble(mlir::ModuleOp program, const Options &options) {
  Graph graph = translate(program, options);
  for (Subgraph &subgraph : graph.subgraphs) {
    foldWeightMoves(subgraph);
    fuseActivations(subgraph);
    fuseQuantized(subgraph);
    if (program->hasAttr(kDynamicRange))
      fuseHybrid(subgraph);
    avoidOldFaults(subgraph);
    packBlocks(subgraph);
    revealKeptOperators(subgraph);
    guardSharedBytes(subgraph);
  }
  orderOperators(graph);
  return graph;
}

class LiteTarget : public Target {
public:
  explicit LiteTarget(const Options &options) : options(options) {}

  std::string name() const override { return "TFLite"; }
  bool keepsState() const override { return true; }

  Unsupported legalize(mlir::ModuleOp program) override {
    requireWritable(program);
    selectCompositeKernels(program);
    splitComplex(program, [](mlir::Operation *op) {
      return isa<FftOp>(op) && hasFftKernel(llvm::cast<FftOp>(op));
    });
    computeInFloat32(program);
    addSpareRows(program);
    if (program->hasAttr(kDynamicRange))
      selectBlockKernels(program);
    multiplyCachesInPlace(program);
    multiplyRotations(program);
    Unsupported unsupported = lathe::legalize(program, judge);
    if (unsupported.empty() && guardLoops(program))
      return lathe::legalize(program, judge);
    return unsupported;
  }

  std::vector<std::string> write(mlir::ModuleOp program, StringRef path, OutputFiles &files,
                                 llvm::json::Object &report) override {
    Graph graph = assemble(program, options);
    std::optional<int64_t> peak = activationBytes(graph);
    std::vector<std::string> changes = restoreOrigin(graph, program);
    size_t count = 0;
    for (const Subgraph &subgraph : graph.subgraphs)
      count += subgraph.operators.size();
    Runtime oldest = oldestRuntimeFor(graph);
    recordRuntime(graph, oldest);
    writeFile(graph, files, path);
    const Subgraph &first = graph.subgraphs.front();
    reportQuantization(report.getArray("inputs"), first, first.inputs);
    reportQuantization(report.getArray("outputs"), first, first.outputs);
    std::vector<std::string> lines = {format("{0} operator{1}", count, count == 1 ? "" : "s")};
    report["activation_bytes"] = peak;
    if (peak)
      lines.push_back(format("activations take {0}B at their peak", roundedCount(*peak)));
    report["oldest_runtime"] = oldest.name;
    lines.push_back(format("needs {0} or later", oldest.name));
    llvm::append_range(lines, changes);
    return lines;
  }

private:
  Options options;
};

} // namespace

} // namespace lathe::tflite::writer

lathe::tflite::Execution lathe::tflite::predictExecution(mlir::ModuleOp program) {
  writer::Graph model = writer::assemble(program, {});
  Execution found{.activationBytes = activationBytes(model)};
  for (const writer::Subgraph &graph : model.subgraphs) {
    std::vector<int> writers = graph.findWriters();
    found.partitions += countPartitions(graph);
    for (const writer::Operator &op : graph.operators)
      if (!isDelegated(graph, op, writers))
        found.outside.emplace_back(schema::EnumNameBuiltinOperator(op.code),
                                   op.outputs.empty() ? graph.name : graph[op.outputs[0]].name);
  }
  return found;
}

std::unique_ptr<lathe::Target> lathe::tflite::createTarget(const Options &options) {
  return std::make_unique<writer::LiteTarget>(options);
}
