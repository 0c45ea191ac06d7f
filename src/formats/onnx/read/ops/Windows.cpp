#include "formats/onnx/read/ops/Windows.h"

namespace lathe::onnx {

AutoPad autoPadOf(const Node &n) {
  return AutoPad(n.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
}

Ints perAxis(const Node &n, StringRef attribute, int64_t rank) {
  Ints values = n.ints(attribute, Ints(rank, 1));
  LATHE_REQUIRE(values.size() == rank && llvm::all_of(values, [](int64_t one) { return one > 0; }),
                "its {0} should be {1} positive numbers", attribute, rank);
  return values;
}

Window givenWindow(const Node &n, int64_t rank) {
  Ints pads = autoPadOf(n) == AutoPad::None ? n.ints("pads", Ints(2 * rank)) : Ints(2 * rank);
  LATHE_REQUIRE(pads.size() == 2 * rank, "its pads should be {0} numbers", 2 * rank);
  return {perAxis(n, "strides", rank), perAxis(n, "dilations", rank),
          Ints(IntsRef(pads).take_front(rank)), Ints(IntsRef(pads).drop_front(rank))};
}

Window windowOver(const Node &n, Val image, IntsRef extent) {
  Window window = givenWindow(n, image.rank() - 2);
  AutoPad mode = autoPadOf(n);
  if (mode != AutoPad::SameUpper && mode != AutoPad::SameLower)
    return window;
  window = window.withSamePadding(ArrayRef<Dim>(image.dims()).slice(1, window.rank()), extent);
  if (mode == AutoPad::SameLower) {
    LATHE_REQUIRE(!window.same,
                  "SAME_LOWER with a stride needs known sizes; fix them with --input");
    std::swap(window.low, window.high);
  }
  return window;
}

} // namespace lathe::onnx
