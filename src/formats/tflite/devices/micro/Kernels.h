// The kernels of TFLite Micro, and the memory that each takes beside its tensors.
#pragma once

#include "formats/tflite/kernels/Profile.h"

namespace lathe::tflite::writer::micro {

/// The interpreter aligns each buffer of the arena to this.
constexpr int64_t kAlignment = 16;
constexpr int64_t kMostAxes = 6;

extern const Profile kMicro;

/// Where UNIDIRECTIONAL_SEQUENCE_LSTM has its memory among its operands.
constexpr size_t kLstmMemory = 19;

/// The method of MicroMutableOpResolver that adds the kernel of `op`, less its "Add".
StringRef kernelName(const Operator &op);

/// With the reference kernels and 64-bit pointers.
struct Footprint {
  /// Its parsed options, and what the kernel keeps for good.
  int64_t options = 0, kept = 0;
  /// The buffers that it needs only while it runs.
  Ints scratch;
};

Footprint footprintOf(const Operator &op, const Subgraph &graph);

/// A bound on what CMSIS-NN's kernels need beyond the reference ones, on any core.
int64_t cmsisBytes(const Graph &graph);

inline int64_t aligned(int64_t bytes) {
  return static_cast<int64_t>(llvm::alignTo(bytes, kAlignment));
}
inline int64_t bytesOf(const Slot &slot) {
  return elementCount(slot.shape) * byteWidth(slot.dtype);
}

} // namespace lathe::tflite::writer::micro
