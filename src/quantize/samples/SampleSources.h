// Where samples come from: files, a folder of them, or the caller.
#pragma once

#include "quantize/Options.h"

namespace lathe::quant {

/// Arrays that belong together. They stay on disk until they are read.
struct SampleSource {
  /// For messages, as in "'samples/3.npz'".
  std::string label;
  /// Empty if they are for any signature whose inputs they have.
  std::string signature;
  /// Arrays that are not wanted may be null. An array without a name has an empty one.
  std::function<std::vector<NamedTensor>(function_ref<bool(StringRef)> isWanted)> read;
};

/// In the order in which they run. A folder may have one inside for each of `signatures`.
std::vector<SampleSource> findSampleSources(const Options &options,
                                            ArrayRef<std::string> signatures);

} // namespace lathe::quant
