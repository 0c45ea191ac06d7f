// Changing the sizes of images. Coordinates are float32, as they are in the frameworks.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// Where a pixel of the result lies in the input, which is `from` long and becomes `to`.
enum class PixelMapping : uint8_t {
  /// i / scale
  Asymmetric,
  /// (i + 1/2) / scale - 1/2
  HalfPixel,
  /// The same, but 0 in a result of one pixel.
  HalfPixelOrFirst,
  /// HalfPixel, centred where `to` is not exactly `from` * scale.
  HalfPixelCentred,
  /// i (from - 1) / (to - 1)
  AlignCorners,
  /// The same between the axis's `start` and `end`.
  Crop,
};

enum class ResampleMethod : uint8_t { Floor, Ceil, RoundDown, RoundUp, Linear, Cubic };

struct ResampledAxis {
  int64_t axis;
  Size to;
  /// A float32 scalar, if the scale is other than to / from. AlignCorners then takes `from` * scale
  /// for `to`.
  Val scale;
  /// For Crop: float32 scalars, of which 0 is the first pixel and 1 the last.
  Val start, end;
};

struct Resampling {
  PixelMapping mapping = PixelMapping::HalfPixel;
  /// The first four take the nearest pixel. The two that round differ on halves.
  ResampleMethod method = ResampleMethod::Linear;
  /// The slope of Keys's cubic at 1.
  double cubicSlope = -0.75;
  /// Whether taps outside the input weigh nothing. If not, they repeat its edge.
  bool excludesOutside = false;
  /// Whether the kernel widens as the image shrinks.
  bool antialias = false;
  /// For Crop: the value of a pixel that lies outside the input.
  double outside = 0;
};

/// `x` with other sizes along any of its axes. It is a resize op wherever that computes the same.
/// Linear and Cubic need floats.
Val resample(Val x, ArrayRef<ResampledAxis> axes, const Resampling &how);

/// The resize op over any two of four axes, which get their sizes in `shape`.
Val resizeAlong(Val x, Ints axes, const Sizes &shape, Interpolation interpolation,
                Coordinates coordinates);
/// The resize op's coordinates, from the two flags of TensorFlow and TFLite.
Coordinates coordinatesOf(bool alignCorners, bool halfPixelCenters);
/// Where the pixels numbered `outputs` of `to` lie between `start` and `end`, as for Crop.
Val croppedPlaces(Val outputs, Val start, Val end, const Size &from, const Size &to);

// TensorFlow's other methods, along one axis of float32.
/// Its weights come from a table of 1024 steps.
Val resampleByCubicTable(Val x, int64_t axis, const Size &to, Coordinates coordinates);
Val resampleByArea(Val x, int64_t axis, const Size &to, Coordinates coordinates);
/// `kernel` is a name such as "lanczos3". A pixel that comes from outside the input is zero.
Val scaleAndTranslate(Val x, int64_t axis, const Size &to, Val scale, Val translation,
                      StringRef kernel, bool antialias);

// The gradients of these and of the resize op, along an axis that was `from` long.
Val nearestResizeGradient(Val dy, int64_t axis, const Size &from, Coordinates coordinates);
Val linearResizeGradient(Val dy, int64_t axis, const Size &from, Coordinates coordinates);
Val cubicTableGradient(Val dy, int64_t axis, const Size &from, Coordinates coordinates);
Val scaleAndTranslateGradient(Val dy, int64_t axis, const Size &from, Val scale, Val translation,
                              StringRef kernel, bool antialias);

} // namespace lathe
