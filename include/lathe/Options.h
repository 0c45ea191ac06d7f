// What the library is asked to do.
#pragma once

#include "lathe/Quantization.h"
#include "lathe/Selection.h"

#include <string_view>
#include <variant>

namespace lathe {

/// A model that becomes the signature `key`, beside others.
struct NamedModel {
  std::string key, path;
  /// As in ModelOptions.
  std::string origin;
  /// Whether it may share tensors with another of them in its framework. State is then refused,
  /// since each signature would have its own.
  bool sharesTensors = false;
};

struct ModelOptions {
  std::string model;
  /// The file that `model` was exported from, if any. Reports name it, and no output replaces it.
  std::string origin;
  /// In place of `model`.
  std::vector<NamedModel> models;
  Selection selection;
  /// Values that take the place of inputs, each as in "NAME=1,2,3".
  std::vector<std::string> constants;
  /// As in "x=2,y=4". Empty for a whole program, which ignores the model's own layouts.
  std::string mesh;
  /// Each as in "NAME=x,_", or "auto".
  std::vector<std::string> shards;
  /// The bytes that one device of the mesh may hold, or the most that a microcontroller's arena
  /// may take.
  std::optional<int64_t> memory;
  /// The folder for a partitioned model's weights. Empty to keep them in the program.
  std::string weights;

  // These are called on the caller's thread, and must not throw.
  /// Follows a long task, such as "calibrating". The last call for one has `done` equal to `total`.
  std::function<void(std::string_view task, int64_t done, int64_t total)> onProgress;
  /// Is asked a few times a second. Once it says yes, the call throws Interrupted.
  std::function<bool()> shouldStop;
};

/// The path of a file or a folder, several of them, or the arrays themselves.
using Inputs = std::variant<SampleFiles, std::vector<Array>>;

/// One call of a signature in a real runtime, which keeps any state. The arrays have the ports'
/// names.
using RuntimeCall = std::function<std::vector<Array>(const std::vector<Array> &inputs)>;

/// What was written, before it has its final paths.
struct StagedModel {
  /// As in "TFLite" and "gpu".
  std::string format, device;
  /// The report as JSON.
  std::string report;
  /// For each file the path that it will get, and the one that it has. The model is first.
  std::vector<std::pair<std::string, std::string>> files;
};

/// A real runtime that has been given a model.
struct FoundRuntime {
  /// As in "LiteRT 2.4.1".
  std::string name;
  std::function<RuntimeCall(const std::string &signature)> load;
};

struct VerifyOptions {
  /// No path for seeded inputs. Of several samples, the first is used.
  Inputs inputs;
  /// The error allowed, relative to each value plus the median value. For integers, whole steps.
  double tolerance = 2e-3;
  /// Loads a signature of the written file, which is not yet at its final path, into a real
  /// runtime. Without it, the file is read back and interpreted. It and its calls may throw a
  /// Refusal.
  std::function<RuntimeCall(const std::string &path, const std::string &signature)> runtime;
  /// Without `runtime`, it is asked for a real one that runs the model after the interpreter has.
  std::function<std::optional<FoundRuntime>(const StagedModel &)> findRuntime;
};

/// Where a TFLite file must run as a whole.
enum class DeviceKind : uint8_t { Cpu, Gpu, Micro, EthosU };

/// How a model over a whole sequence becomes one that is fed a few rows at a time.
struct StreamOptions {
  /// The inputs that hold the sequence, each with its axis.
  std::vector<std::pair<std::string, int64_t>> inputs;
  /// The rows that a call takes, for each kind of step.
  std::vector<int64_t> steps = {1};
  /// The same for steps that only fill the state, and compute no outputs.
  std::vector<int64_t> promptSteps;
  /// The longest sequence, for a model that leaves its length unknown.
  std::optional<int64_t> room;
  /// Whether the signatures are those that LiteRT-LM calls.
  bool forLiteRtLm = false;
};

struct ConvertOptions : ModelOptions {
  std::string output;
  /// Where ncnn's weights go. Empty for beside the output.
  std::string ncnnWeights;
  /// A target's name. Empty for the one that the output's suffix stands for.
  std::string to;
  DeviceKind device = DeviceKind::Cpu;
  /// For TFLite's metadata: a text file with a line for each class.
  std::string labels;
  /// For the same, and for images among the samples: what is taken from the pixels, and then what
  /// they are divided by. Each half is one number, or one for each channel.
  std::vector<double> normalize;
  /// The version of ONNX's operators. Absent for the default.
  std::optional<int64_t> opset;
  /// An ONNX model that would be larger has its weights in a file beside it, as has any over 2 GB.
  std::optional<int64_t> maxFileBytes;
  /// Where the report goes as JSON, and as an HTML page. Empty for nowhere.
  std::string report, page;
  bool optimize = true;
  /// A pass pipeline as text, to run after the optimizer.
  std::string passes;
  bool customRandom = false;
  /// Whether float32 may stand in for a type that the target lacks, where that may change results.
  bool allowNarrowing = false;
  /// Whether images that go in or come out have their channels moved from axis 1 to the end.
  bool channelsLast = false;
  /// Whether all signatures are converted, if none is chosen.
  bool allSignatures = false;
  /// Whether signatures, inputs and outputs have the order that TensorFlow's converter gives them.
  bool tensorFlowOrder = false;
  quant::Options quantization;
  std::optional<StreamOptions> stream;
  std::optional<VerifyOptions> verify;
};

struct RunOptions : ModelOptions {
  Inputs inputs;
  /// A .npz file for the outputs. Empty to have them returned.
  std::string output;
};

} // namespace lathe
