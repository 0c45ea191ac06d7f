// A tensor in a few hundred numbers, so that all tensors of two models can be held and compared.
#pragma once

#include "tensor/Tensor.h"

namespace lathe {

/// Each element is added to one of the numbers with a random sign. That keeps the distance between
/// two tensors to within a few percent, however few elements differ, and exactly for small ones.
class Sketch {
public:
  /// If both `mayRescale`, a positive factor for each channel is no difference.
  Sketch(const Tensor &tensor, bool mayRescale);

  int64_t size() const { return count; }
  /// The relative error of `other`, in whichever order of axes is nearest. It is infinite for
  /// another size, and may be so if it is past `limit`.
  double errorOf(const Sketch &other, double limit) const;

private:
  /// One for each order of the axes that is tried.
  SmallVector<std::vector<float>, 1> views;
  /// For each axis that may hold channels, a few numbers for each channel.
  std::vector<std::vector<float>> byChannel;
  int64_t count;
  /// The elements that are left out: NaN, and those that are infinite or stand in for that.
  int64_t oddities = 0;
  double norm = 0;
};

} // namespace lathe
