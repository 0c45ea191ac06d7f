// What the ops on [batch, channels, places...] share. Most also take one sample, without the batch.
#pragma once

#include "formats/torch/Node.h"

namespace lathe::torch {

/// The 2 of "max_pool2d".
int64_t rankIn(const Node &n);
/// One number may stand for all axes.
Ints perAxis(const Node &n, Key key, int64_t rank, IntsRef otherwise = 1);
Window windowOf(const Node &n, int64_t rank, IntsRef strides = 1);
/// `layer` takes and gives a batch whose channels are last.
Val onImage(Val x, int64_t rank, function_ref<Val(Val)> layer);

} // namespace lathe::torch
