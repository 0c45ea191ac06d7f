// What the library says of a model. Names are the model's own bytes, and need not be UTF-8.
#pragma once

#include "lathe/Array.h"
#include "lathe/Errors.h"

#include <map>
#include <optional>

namespace lathe {

struct TensorInfo {
  /// A value stands for `scale * (value - zeroPoint)`.
  struct Levels {
    double scale = 1;
    int64_t zeroPoint = 0;
  };
  /// How a runtime holds a tensor to which it cannot give its own name, type and shape.
  struct Blob {
    std::string name, dtype;
    std::vector<int64_t> shape;
    /// For state, the blob of its next value.
    std::string next;
  };
  struct Sharding {
    /// For each axis, the mesh's axes that divide it.
    std::vector<std::vector<std::string>> axes;
    std::vector<int64_t> localShape;
  };

  std::string name, dtype;
  /// With kUnknownSize for a size that is known only at run time.
  std::vector<int64_t> shape;
  std::optional<Levels> levels;
  /// The relative error of a quantized model's output on the samples.
  std::optional<double> error;
  /// The order in which the file has the source's axes, if the format may change it.
  std::optional<std::vector<int64_t>> perm;
  std::optional<Blob> blob;
  std::optional<Sharding> sharding;
};

struct SignatureInfo {
  std::string key;
  std::vector<TensorInfo> inputs, outputs, state;
};

/// How a program is divided. The figures are those of one device.
struct MeshInfo {
  struct Collective {
    std::string kind, name;
    std::vector<std::string> axes;
    int64_t bytes = 0;
  };

  std::vector<std::pair<std::string, int64_t>> axes;
  /// The weights that have become inputs, and what each op computes.
  std::vector<TensorInfo> weights, tensors;
  std::vector<Collective> collectives;
  /// The ops that had to gather a divided operand.
  std::vector<std::string> gathering;
  double flops = 0;
  int64_t peakBytes = 0, transferredBytes = 0;
  /// The time that is planned, in that of receiving one byte.
  double cost = 0;
  /// With `--shard auto`, the share by which another plan could at most be cheaper.
  std::optional<double> gap;
};

struct OpName {
  std::string kind, name;
};

/// An output of the written model, against the original's.
struct Comparison {
  std::string output;
  /// Absent for an output that depends on random numbers.
  std::optional<double> error;
  /// The real runtime that ran the file. Empty for the interpreter, and for the caller's own.
  std::string runtime;
};

/// What `convert` wrote.
struct Report {
  /// As in "m.tflite", "TFLite" and "54 operators".
  std::string path, format, contents;
  uint64_t bytes = 0;
  /// The other files: the initial state, a mesh's weights, and the report as JSON and as a page.
  /// Each is empty if there is none.
  std::string statePath, meshWeightsPath, jsonPath, pagePath;

  /// A signature lists state only if the format keeps none, so that the caller must.
  std::vector<SignatureInfo> signatures;
  /// Those that were left out because none was chosen.
  std::vector<std::string> otherSignatures;
  std::optional<MeshInfo> mesh;
  /// The most rows of a streamed sequence, if there is a limit.
  std::optional<int64_t> room;

  /// The peak memory of tensors other than weights, if the format tells it. It may be kUnknownSize.
  std::optional<int64_t> activationBytes;
  /// The least arena with which TFLite Micro runs a file that was written for it.
  std::optional<int64_t> arenaBytes;
  /// The oldest release of the runtime that runs the file, if the format tells it.
  std::string oldestRuntime;

  /// The operators that have no integer form, under a mode with integer activations.
  std::vector<OpName> floatOps;
  /// The layers that stay in float to bound the error. Absent if there was no cause for any.
  std::optional<std::vector<OpName>> keptInFloat;

  /// What the target says of the file, for people.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  /// The ways in which the result may depart from the source.
  std::vector<std::string> assumptions;
  /// Empty unless it was verified.
  std::vector<Comparison> comparisons;
};

/// How a runtime will run a model.
struct Forecast {
  /// As in "LiteRT" and "XNNPACK".
  std::string runtime, delegate;
  std::optional<int64_t> activationBytes;
  /// The runs of operators that the delegate takes, and the operators that it leaves.
  int64_t partitions = 0;
  std::vector<OpName> outside;
  /// As in the report of a conversion.
  std::optional<int64_t> arenaBytes;
};

/// What is known of one signature. The figures are those of the optimized program.
struct Survey : SignatureInfo {
  struct Outlook {
    std::string target;
    /// Why the target refuses, with any ops in the way. Empty if it converts.
    std::string refusal;
    std::vector<UnsupportedOp> unsupported;
    std::optional<Forecast> forecast;
    /// As --device names it. Empty for the target's default.
    std::string device;
  };

  /// How many ops of each kind the file has for it, by the format's own names.
  std::map<std::string, int64_t> fileOps;
  /// Why it cannot be read, with any ops in the way. If not empty, only the next two are known.
  std::string refusal;
  std::vector<UnsupportedOp> unsupported;
  /// If it takes strings: the flags that start after them, and one survey of that part.
  std::string cut;
  std::vector<Survey> behindCut;
  /// How many there are of each kind.
  std::map<std::string, int64_t> ops;
  int64_t weights = 0, weightBytes = 0;
  double flops = 0;
  std::vector<Outlook> targets;
  /// The same for each device but the CPU.
  std::vector<Outlook> devices;
};

/// What `inspect` found. With a mesh there is one signature, of which only the ports are filled in.
struct Inspection {
  /// As in "saved_model/" and "TensorFlow SavedModel".
  std::string path, kind;
  std::vector<Survey> signatures;
  std::optional<MeshInfo> mesh;
};

/// What `run` computed.
struct Results {
  /// The file that holds the outputs, which then have no bytes here. Empty if none was asked for.
  std::string path;
  std::vector<Array> outputs;
  /// The files that the inputs came from, in order, each with its number of samples.
  std::vector<std::pair<std::string, int64_t>> files;
};

} // namespace lathe
