#pragma once

#include "ir/dialect/Program.h"

namespace lathe::quant {

/// An array, cut into the samples of one input.
class SampleArray {
public:
  /// Refuses a type or a shape that does not fit. `label` names the array and its file.
  SampleArray(Tensor array, const Spec &input, std::string label);

  int64_t size() const { return rowsPerSample == 0 ? 1 : array.dim(0) / rowsPerSample; }
  /// The length of a first axis that the input leaves open and the array fills, or else 0. Such an
  /// array is one sample until `splitRows` makes a sample of each row.
  int64_t openRows() const { return isOpen ? array.dim(0) : 0; }
  void splitRows();

  /// In memory, with the input's type.
  Tensor at(int64_t index);
  /// Refuses a sample with NaN or infinity, or with an integer that the input cannot hold.
  void check(int64_t index);

  std::string label;

private:
  Tensor stored(int64_t index);
  Tensor rows(int64_t first, int64_t count);

  Tensor array;
  DType dtype;
  Ints sampleShape;
  /// 0 if the whole array is one sample.
  int64_t rowsPerSample = 0;
  bool isOpen = false;
  /// For an array in Fortran order, the rows from `windowStart` on that are in memory.
  Tensor window;
  int64_t windowStart = 0;
};

} // namespace lathe::quant
