// Limits on a mesh, be it that of --mesh or of a collective in a file.
#pragma once

#include <cstdint>

namespace lathe::limits {

constexpr int64_t kDevices = 1 << 20;

} // namespace lathe::limits
