#pragma once

#include "lathe/Compare.h"

namespace lathe {

/// What a command has from the program that runs it. Any function may be null.
struct Caller {
  /// Exports the model of `options` if it needs that, and gives them their callbacks.
  void prepare(ModelOptions &options) const;
  void prepare(CompareOptions &options) const;
  /// Converts, and prints the report.
  void convert(ConvertOptions options) const;

  /// Exports a Keras file and returns where. It returns any other path as it is.
  std::function<std::string(const std::string &)> exportModel;
  std::function<bool()> shouldStop;
  decltype(VerifyOptions::findRuntime) findRuntime;
};

} // namespace lathe
