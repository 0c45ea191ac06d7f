#include "ncnn/write/Releases.h"

namespace lathe::ncnn {

/// Those before it broadcast by other rules.
constexpr int64_t kOldest = 20231027;

static int64_t oldestRelease(const Layer &layer) {
  if ((layer.type == "Gemm" || layer.type == "Embed") && hasLevels(layer))
    return 20241226;
  return layer.type == "RMSNorm" ? 20240820 : kOldest;
}

int64_t oldestRelease(const Net &net) {
  int64_t release = kOldest;
  for (const Layer &layer : net.layers)
    release = std::max(release, oldestRelease(layer));
  return release;
}

} // namespace lathe::ncnn
