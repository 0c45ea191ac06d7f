// ncnn's pair of files: the layers in a .param, and their weights in a .bin.
#pragma once

#include "format/Format.h"

namespace lathe::ncnn {

/// Reads `path` and the .bin beside it.
std::unique_ptr<Source> open(StringRef path);
std::unique_ptr<Source> openPair(StringRef param, StringRef weights);

/// "m.bin" for "m.param".
std::string weightsPath(StringRef param);

struct Options {
  /// Store weights as float16.
  bool float16 = false;
  /// Where the weights go. Empty for `weightsPath`.
  std::string weights;
  /// Take integers to stay within 2^24, where the results depend on that.
  bool allowNarrowing = false;
};

std::unique_ptr<Target> createTarget(const Options &options);

} // namespace lathe::ncnn
