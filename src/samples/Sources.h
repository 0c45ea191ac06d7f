// The files that --calibration and --inputs name, as arrays for a model's inputs.
#pragma once

#include "lathe/SampleFiles.h"
#include "samples/Input.h"

namespace lathe::samples {

/// Arrays that belong together. They stay on disk until they are read.
struct Source {
  /// For messages, as in "'samples/3.npz'".
  std::string label;
  /// Empty if they are for any signature whose inputs they have.
  std::string signature;
  /// Arrays that are not wanted may be null. An array without a name has an empty one.
  std::function<std::vector<NamedTensor>(function_ref<bool(StringRef)> isWanted)> read;
  /// The file of each sample in it, and for a file of arrays that file alone.
  std::function<std::vector<std::string>()> files;
};

/// In the order in which they run. A file of arrays is a source as it stands. Images, sounds and
/// tables are fitted to the inputs, and give a source for each call.
std::vector<Source> findSources(const SampleFiles &given, ArrayRef<Signature> signatures);

/// Whether --normalize has anything to scale.
bool hasImages(const SampleFiles &given);

} // namespace lathe::samples
