// The formats that can be written.
#pragma once

#include "driver/Options.h"
#include "format/Format.h"
#include "passes/legalize/types/Float64.h"

namespace lathe {

struct TargetKind {
  /// What --to calls it, and the suffix of an output that stands for it, if any.
  StringRef name, suffix;
  std::unique_ptr<Target> (*create)(const ConvertOptions &);
  /// Reads an output that is not committed yet.
  std::unique_ptr<Source> (*reopen)(OutputFiles &, const ConvertOptions &);
  Float64Support float64 = Float64Support::Computes;
  bool hasCollectives = false;
};

ArrayRef<TargetKind> targetKinds();
const TargetKind &chooseTarget(const ConvertOptions &options);

/// Where ncnn's weights go.
std::string ncnnWeightsPath(const ConvertOptions &options);

/// The size of the file that will become `path`.
uint64_t stagedBytes(OutputFiles &files, StringRef path);

} // namespace lathe
