// The library's commands: options in, files out. Each returns text for people, and throws a
// Refusal or a UsageError with no file changed.
#pragma once

#include "driver/Options.h"

namespace lathe {

std::string convert(const ConvertOptions &options);

/// Calls the model once in the interpreter, as it was read.
std::string run(const RunOptions &options);

/// Describes the chosen signatures, or else all.
std::string inspect(const ModelOptions &options, bool asJson);

/// The ops that each reader takes, as Markdown or as JSON.
std::string listOps(bool asJson);

/// mlir-opt with our dialects and passes. Returns the exit status.
int optMain(int argc, char **argv);

} // namespace lathe
