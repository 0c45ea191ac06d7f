#include "Subjects.h"

#include "SampleFiles.h"
#include "SealTable.h"
#include "driver/Open.h"
#include "lathe/Lathe.h"
#include "mlir/IR/Verifier.h"
#include "tensor/files/NumpyFile.h"

#include <filesystem>
#include <fstream>

namespace lathe::fuzz {
namespace {

/// Computing or writing more than this is slow by right.
constexpr int64_t kMostElements = 1 << 20;

std::string save(const std::filesystem::path &path, const std::string &bytes) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

/// Runs the recipes behind a tensor, and reads each byte.
void touch(const Tensor &tensor) {
  if (tensor.size() <= kMostElements)
    tensor.streamBytes(
        [](StringRef bytes) { (void)Tensor::of<uint8_t>(arrayRefFromStringRef(bytes)); });
}

/// Loading the dialects takes longer than reading a small model, but a context only grows.
mlir::MLIRContext *sharedContext() {
  static std::optional<mlir::MLIRContext> context;
  static int uses = 0;
  if (uses++ % 64 == 0)
    context.emplace(mlir::MLIRContext::Threading::DISABLED);
  return &*context;
}

/// Reads each signature of a model, and says whether its tensors are all small.
bool readModel(const std::string &path) {
  std::unique_ptr<Source> source = openModel(path);
  std::vector<std::string> keys = source->signatures();
  for (const std::string &key : ArrayRef(keys).take_front())
    outlineIfAny(*source, {.signatures = {key}});
  ModelOptions options;
  if (keys.size() > 1)
    options.selection.signatures = keys;
  Program program = readProgram(*source, options, sharedContext());
  if (failed(mlir::verify(*program)))
    llvm::report_fatal_error("a reader made a program that is not valid");
  bool isSmall = true;
  program->walk([&](ConstantOp fixed) {
    Tensor tensor = toTensor(fixed.getValue());
    isSmall &= tensor.size() <= kMostElements;
    touch(tensor);
  });
  return isSmall;
}

void readFile(const Parts &parts, const std::string &folder) {
  readModel(save(folder + "/model", parts[0]));
}

void readSavedModel(const Parts &parts, const std::string &folder) {
  save(folder + "/saved_model.pb", parts[0]);
  save(folder + "/variables/variables.index", parts[1]);
  save(folder + "/variables/variables.data-00000-of-00001", parts[2]);
  readModel(folder);
}

/// A graph, and the file that its tables are filled from.
void readWithVocabulary(const Parts &parts, const std::string &folder) {
  save(folder + "/words.txt", parts[1]);
  readFile(parts, folder);
}

void readNcnn(const Parts &parts, const std::string &folder) {
  save(folder + "/model.bin", parts[1]);
  readModel(save(folder + "/model.param", parts[0]));
}

void readOnnx(const Parts &parts, const std::string &folder) {
  save(folder + "/weights.bin", parts[1]);
  readModel(save(folder + "/model.onnx", parts[0]));
}

void readLatheText(const Parts &parts, const std::string &folder) {
  save(folder + "/model.weights.npz", parts[1]);
  readModel(save(folder + "/model.mlir", parts[0]));
}

void readArrays(const Parts &parts, const std::string &folder) {
  std::string path = save(folder + "/arrays", parts[0]);
  if (isNpy(path))
    return touch(readNpy(path));
  for (const NamedTensor &array : readNpz(path))
    touch(array.tensor);
}

/// A model, a mesh, and a layout on each line.
void partition(const Parts &parts, const std::string &folder) {
  ModelOptions options{.model = save(folder + "/model", parts[0]), .mesh = parts[1]};
  for (StringRef line : llvm::split(parts[2], '\n'))
    if (!line.empty())
      options.shards.emplace_back(line);
  if (!options.mesh.empty())
    toJson(inspect(options));
}

/// A model, and the name of a target.
void convertModel(const Parts &parts, const std::string &folder) {
  ConvertOptions options;
  options.model = save(folder + "/model", parts[0]);
  options.to = parts[1];
  options.output = folder + "/converted";
  options.report = folder + "/report.json";
  if (readModel(options.model))
    toText(convert(options));
}

/// Without its last output, so that the writer must edit what the metadata says of the ports.
void cutTflite(const Parts &parts, const std::string &folder) {
  ConvertOptions options;
  options.model = save(folder + "/model", parts[0]);
  options.output = folder + "/converted.tflite";
  if (!readModel(options.model))
    return;
  Program program = readProgram(*openModel(options.model), options, sharedContext());
  std::vector<Port> outputs = outputsOf(*program->getOps<Function>().begin());
  for (size_t i = 0; i + 1 < outputs.size(); ++i)
    options.selection.outputs.push_back(outputs[i].name);
  convert(options);
}

} // namespace

ArrayRef<Subject> subjects() {
  static const Subject kSubjects[] = {
      {"graphdef", 1, {0}, readFile},
      {"savedmodel", 3, {0}, readSavedModel},
      {"checkpoint", 3, {1, 1, 1, 2}, readSavedModel, [](Parts &parts) { sealTable(parts[1]); }},
      {"vocabulary", 2, {0, 1, 1, 1}, readWithVocabulary},
      {"tf-text", 1, {0}, readFile},
      {"stablehlo-text", 1, {0}, readFile},
      {"vhlo", 1, {0}, readFile},
      {"jax-export", 1, {0}, readFile},
      {"hlo", 1, {0}, readFile},
      {"hlo-text", 1, {0}, readFile},
      {"tflite", 1, {0}, readFile},
      {"tflite-metadata", 1, {0}, cutTflite},
      {"onnx", 2, {0}, readOnnx},
      {"pt2", 1, {0}, readFile},
      {"ncnn", 2, {0, 0, 0, 1}, readNcnn},
      {"lathe-text", 2, {0}, readLatheText},
      {"npz", 1, {0}, readArrays},
      {"png", 1, {0}, fitImage, sealPng},
      {"jpeg", 1, {0}, fitImage},
      {"wav", 1, {0}, fitSound},
      {"csv", 1, {0}, fitTable},
      {"archive", 1, {0}, readFile},
      {"layouts", 3, {0, 1, 2}, partition},
      {"convert", 2, {0}, convertModel},
  };
  return kSubjects;
}

} // namespace lathe::fuzz
