// Where each tensor lies in the arena.
#pragma once

#include "formats/tflite/devices/micro/Lifetimes.h"
#include "formats/tflite/file/Metadata.h"

namespace lathe::tflite::writer::micro {

struct Plan {
  /// Writes it into `graph`, as the metadata that the interpreter reads.
  void record(Graph &graph) const;

  Lifetimes lifetimes;
  /// For each buffer. -1 for one without bytes.
  std::vector<int64_t> offsets;
};

/// Unless it `overlaps`, no two tensors share a byte while both are in use.
Plan planArena(const Graph &graph, bool overlaps);

} // namespace lathe::tflite::writer::micro
