#pragma once

#include "formats/tflite/read/ModelFile.h"
#include "ir/build/Build.h"

namespace lathe::tflite::reading {

/// How the integers of a quantized tensor stand for real numbers.
struct Encoding {
  /// Nothing for a tensor that is not quantized.
  static std::optional<Encoding> of(ModelFile &file, const TensorRef &tensor);
  /// With zero points of 0.
  static Encoding symmetric(const Tensor &scale, DType dtype);

  Val decode(Val stored) const;
  Val encode(Val real) const;
  /// The encoding of the transposed tensor.
  Encoding transposed(IntsRef perm) const;
  /// Whether both have one scale and one zero point, and the same.
  bool isSameUniform(const Encoding &other) const;

  /// Scalars, or of the tensor's rank. With blocks, they are [rows, blocks in a row, 1].
  Tensor scale, zeroPoint;
  /// The width of the stored integers.
  int64_t bits;
  int64_t blockSize = 0;
};

} // namespace lathe::tflite::reading
