#pragma once

#include "quantize/Options.h"
#include "llvm/Support/raw_ostream.h"

namespace lathe {

/// What a command has from the program that runs it.
struct Caller {
  /// The path to read for the model that was named. No output may then replace either.
  std::string readable(const std::string &model) const;

  llvm::raw_ostream &out, &errors;
  /// Calibration samples, in place of a file.
  std::function<std::optional<quant::Sample>()> nextSample;
  /// Exports a Keras file and returns where. It returns any other path as it is.
  std::function<std::string(const std::string &)> exportModel;
};

} // namespace lathe
