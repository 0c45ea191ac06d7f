// A run of operators that works through its images from top to bottom, a strip at a time. The rows
// that two strips share are kept, and not computed twice.
#pragma once

#include "formats/tflite/devices/micro/Rows.h"

namespace lathe::tflite::writer::micro {

/// The operators from `first` to before `end`, in so many strips.
struct Run {
  int first = 0, end = 0;
  int64_t strips = 1;
};

/// One operator's part of one strip.
struct Task {
  int position;
  int64_t strip;
  Rows wanted;
  Cut cut;
};

class Strips {
public:
  /// `graph` must outlive it.
  explicit Strips(const Subgraph &graph);

  /// Whether the operator at `position` can be in a run that starts at `first`.
  bool mayJoin(int first, int position) const;
  /// In the order in which they run.
  std::vector<Task> tasksOf(const Run &run) const;
  /// The graph with these runs, which are in order, in strips.
  Subgraph apply(ArrayRef<Run> runs) const;

  const Subgraph &graph;
  std::vector<std::optional<RowLayer>> layers;
  /// For each slot. A result of the graph is read past the last operator.
  std::vector<int> writers, lastReaders;
};

} // namespace lathe::tflite::writer::micro
