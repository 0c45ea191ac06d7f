// How the axes of two tensors that hold the same correspond, as those of NCHW and NHWC do.
#pragma once

#include "tensor/Tensor.h"

namespace lathe {

struct AxisOrder {
  /// Nothing if no order fits. A size may be kUnknown. Where several fit equally, axis 1 goes to
  /// the end if `channelMove` is above 0, the last axis to 1 if it is below, and else none moves.
  static std::optional<AxisOrder> between(IntsRef from, IntsRef to, int channelMove);

  /// `x` with the axes of `to`.
  Tensor apply(const Tensor &x) const;
  /// `from`, with the sizes that only `to` knows.
  Ints narrowed(IntsRef from) const;

  /// Of the axes of `from`.
  Ints perm;
  Ints to;
  /// If not, the elements are only regrouped. Otherwise the last axes correspond, and any others
  /// have size 1.
  bool isAligned;
};

} // namespace lathe
