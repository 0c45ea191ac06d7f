#include "formats/torch/ops/Windows.h"

#include "formulas/ChannelsFirst.h"
#include "formulas/Sliding.h"

namespace lathe::torch {

int64_t rankIn(const Node &n) { return n.call.op[n.call.op.find_first_of("123")] - '0'; }

Ints perAxis(const Node &n, Key key, int64_t rank, IntsRef otherwise) {
  Ints values = n.has(key) ? n.ints(key) : Ints(otherwise);
  LATHE_REQUIRE(values.size() == 1 || values.size() == rank, "its {0} should be {1} numbers",
                key.name, rank);
  return values.size() == 1 ? Ints(rank, values[0]) : values;
}

Window windowOf(const Node &n, int64_t rank, IntsRef strides) {
  Window window =
      windowWithSteps(perAxis(n, "stride", rank, strides), perAxis(n, "dilation", rank));
  if (n.has("padding") && n.atoms("padding")[0].kind != Atom::Text)
    window.low = window.high = perAxis(n, "padding", rank);
  return window;
}

Val onImage(Val x, int64_t rank, function_ref<Val(Val)> layer) {
  LATHE_REQUIRE(x.rank() == rank + 1 || x.rank() == rank + 2, "{0} is no image of {1} axes",
                typeText(x.spec()), rank);
  Val y = channelsFirst(layer(channelsLast(raiseRank(x, rank + 2))));
  return x.rank() == rank + 1 ? squeeze(y, 0) : y;
}

} // namespace lathe::torch
