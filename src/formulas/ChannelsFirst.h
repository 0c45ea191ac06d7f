// The parts of layers that PyTorch and ONNX define alike, on tensors [batch, channels, places...].
#pragma once

#include "ir/build/Build.h"

namespace lathe {

Val channelsLast(Val x);
inline Val channelsFirst(Val x) { return moveAxis(x, -1, 1); }
/// A vector as a tensor of `rank` axes that lies along `axis`.
Val along(Val vector, int64_t axis, int64_t rank);
/// `x` plus `bias`, unless that is null.
inline Val plus(Val x, Val bias) { return bias ? x + bias : x; }
/// `x` has its channels along `axis`.
Val groupNorm(Val x, int64_t axis, int64_t groups, double epsilon);

/// The last sizes of a filter [outputs, inputs / groups, places...].
Ints extentOf(Val filter, Val image);
/// The hub's filter for a transposed convolution's [inputs, outputs / groups, places...].
Val spreadingFilter(Val filter, int64_t groups);
/// col2im: adds up columns [batch, channels * taps, windows] in an image of the sizes `image`.
Val sumOfColumns(Val x, const Sizes &image, IntsRef extent, const Window &window);

// These take images whose channels are last.
/// `conv`, for a source that fails if no window fits.
Val fittingConv(Val image, Val filter, const Window &window, int64_t groups, Val bias);
/// `depthToSpace` and its inverse, for channels that have the blocks inside them.
Val pixelShuffle(Val image, int64_t block);
Val pixelUnshuffle(Val image, int64_t block);
/// `ceil_mode`: a last window may hang over the end, but may not start in the padding.
Window withLastWindows(const Window &given, Val image, IntsRef extent);
/// Means in which the padding of `given` counts as zeros, and what `window` adds to it not at all.
Val meanWithPadding(Val image, IntsRef extent, Window given, Window window);

} // namespace lathe
