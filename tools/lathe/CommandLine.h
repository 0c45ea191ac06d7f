// The lathe command, for the program of that name and for the Python package.
#pragma once

#include "quantize/Options.h"
#include "llvm/Support/raw_ostream.h"

namespace lathe {

/// What a command has from the program that runs it.
struct Caller {
  llvm::raw_ostream &out, &errors;
  /// Calibration samples, in place of a file.
  std::function<std::optional<quant::Sample>()> nextSample;
};

/// Returns the exit status. The first word is the program's name.
int runCommandLine(MutableArrayRef<char *> words, const Caller &caller);

} // namespace lathe
