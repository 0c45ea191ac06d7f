// ncnn has no gather. Embed takes rows of a constant table, and GridSample's nearest mode copies
// the pixels of any image. Neither computes with what it picks.
#pragma once

#include "ir/dialect/Ops.h"

namespace lathe::ncnn {

constexpr int64_t kMostCoordinates = 3;
/// A place is scaled to lie between -1 and 1, and back. That is off by a quarter at most.
constexpr int64_t kLongestAxis = 1 << 20;

/// Whether GridSample, which finds its places in floats, can tell all those of `shape` apart.
bool canSample(IntsRef shape);

/// The gather_nd that GridSample is. `table` has an axis for each of the two or three
/// `coordinates`, and then its channels. They have one shape, of as many axes.
Val sample(Val table, ArrayRef<Val> coordinates);

/// Whether Embed does what `op` does, if its table is constant.
bool isEmbedding(GatherOp op);

/// The input that `ids` is, as int32 and but for its shape, or null.
Val integerInput(Val ids);

} // namespace lathe::ncnn
