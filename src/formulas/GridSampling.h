// Reading channels-last images at computed places, as PyTorch and ONNX define it.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

enum class GridMethod : uint8_t { Nearest, Linear, Cubic };
enum class GridBorder : uint8_t { Zeros, Nearest, Reflect };

/// `grid` is [batch, places..., axes], with the last axis of the image first. -1 and 1 are the
/// middles of the outer pixels if `alignCorners`, and else their outer edges.
Val sampleGrid(Val images, Val grid, GridMethod method, GridBorder border, bool alignCorners);
/// Such a grid of `sizes`, moved by the matrices [batch, axes, axes + 1].
Val affineGrid(Val matrices, const Sizes &sizes, bool alignCorners);

struct RegionAlignment {
  int64_t height, width;
  /// Along each side of a bin. With 0 or less, one for each pixel.
  int64_t samples;
  double scale;
  /// Whether whole coordinates lie between pixels, and not on them.
  bool isShifted;
  /// In place of the mean, the greatest of the weighted pixels.
  bool takesMax = false;
};
/// Pools the rows (x1, y1, x2, y2) of `regions`, each from the image of its int32 number.
Val alignRegions(Val images, Val regions, Val numbers, const RegionAlignment &how);

/// A convolution whose taps are moved. The channels of `offsets` are [offset groups, taps, axes],
/// and those of `mask`, which may be null, [offset groups, taps].
Val deformedConv(Val x, Val filter, Val offsets, Val mask, const Window &window, int64_t groups,
                 int64_t offsetGroups, Val bias);

} // namespace lathe
