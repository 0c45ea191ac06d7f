#include "formats/tf/lower/ops/Layout.h"

#include "formulas/Sliding.h"

namespace lathe::tf {

Layout::Layout(const Node &node, int64_t rank) : node(node), rank(rank) {
  constexpr StringRef kFormats[] = {"NHWC", "NDHWC", "CHANNELS_LAST",
                                    "NCHW", "NCDHW", "CHANNELS_FIRST"};
  LATHE_REQUIRE(rank >= 2, "an operand of rank {0} has no channels", rank);
  isChannelsFirst = node.choice("data_format", kFormats, "NHWC") >= 3;
}

Val Layout::toChannelsLast(Val image) const {
  LATHE_REQUIRE(image.rank() == rank, "expected a tensor of rank {0}, but got {1}", rank,
                typeText(image.spec()));
  return moveAxis(image, channelAxis(), -1);
}

Ints Layout::ordered(IntsRef values, StringRef what) const {
  LATHE_REQUIRE(values.size() == rank, "'{0}' must have {1} entries, not {2}", what, rank,
                values.size());
  return pick(values, movingAxis(rank, channelAxis(), rank - 1));
}

Ints Layout::spatial(StringRef name, IntsRef given) const {
  Ints values = given.empty() ? Ints(rank, 1) : ordered(given, name);
  LATHE_REQUIRE(values.front() == 1 && values.back() == 1,
                "'{0}' must be 1 for the batch and the channels", name);
  LATHE_REQUIRE(*llvm::min_element(values) > 0, "'{0}' must be positive", name);
  return Ints(values.begin() + 1, values.end() - 1);
}

Window Layout::window(IntsRef strides, IntsRef dilations) const {
  Window window = windowWithSteps(strides, dilations);
  int64_t padding = node.choice("padding", {"VALID", "SAME", "EXPLICIT"});
  window.same = padding == 1;
  if (padding != 2)
    return window;
  Ints amounts = node.integers("explicit_paddings");
  LATHE_REQUIRE(amounts.size() == 2 * rank && *llvm::min_element(amounts) >= 0,
                "'explicit_paddings' must hold {0} amounts, none negative", 2 * rank);
  for (auto [place, axis] : llvm::enumerate(ordered(range(rank), "axes"))) {
    int64_t low = amounts[2 * axis], high = amounts[2 * axis + 1];
    if (place == 0 || place > window.rank()) {
      LATHE_REQUIRE(low == 0 && high == 0, "the batch and the channels cannot be padded");
      continue;
    }
    window.low[place - 1] = low;
    window.high[place - 1] = high;
  }
  return window;
}

Window Layout::window(Val image, IntsRef extent, IntsRef strides, IntsRef dilations) const {
  return settled(window(strides, dilations), image, extent);
}

Ints extentOf(Val filter, int64_t count) {
  IntsRef extent = filter.shape().take_front(count);
  LATHE_REQUIRE(!llvm::is_contained(extent, kUnknown),
                "the size of the filter {0} must be known at compile time",
                typeText(filter.spec()));
  return Ints(extent);
}

PadMode mirrorMode(const Node &node) {
  return node.choice("mode", {"REFLECT", "SYMMETRIC"}) == 1 ? PadMode::Symmetric : PadMode::Reflect;
}

} // namespace lathe::tf
