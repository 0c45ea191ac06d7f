// What the options of a finished operator say.
#pragma once

#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer {

/// The table of options that `op` will be written with.
template <typename Table> class OptionsOf {
public:
  explicit OptionsOf(const Operator &op) { builder.Finish(op.options.write(builder, op)); }
  const Table *operator->() const {
    return flatbuffers::GetRoot<Table>(builder.GetBufferPointer());
  }

private:
  flatbuffers::FlatBufferBuilder builder;
};

/// The window of a convolution, a transposed one or a pool, along one axis of its image.
struct Sliding {
  int64_t reach() const { return (extent - 1) * dilation + 1; }
  /// The windows that fit `size` elements, and the padding before the first.
  int64_t count(int64_t size) const;
  int64_t padding(int64_t size) const;

  int64_t extent = 1, stride = 1, dilation = 1;
  bool isSame = false;
};

/// Down and across. Nothing for any other operator.
std::optional<std::array<Sliding, 2>> slidingOf(const Operator &op, const Subgraph &graph);

/// The subgraphs that `op` runs.
Ints calledBy(const Operator &op);

} // namespace lathe::tflite::writer
