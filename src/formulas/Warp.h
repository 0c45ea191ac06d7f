// Sampling [batch, height, width, channels] images at computed places.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// What lies outside an image.
enum class Border : uint8_t {
  Constant,
  Nearest,
  /// The image's mirror image, with each edge pixel twice.
  Reflect,
  Wrap
};

/// The nearest pixels to the float32 places (y, x), or else the bilinear blends. The places
/// broadcast with `numbers`, the int32 numbers of the images, and the result has the channels too.
Val sampleImages(Val images, Val numbers, Val y, Val x, bool isNearest, Border border, Val outside);

/// The rows (y1, x1, y2, x2) of `boxes`, in which 1 is the last pixel, each from the image of its
/// number and of the new `size`. A place outside its image gives `outside`.
Val cropAndResize(Val images, Val boxes, Val numbers, const Sizes &size, bool isNearest,
                  double outside);
/// The gradient of its images, which have `shape`, for the gradient `dy` of its result.
Val cropAndResizeGradient(Val dy, Val boxes, Val numbers, const Sizes &shape, bool isNearest);
/// That of its boxes, if it blends.
Val cropAndResizeBoxGradient(Val dy, Val images, Val boxes, Val numbers);

/// The pixel (x, y) of the result lies at (t0 x + t1 y + t2, t3 x + t4 y + t5) / (t6 x + t7 y + 1),
/// where t is the image's row of `transforms`.
Val projectImages(Val images, Val transforms, const Sizes &size, bool isNearest, Border border,
                  Val outside);

} // namespace lathe
