#include "formats/tf/lower/ops/Rows.h"

namespace lathe::tf {
namespace {

Val channel(Val x, int64_t index) {
  unify(x.dim(-1), 3, "the channels of a colour");
  return sliceAxis(x, -1, index, 1);
}

/// Each part keeps a last axis of 1. `chroma` is the greatest channel less the least.
struct Hsv {
  Val saturation() const { return select(greater(value, 0), chroma / value, 0); }

  Val hue, chroma, value;
};

Hsv toHsv(Val rgb) {
  Val r = channel(rgb, 0), g = channel(rgb, 1), b = channel(rgb, 2);
  Val value = reduce(Combiner::Max, rgb, {-1}, true);
  Val chroma = value - reduce(Combiner::Min, rgb, {-1}, true);
  Val sixths = select(equal(r, value), (g - b) / chroma,
                      select(equal(g, value), (b - r) / chroma + 2, (r - g) / chroma + 4));
  Val hue = select(greater(chroma, 0), sixths / 6, 0);
  return {select(less(hue, 0), hue + 1, hue), chroma, value};
}

Val toRgb(const Hsv &color) {
  auto perChannel = [&](IntsRef values) { return intsConstant(values, color.hue.dtype()); };
  Val distances = abs(color.hue * 6 - perChannel({3, 2, 4}));
  Val shares = clamp(distances * perChannel({1, -1, -1}) + perChannel({-1, 2, 2}), 0, 1);
  return color.value - color.chroma * (1 - shares);
}

Val rgbToHsv(const Node &n) {
  Hsv color = toHsv(n[0]);
  return concat({color.hue, color.saturation(), color.value}, -1);
}

Val hsvToRgb(const Node &n) {
  Val value = channel(n[0], 2);
  return toRgb({channel(n[0], 0), channel(n[0], 1) * value, value});
}

Val hueAdjusted(const Node &n) {
  Hsv color = toHsv(n[0]);
  color.hue = floorMod(color.hue + cast(n[1], n[0].dtype()), 1);
  return toRgb(color);
}

Val saturationAdjusted(const Node &n) {
  Hsv color = toHsv(n[0]);
  color.chroma = clamp(color.saturation() * cast(n[1], n[0].dtype()), 0, 1) * color.value;
  return toRgb(color);
}

Val contrastAdjusted(const Node &n) {
  Val mean = reduce(Combiner::Mean, n[0], {-3, -2}, true);
  return (n[0] - mean) * cast(n[1], n[0].dtype()) + mean;
}

} // namespace

Rows colorRows() {
  return {
      {"RGBToHSV", rgbToHsv},
      {"HSVToRGB", hsvToRgb},
      {"AdjustHue", hueAdjusted},
      {"AdjustSaturation", saturationAdjusted},
      {"AdjustContrastv2", contrastAdjusted},
  };
}

} // namespace lathe::tf
