// The library: options in, a report out. Each call throws the errors of Errors.h, prints nothing,
// and may run beside others in other threads.
#pragma once

#include "lathe/Options.h"
#include "lathe/Report.h"

#pragma GCC visibility push(default)
namespace lathe {

Report convert(const ConvertOptions &options);

/// Describes the chosen signatures, or else all.
Inspection inspect(const ModelOptions &options);

/// Calls the model in the interpreter, as it was read. The outputs of several samples lie one after
/// another along their first axis.
Results run(const RunOptions &options);

/// What the command prints.
std::string toText(const Report &report);
std::string toText(const Inspection &inspection);
std::string toText(const Results &results);

/// Version 1 of the JSON that `--report` writes and `inspect --json` prints.
std::string toJson(const Report &report);
std::string toJson(const Inspection &inspection);

} // namespace lathe
#pragma GCC visibility pop
