// On every runtime since TensorFlow Lite 2.14, a file is right or does not load.
#pragma once

#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer {

/// Spells in another way what some runtimes would load and then compute wrongly. It follows the
/// fusions, and comes before `packBlocks`.
void avoidOldFaults(Subgraph &graph);

struct Runtime {
  /// In TensorFlow's numbers, as the metadata `min_runtime_version` has it.
  std::string version;
  /// As people install it.
  std::string name;
};

/// The oldest runtime that has all the operators of `graph`, at their versions.
Runtime oldestRuntimeFor(const Graph &graph);

} // namespace lathe::tflite::writer
