// The part of a TFLite file that holds the constants' bytes.
#pragma once

#include "support/OutputFiles.h"
#include "tensor/Tensor.h"

namespace lathe::tflite::writer {

/// Each constant is aligned to this, behind its length like a flatbuffer vector. As many bytes
/// follow the last one, which XNNPACK may read.
constexpr uint64_t kAlignment = 16, kLengthBytes = 4;

struct Extent {
  uint64_t offset, size;
};

struct StoredConstants {
  std::vector<Extent> extents;
  /// For each constant, its position in `extents`. Equal ones have the same.
  std::vector<uint32_t> extentOf;
  uint64_t fileSize = 0;
};

/// The most bytes that `constants` take.
uint64_t roomFor(ArrayRef<Tensor> constants);

/// Writes `constants`, none of which is empty, from `start` to the end of the file `path` that
/// `files` has created. They are computed on all cores, a piece at a time.
StoredConstants writeConstants(ArrayRef<Tensor> constants, uint64_t start, OutputFiles &files,
                               StringRef path);

} // namespace lathe::tflite::writer
