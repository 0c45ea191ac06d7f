// Limits on what a model may ask of us. Each is far above what real models need.
#pragma once

#include <cstdint>

namespace lathe::limits {

constexpr int64_t kRank = 32;
/// Elements in one tensor. Sizes in bytes then stay far from overflow.
constexpr int64_t kElements = int64_t{1} << 40;
/// Depth of regions, calls and nested syntax.
constexpr int64_t kNesting = 128;
/// Operations in a program after inlining and unrolling.
constexpr int64_t kOperations = 5'000'000;

} // namespace lathe::limits
