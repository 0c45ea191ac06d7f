// PNG and JPEG files.
#pragma once

#include "tensor/Tensor.h"

namespace lathe::samples {

struct Picture {
  /// Height x width x 1 or 3 of uint8, as stored. Alpha is dropped.
  Tensor pixels;
  /// EXIF's number, from 1 to 8, for how the pixels are to be turned and mirrored.
  int orientation = 1;
};

bool isPng(StringRef bytes);
bool isJpeg(StringRef bytes);
/// Their refusals do not name the file.
Picture decodePng(StringRef bytes);
Picture decodeJpeg(StringRef bytes);

/// Refuses an image that is too large, or far larger than its file of `fileBytes`.
void requirePixelsWithinLimit(uint64_t width, uint64_t height, uint64_t fileBytes);
/// `exif` starts with the TIFF header. Data that are damaged, or have no orientation, give 1.
int orientationIn(StringRef exif);

} // namespace lathe::samples
