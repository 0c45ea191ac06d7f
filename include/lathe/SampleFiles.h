// Inputs for a model that lie in files.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lathe {

/// Arrays (.npz, .npy), images (PNG, JPEG), sounds (WAV) or tables (CSV), and folders of them.
struct SampleFiles {
  SampleFiles() = default;
  SampleFiles(const std::convertible_to<std::string> auto &path) {
    if (std::string text = path; !text.empty())
      paths.push_back(std::move(text));
  }
  SampleFiles(std::vector<std::string> paths) : paths(std::move(paths)) {}

  bool empty() const { return paths.empty(); }

  /// Each is "PATH", or "NAME=PATH" for one input of several.
  std::vector<std::string> paths;
  /// What is taken from an image's pixels, and then what they are divided by. Each half is one
  /// number, or one for each channel. `ConvertOptions::normalize` takes its place, if that is set.
  std::vector<double> normalize;
  /// The samples a second that the model takes. Sounds are resampled to it.
  std::optional<int64_t> sampleRate;
};

} // namespace lathe
