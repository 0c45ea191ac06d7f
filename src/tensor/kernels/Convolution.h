#pragma once

#include "tensor/Tensor.h"

namespace lathe {

/// The weights of a convolution (output channels, taps..., channels of a group), in the order in
/// which one of its kernels reads them.
struct Filter {
  enum class Order : uint8_t {
    /// As they lie, which is best for one use.
    Given,
    /// For many uses. It gives the same results.
    Packed,
    /// For a filter that `fitsWinograd`, with steps of 1.
    Winograd,
    /// Each channel has a filter of its own.
    ByChannel,
  };

  /// It is `ByChannel` if it can be. Only a float32 filter of one group gets the order `wanted`.
  Filter(const Tensor &weights, int64_t groups, Order wanted = Order::Given);

  /// Whether its kernel takes what lies outside the image for zeros.
  bool pads() const { return order == Order::Winograd || order == Order::ByChannel; }

  Ints shape;
  int64_t groups;
  Order order = Order::Given;
  Tensor values;
};

/// Slides `filter` over `image` (batch, space..., channels), and fills `result`. `bias` may be
/// null. The image has its padding, unless the filter `pads` and `low` tells how much comes first.
void convolve(const Tensor &result, const Tensor &image, const Filter &filter, const Tensor &bias,
              IntsRef strides, IntsRef dilations, IntsRef low = {});

} // namespace lathe
