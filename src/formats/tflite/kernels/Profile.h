// A runtime or a device, as the part of Builtins.h that it has.
#pragma once

#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer {

/// What a runtime asks of an operator, on top of the builtin's row.
struct Limits {
  /// Of its data, without and with quantization.
  TypeSet types = TypeSet::all(), integers = TypeSet::all();
  /// Of all its tensors.
  int64_t maxRank = limits::kRank;
  int32_t maxVersion = INT32_MAX;
};

struct Profile {
  /// Nothing for a builtin that it lacks.
  std::optional<Limits> limitsOf(Code code) const;
  /// Whether it has the kernel of `code` for quantized tensors of `type`.
  bool hasIntegers(Code code, DType type) const;
  /// Refuses a graph with operators that it cannot run. The legalizer has routed around what it
  /// could, but does not see fusions, versions, control flow or a source's own operators.
  void requireRuns(const Graph &graph) const;

  /// As messages name it.
  StringRef name;
  /// It has the builtins of `only`, or all if that is empty, but for those that it `lacks`.
  std::vector<Code> only, lacks;
  Limits forAll;
  std::map<Code, Limits> forEach;
};

/// LiteRT on the CPU, with or without XNNPACK.
inline const Profile kLiteRt = {"LiteRT"};

} // namespace lathe::tflite::writer
