#include "formats/tflite/file/TaskMetadata.h"

#include "formats/tflite/file/Metadata.h"
#include "ir/build/Build.h"
#include "support/MappedFile.h"
#include "support/Names.h"
#include "support/archive/ZipWriter.h"
#include "tflite/Metadata_generated.h"

namespace lathe::tflite::writer {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;
using Whole = Offset<metadata::Whole>;

constexpr StringRef kLabelsName = "labels.txt";

bool isImage(IntsRef shape) { return shape.size() == 4 && (shape[3] == 1 || shape[3] == 3); }

ArrayRef<double> meansOf(const ConvertOptions &options) {
  return ArrayRef(options.normalize).take_front(options.normalize.size() / 2);
}
ArrayRef<double> deviationsOf(const ConvertOptions &options) {
  return ArrayRef(options.normalize).take_back(options.normalize.size() / 2);
}

int64_t countLines(StringRef text) {
  return text.count('\n') + (!text.empty() && !text.ends_with("\n"));
}

Offset<metadata::Port> describeInput(FlatBufferBuilder &builder, const std::string &name,
                                     const Slot &slot, const ConvertOptions &options) {
  if (!isImage(slot.shape))
    return metadata::CreatePortDirect(builder, name.c_str());
  auto colors = slot.shape[3] == 3 ? metadata::Colors::RGB : metadata::Colors::GRAYSCALE;
  Whole content = metadata::CreateContent(builder, metadata::ContentKind::Image,
                                          metadata::CreateImage(builder, colors).Union())
                      .o;
  std::vector<Whole> steps;
  if (!options.normalize.empty()) {
    std::vector<float> mean(1, takesPixels(options) ? 0 : meansOf(options)[0]);
    std::vector<float> deviation(1, takesPixels(options) ? 1 : deviationsOf(options)[0]);
    auto values = metadata::CreateNormalizationDirect(builder, &mean, &deviation);
    steps.emplace_back(
        metadata::CreateStep(builder, metadata::StepKind::Normalization, values.Union()).o);
  }
  return metadata::CreatePortDirect(builder, name.c_str(), nullptr, nullptr, content,
                                    steps.empty() ? nullptr : &steps);
}

Offset<metadata::Port> describeOutput(FlatBufferBuilder &builder, const std::string &name,
                                      bool hasLabels) {
  Whole content = metadata::CreateContent(builder, metadata::ContentKind::Features,
                                          metadata::CreateFeatures(builder).Union())
                      .o;
  std::vector<Whole> files;
  if (hasLabels)
    files.emplace_back(metadata::CreateFileDirect(builder, kLabelsName.data(), nullptr,
                                                  metadata::FileKind::AXIS_LABELS)
                           .o);
  return metadata::CreatePortDirect(builder, name.c_str(), nullptr, nullptr, content, nullptr, 0,
                                    files.empty() ? nullptr : &files);
}

/// Positions in a signature, in the order in which its subgraph lists them.
Ints listed(IntsRef order, size_t count) { return order.empty() ? range(count) : Ints(order); }

} // namespace

void checkTaskOptions(const ConvertOptions &options) {
  if (!options.labels.empty())
    MappedFile::open(options.labels);
}

bool takesOneImage(mlir::ModuleOp program) {
  return llvm::all_of(program.getOps<Function>(), [](Function function) {
    std::vector<Port> inputs = inputsOf(function);
    return inputs.size() == 1 && isImage(inputs[0].spec.sizes()) &&
           inputs[0].spec.dtype == DType::F32;
  });
}

bool takesPixels(const ConvertOptions &options) {
  return !options.normalize.empty() &&
         (options.quantization.inputType() != quant::Io::Float ||
          !llvm::all_equal(meansOf(options)) || !llvm::all_equal(deviationsOf(options)));
}

void normalizeInside(mlir::ModuleOp program, const ConvertOptions &options) {
  if (options.normalize.empty())
    return;
  for (Function function : program.getOps<Function>()) {
    std::vector<Port> inputs = inputsOf(function);
    LATHE_REQUIRE(inputs.size() == 1, "--normalize needs a model of one input, and this has {0}",
                  inputs.size());
    Val image = function.getArgument(0);
    std::string what =
        format("the input {0} is {1}", quoted(inputs[0].name), typeText(image.spec()));
    LATHE_REQUIRE(isImage(image.shape()),
                  "--normalize needs an image with 1 or 3 channels last, and {0}\n"
                  "note: if its channels come first, pass --channels-last",
                  what);
    LATHE_REQUIRE(llvm::is_contained({int64_t{1}, image.shape()[3]}, std::ssize(meansOf(options))),
                  "--normalize gives {0} means, and {1}", meansOf(options).size(), what);
    LATHE_REQUIRE(image.dtype() == DType::F32,
                  "--normalize needs a float32 image, and {0}\n"
                  "note: MediaPipe gives a uint8 input the pixels as they are, without this option",
                  what);
    if (!takesPixels(options))
      continue;
    auto uses = llvm::to_vector(llvm::make_pointer_range(image.getUses()));
    Emitter start(&function.front().front());
    auto vector = [](ArrayRef<double> values) {
      return constant(Tensor::of<double>(values).cast(DType::F32));
    };
    Val normalized = (image - vector(meansOf(options))) * (1 / vector(deviationsOf(options)));
    for (mlir::OpOperand *use : uses)
      use->set(normalized);
  }
}

quant::Options withPixelLevels(quant::Options wanted, const ConvertOptions &options) {
  if (!options.normalize.empty() && wanted.inputType() != quant::Io::Float)
    wanted.inputGrids = {{1, wanted.inputType() == quant::Io::Int8 ? -128 : 0}};
  return wanted;
}

std::vector<std::string> describeForTasks(Graph &graph, const ConvertOptions &options) {
  if (options.labels.empty() && options.normalize.empty())
    return {};
  const Subgraph &subgraph = graph.subgraphs.front();
  const Signature &signature = graph.signatures.front();
  FileRef labels = options.labels.empty() ? nullptr : MappedFile::open(options.labels);
  int64_t count = labels ? countLines(labels->bytes()) : -1;
  auto takesLabels = [&](Id id) {
    return labels && !subgraph[id].shape.empty() && subgraph[id].shape.back() == count;
  };
  LATHE_REQUIRE(!labels || llvm::any_of(subgraph.outputs, takesLabels),
                "{0} has {1} lines, and no output has as many classes along its last axis",
                quoted(options.labels), count);

  FlatBufferBuilder builder;
  std::vector<Offset<metadata::Port>> inputs, outputs;
  for (int64_t at : listed(signature.inputOrder, subgraph.inputs.size()))
    inputs.push_back(
        describeInput(builder, signature.inputs[at], subgraph[subgraph.inputs[at]], options));
  for (int64_t at : listed(signature.outputOrder, subgraph.outputs.size()))
    outputs.push_back(
        describeOutput(builder, signature.outputs[at], takesLabels(subgraph.outputs[at])));
  std::vector only = {metadata::CreateSubgraphDirect(builder, nullptr, nullptr, &inputs, &outputs)};
  metadata::FinishModelBuffer(builder,
                              metadata::CreateModelDirect(builder, nullptr, nullptr, nullptr, &only,
                                                          nullptr, nullptr, nullptr, "1.0.0"));

  std::vector<std::string> lines;
  if (std::erase_if(graph.metadata, [](auto &entry) { return entry.first == kPortMetadata; }) > 0)
    lines.push_back(format("the source's {0} and its files are replaced", quoted(kPortMetadata)));
  if (takesPixels(options))
    lines.emplace_back("normalizes the image itself, and takes pixels from 0 to 255");
  graph.metadata.emplace_back(kPortMetadata,
                              Tensor::of(ArrayRef(builder.GetBufferPointer(), builder.GetSize())));
  graph.archive.clear();
  if (llvm::raw_string_ostream out(graph.archive); labels)
    ZipWriter(out).add(kLabelsName, labels->bytes());
  return lines;
}

} // namespace lathe::tflite::writer
