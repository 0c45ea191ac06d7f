// Vector instructions chosen at run time, so that one binary runs on any processor.
#pragma once

namespace lathe {

#ifdef __x86_64__
/// Whether this processor has AVX2, FMA and F16C.
inline bool hasWideVectors() { return __builtin_cpu_supports("x86-64-v3"); }

template <typename Loop>
[[gnu::target("arch=x86-64-v3"), gnu::flatten]] void runWithWideVectors(const Loop &loop) {
  loop();
}
#endif

/// Runs `loop`, which the compiler vectorizes once for each level of processor. All levels give the
/// same bits, as the build neither fuses nor reorders float operations. It should capture by
/// value, or the compiler must assume that a store changes its bounds.
template <typename Loop> void vectorized(const Loop &loop) {
#ifdef __x86_64__
  if (hasWideVectors())
    return runWithWideVectors(loop);
#endif
  loop();
}

/// For generic code, of which only the common instances are worth a second copy.
template <bool IsCommon, typename Loop> void vectorizedIf(const Loop &loop) {
  if constexpr (IsCommon)
    vectorized(loop);
  else
    loop();
}

} // namespace lathe
