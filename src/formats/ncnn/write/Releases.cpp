#include "formats/ncnn/write/Releases.h"

namespace lathe::ncnn {

/// The first with a GridSample that takes its grid in channels.
constexpr int64_t kOldest = 20231027;

static int64_t oldestRelease(const Layer &layer) {
  auto isOneOf = [&](std::initializer_list<StringRef> types) {
    return llvm::is_contained(types, layer.type);
  };
  // Earlier releases load these, and pass over the fourth axis.
  if (layer.mayHaveFourAxes && isOneOf({"Exp", "Log", "Power", "Threshold", "Tile"}))
    return 20260526;
  if (layer.mayHaveFourAxes && isOneOf({"Softmax"}))
    return 20250503;
  if (hasLevels(layer) && isOneOf({"Gemm", "Embed"}))
    return 20241226;
  return isOneOf({"RMSNorm"}) ? 20240820 : kOldest;
}

int64_t oldestRelease(const Net &net) {
  int64_t release = kOldest;
  for (const Layer &layer : net.layers)
    release = std::max(release, oldestRelease(layer));
  return release;
}

} // namespace lathe::ncnn
