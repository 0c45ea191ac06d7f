#pragma once

#include "support/LLVM.h"

#include <vector>

namespace lathe::tflite::writer {

/// The entry that describes a model's ports by their positions.
constexpr StringRef kPortMetadata = "TFLITE_METADATA";
/// The entry that holds TFLite Micro's plan: three words, and then the offsets.
constexpr StringRef kPlanMetadata = "OfflineMemoryAllocation";

/// How a subgraph's inputs, or its outputs, relate to those of the source.
struct PortChanges {
  struct Port {
    std::string name;
    /// Among the source's, or -1 for a new one.
    int64_t position;
    bool isRetyped;
  };

  bool keepsAll() const;
  bool isNone() const;

  /// In the subgraph's order.
  std::vector<Port> ports;
  int64_t countBefore;
};

/// That entry for a model whose first subgraph is made of the source's `subgraph`, with only what
/// is still true. It is empty if the entry is damaged or does not describe that subgraph.
std::string editPortMetadata(StringRef entry, int64_t subgraph, const PortChanges &inputs,
                             const PortChanges &outputs);

} // namespace lathe::tflite::writer
