// The `data_format`, `strides` and `padding` attributes of ops on images.
#pragma once

#include "formats/tf/lower/Node.h"

namespace lathe::tf {

/// Where a node keeps the channels of its images. The lathe dialect keeps them last.
class Layout {
public:
  /// For images of `rank`, with the batch and the channels.
  Layout(const Node &node, int64_t rank);

  int64_t channelAxis() const { return isChannelsFirst ? 1 : rank - 1; }
  /// Refuses an image of another rank.
  Val toChannelsLast(Val image) const;
  Val restore(Val image) const { return moveAxis(image, -1, channelAxis()); }
  /// A list with an entry for each axis, in channels-last order.
  Ints ordered(IntsRef values, StringRef what) const;
  /// The spatial entries of a list attribute, whose others must be 1. They are all 1 by default.
  Ints spatial(StringRef name) const { return spatial(name, node.integers(name, Ints())); }
  Ints spatial(StringRef name, IntsRef given) const;
  /// The window of `extent` that the node's padding gives over a channels-last image.
  Window window(Val image, IntsRef extent, IntsRef strides, IntsRef dilations) const;
  /// The same, but with SAME padding left as a flag.
  Window window(IntsRef strides, IntsRef dilations) const;

private:
  const Node &node;
  int64_t rank;
  bool isChannelsFirst;
};

/// The first `count` sizes of a filter, which must be static.
Ints extentOf(Val filter, int64_t count);

/// The `mode` of an op that pads with a mirror image.
PadMode mirrorMode(const Node &node);

} // namespace lathe::tf
