#include "driver/page/Page.h"

#include "driver/Choices.h"
#include "driver/Open.h"
#include "driver/Rehearse.h"
#include "driver/page/Document.h"
#include "driver/page/Measure.h"
#include "format/Devices.h"
#include "format/Outputs.h"
#include "support/Names.h"
#include "verify/Inputs.h"
#include "llvm/Support/Path.h"

namespace lathe::page {
namespace {

using Role = Outline::Role;

std::string text(StringRef name) { return asUtf8(printable(name)); }

std::string linesText(StringRef lines) {
  return llvm::join(llvm::map_to_vector(llvm::split(lines, '\n'), text), "\n");
}

/// JSON has no infinity, but JavaScript makes it of this string.
json::Value number(std::optional<double> x) {
  return !x ? json::Value(nullptr) : std::isfinite(*x) ? json::Value(*x) : "Infinity";
}

/// Runs `step`, and gives what it refuses with, or nothing.
std::string refusalOf(function_ref<void()> step) {
  try {
    step();
    return "";
  } catch (const Refusal &refusal) {
    return linesText(StringRef(refusal.what()).split("\nnote: ").first);
  }
}

/// For each node, the positions of those that it reads from.
std::vector<Ints> operandsIn(const Outline::Graph &graph) {
  std::map<int64_t, int64_t> writers;
  for (auto [position, node] : llvm::enumerate(graph.nodes))
    for (int64_t tensor : node.writes)
      writers.emplace(tensor, position);
  std::vector<Ints> operands;
  for (const Outline::Node &node : graph.nodes) {
    operands.emplace_back();
    for (int64_t tensor : node.reads)
      if (auto writer = writers.find(tensor); writer != writers.end())
        operands.back().push_back(writer->second);
  }
  return operands;
}

/// Hands the bytes of each constant on to the first operator that applies it to anything, through
/// those that only unpack it.
void assignWeights(Outline::Graph &graph) {
  std::vector<bool> isWeight(graph.nodes.size());
  for (auto [index, node, operands] : llvm::enumerate(graph.nodes, operandsIn(graph))) {
    auto comesFromWeights = [&](int64_t at) {
      return graph.nodes[at].role == Role::Constant || isWeight[at];
    };
    isWeight[index] = node.role == Role::Operator && llvm::all_of(operands, comesFromWeights);
    for (int64_t at : operands)
      if (node.role == Role::Operator && comesFromWeights(at))
        node.bytes += std::exchange(graph.nodes[at].bytes, 0);
  }
}

/// Constants are counted, and not drawn. A node is [role, kind, name, type, operands].
json::Value outlineJson(const Outline &outline, function_ref<std::string(StringRef)> shown) {
  auto graphJson = [&](const Outline::Graph &graph) {
    Ints positions;
    int64_t drawn = 0;
    for (const Outline::Node &node : graph.nodes)
      positions.push_back(node.role == Role::Constant ? -1 : drawn++);
    json::Array nodes;
    for (auto [node, operands] : llvm::zip(graph.nodes, operandsIn(graph))) {
      Ints from = pick(positions, operands);
      llvm::erase(from, -1);
      StringRef role = node.role == Role::Input    ? "input"
                       : node.role == Role::Output ? "output"
                                                   : "op";
      if (node.role != Role::Constant)
        nodes.push_back(
            {role, text(node.kind), shown(node.name), text(node.type), json::Array(from)});
    }
    return json::Object{{"name", text(graph.name)}, {"nodes", std::move(nodes)}};
  };
  auto countJson = [](const auto &row) { return json::Array{text(row.first), row.second}; };
  return json::Object{{"graphs", arrayOf(outline.graphs, graphJson)},
                      {"counts", arrayOf(outline.countKinds(), countJson)}};
}

json::Array layersJson(Outline outline, const Measurement &measured,
                       function_ref<std::string(StringRef)> shown) {
  struct Layer {
    llvm::SmallSetVector<StringRef, 1> kinds;
    int64_t weightBytes = 0;
  };
  llvm::MapVector<StringRef, Layer> layers;
  for (Outline::Graph &graph : outline.graphs) {
    assignWeights(graph);
    for (const Outline::Node &node : graph.nodes)
      if (node.role == Role::Operator) {
        layers[node.name].kinds.insert(node.kind);
        layers[node.name].weightBytes += node.bytes;
      }
  }
  return arrayOf(layers, [&](const auto &row) {
    json::Object fields{{"name", shown(row.first)},
                        {"kind", text(llvm::join(row.second.kinds, ", "))},
                        {"weights", row.second.weightBytes}};
    if (auto found = measured.layers.find(row.first); found != measured.layers.end()) {
      const LayerFigures &figures = found->second;
      fields["time"] = figures.seconds;
      fields["work"] = figures.flops;
      if (figures.resultBytes)
        fields["result"] = figures.resultBytes;
      if (figures.counterpart) {
        fields["source"] = text(figures.counterpart->first);
        fields["error"] = number(figures.counterpart->second);
      }
    }
    return fields;
  });
}

json::Value memoryJson(const MemoryChart &chart, function_ref<std::string(StringRef)> shown) {
  auto stepJson = [&](const MemoryChart::Step &step) {
    return json::Object{
        {"kind", text(step.kind)}, {"name", shown(step.name)}, {"bytes", step.bytes}};
  };
  auto blockJson = [](const MemoryChart::Block &block) {
    return json::Array{text(block.name), block.first, block.last, block.offset, block.bytes};
  };
  return json::Object{{"method", chart.method},
                      {"steps", arrayOf(chart.steps, stepJson)},
                      {"blocks", arrayOf(chart.blocks, blockJson)}};
}

json::Value obstacleJson(const UnsupportedOp &op) {
  return json::Object{{"kind", text(op.kind)},
                      {"name", text(op.name)},
                      {"types", text(op.types)},
                      {"reason", text(op.reason)}};
}

/// What converting the written model for each other device would say.
json::Array devicesJson(mlir::ModuleOp written, const ConvertOptions &options) {
  const TargetKind kind = targetKindOf(options);
  json::Array devices;
  for (auto [name, device] : kDevices) {
    if (!kind.hasDevices || device == DeviceKind::Cpu || device == options.device)
      continue;
    Survey::Outlook outlook = outlookOf(written, kind, device);
    StringRef refusal = outlook.refusal;
    devices.push_back(json::Object{
        {"name", name},
        {"refusal", linesText(outlook.unsupported.empty() ? refusal : refusal.split('\n').first)},
        {"ops", arrayOf(outlook.unsupported, obstacleJson)},
        {"arena", outlook.forecast ? outlook.forecast->arenaBytes : std::nullopt}});
  }
  return devices;
}

json::Value portJson(const TensorInfo &port) {
  return json::Object{{"name", text(port.name)},
                      {"type", shapeText(port.shape) + " " + port.dtype},
                      {"sampled", number(port.error)}};
}

json::Value quantizationJson(const quant::Outcome &outcome) {
  std::vector<quant::LayerCost> layers = outcome.layers;
  std::ranges::sort(layers, {}, &quant::LayerCost::position);
  auto layerJson = [](const quant::LayerCost &layer) {
    return json::Object{{"name", text(layer.name)},     {"kind", text(layer.kind)},
                        {"error", number(layer.error)}, {"weights", layer.bytes},
                        {"float", layer.staysFloat},    {"group", layer.groupSize}};
  };
  return json::Object{{"samples", outcome.samples},
                      {"tried", outcome.trialSamples},
                      {"layers", arrayOf(layers, layerJson)}};
}

std::string sourceNames(const ConvertOptions &options) {
  auto nameOf = [](StringRef origin, StringRef path) {
    return llvm::sys::path::filename((origin.empty() ? path : origin).rtrim("/\\")).str();
  };
  std::vector<std::string> names;
  for (const NamedModel &model : options.models)
    names.push_back(nameOf(model.origin, model.path));
  return text(names.empty() ? nameOf(options.origin, options.model) : llvm::join(names, ", "));
}

} // namespace

void Page::takeSource(Source &source, mlir::ModuleOp program) {
  sourceKind = source.kind();
  for (Function function : program.getOps<Function>()) {
    std::string key = function.getName().str();
    before[key] = outlineIfAny(source, {.signatures = {key}, .tags = options.selection.tags});
  }
}

json::Object Page::signatureJson(const Report &report, size_t position, ArrayRef<NamedTensor> state,
                                 const Quantization &quantization, OutputFiles &files) const {
  const SignatureInfo &signature = report.signatures[position];
  Selection selection = {.allowCustomOps = true};
  if (report.signatures.size() > 1)
    selection.signatures = {signature.key};
  mlir::ModuleOp source = *reference;
  Inputs inputs = options.verify && !options.stream ? options.verify->inputs : Inputs();
  ArrayRef<Tensors> examples = quantization.examples;
  Tensors example = options.stream || position >= examples.size() ? Tensors() : examples[position];
  std::unique_ptr<Source> file;
  Program written;
  std::optional<Subject> subject;
  Outline after;
  Measurement measured;
  std::string whyNoError,
      whyNoTime = refusalOf([&] {
        file = openWritten(target, files);
        LATHE_REQUIRE(file, "there is no reader for {0}", target.name());
        after = outlineIfAny(*file, selection);
        LATHE_REQUIRE(!report.mesh, "it is the program of one device of a mesh");
        written = file->read(selection, source.getContext());
        subject.emplace(*written->getOps<Function>().begin(), state);
      });
  if (subject)
    whyNoError = refusalOf([&] {
      LATHE_REQUIRE(!options.stream, "a streamed model has other inputs than its source");
      SmallVector<Subject, 2> sources;
      for (mlir::ModuleOp program : {source, quantization.conditioned.get()})
        if (program)
          sources.emplace_back(*std::next(program.getOps<Function>().begin(), position));
      measured = measure(*subject, sources, inputs, example);
    });
  if (!whyNoError.empty())
    whyNoTime = refusalOf([&] { measured = measure(*subject, {}, inputs, example); });

  // An op that has no name goes by its line in the file, which is not yet at its own path.
  std::string staged = llvm::sys::path::filename(target.loadablePath(files)).str();
  auto shown = [&](StringRef name) {
    return text(name.consume_front(staged) ? (llvm::sys::path::filename(report.path) + name).str()
                                           : name.str());
  };
  json::Array outputs = arrayOf(signature.outputs, portJson);
  for (auto [output, pair] : llvm::zip(outputs, measured.outputs))
    output.getAsObject()->try_emplace("error", number(pair.error));
  std::vector<MemoryChart> charts = target.placement().memory;
  auto own = before.find(signature.key);
  return json::Object{
      {"key", text(signature.key)},
      {"inputs", arrayOf(signature.inputs, portJson)},
      {"outputs", std::move(outputs)},
      {"before", outlineJson((own == before.end() ? before.begin() : own)->second, text)},
      {"after", outlineJson(after, shown)},
      {"layers", layersJson(after, measured, shown)},
      {"fed", isGiven(inputs)   ? "given"
              : example.empty() ? "seeded"
                                : "sample"},
      {"runs", measured.runs},
      {"whyNoTime", whyNoTime},
      {"whyNoError", whyNoError},
      {"memory", memoryJson(position < charts.size() ? charts[position] : measured.memory, shown)},
      {"devices", written ? devicesJson(*written, options) : json::Array()}};
}

void Page::write(const Report &report, ArrayRef<NamedTensor> state,
                 const Quantization &quantization, OutputFiles &files) const {
  json::Array signatures;
  for (size_t position = 0; position < report.signatures.size(); ++position)
    signatures.push_back(signatureJson(report, position, state, quantization, files));
  auto opJson = [](const OpName &op) { return obstacleJson({op.kind, op.name}); };
  uint64_t bytes = 0;
  for (const auto &[path, staged] : files.allStaged())
    bytes += path == options.report ? 0 : stagedBytes(files, path);
  Placement placement = target.placement();
  json::Object data{
      {"source", sourceNames(options)},
      {"sourceKind", sourceKind},
      {"output", text(llvm::sys::path::filename(report.path))},
      {"format", report.format},
      {"contents", report.contents},
      {"bytes", bytes},
      {"arena", report.arenaBytes},
      {"device", targetKindOf(options).hasDevices ? wordFor(kDevices, options.device) : ""},
      {"mode", wordFor(quant::kModes, options.quantization.mode)},
      {"notes", arrayOf(report.notes, text)},
      {"warnings", arrayOf(report.warnings, text)},
      {"assumptions", arrayOf(report.assumptions, text)},
      {"signatures", std::move(signatures)},
      {"quantization", quantizationJson(quantization.found())},
      {"floatOps", arrayOf(report.floatOps, opJson)},
      {"delegate", placement.delegate},
      {"partitions", placement.partitions},
      {"outside", arrayOf(placement.outside, obstacleJson)}};
  writeDocument(std::move(data), files.create(options.page));
}

} // namespace lathe::page
