// How a sparse tensor is stored: as a tree, with a level for each axis and for the inside of each
// block.
#pragma once

#include "support/LLVM.h"

namespace lathe::tflite {

struct SparseLevel {
  /// The stride is in the dense, row-major tensor.
  int64_t extent, stride;
  /// Whether it lists the children that it has. If not, it has all.
  bool isCompressed;
};

struct SparseLayout {
  /// From the root down, or none if the layout does not fit `shape`.
  SmallVector<SparseLevel> levelsFor(IntsRef shape) const;

  /// The axis of each level. The insides of blocks are numbered on from the tensor's axes.
  Ints order;
  /// The axes that are divided into blocks, and the sizes of those.
  Ints blocked, blocks;
  /// The levels that are compressed.
  Ints compressed;
};

} // namespace lathe::tflite
