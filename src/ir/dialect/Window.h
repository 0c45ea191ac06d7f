#pragma once

#include "ir/analysis/Dim.h"

namespace lathe {

/// How a convolution or pooling slides over the spatial axes.
struct Window {
  /// Steps of 1 and no padding.
  static Window plain(int64_t rank) {
    return {Ints(rank, 1), Ints(rank, 1), Ints(rank), Ints(rank)};
  }
  /// The attributes of an op or of its adaptor.
  template <typename Op> static Window of(Op op) {
    return {Ints(op.getStrides()), Ints(op.getDilations()), Ints(op.getLow()), Ints(op.getHigh()),
            op.getSame()};
  }

  int64_t rank() const { return strides.size(); }
  /// How far `extent` dilated taps reach along `axis`.
  int64_t reach(int64_t axis, int64_t extent) const { return (extent - 1) * dilations[axis] + 1; }
  bool isPadded() const;

  /// This window with TensorFlow's SAME padding spelled out for an image of spatial `sizes`.
  /// `same` stays set where that depends on an unknown size.
  Window withSamePadding(ArrayRef<Dim> sizes, IntsRef extent) const;
  /// Whether the padding is TensorFlow's SAME.
  bool padsAsSame(ArrayRef<Dim> sizes, IntsRef extent) const;
  /// The spatial sizes of the result. Refuses a window that is malformed.
  Dims slide(ArrayRef<Dim> sizes, IntsRef extent) const;

  Ints strides, dilations;
  /// Padding before and after. It is zero while `same` is set.
  Ints low, high;
  bool same = false;
};

} // namespace lathe
