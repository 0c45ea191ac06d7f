// The library: options in, a report out. Each call throws the errors of Errors.h, prints nothing,
// and may run beside others in other threads.
#pragma once

#include "lathe/Compare.h"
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

/// Runs two models on the same inputs in the interpreter. That they differ is no error.
Difference compare(const CompareOptions &options);

/// What the command prints.
std::string toText(const Report &report);
std::string toText(const Inspection &inspection);
std::string toText(const Results &results);
std::string toText(const Difference &difference);

/// Version 1 of the JSON that `--report` writes and `--json` prints.
std::string toJson(const Report &report);
std::string toJson(const Inspection &inspection);
std::string toJson(const Difference &difference);

} // namespace lathe
#pragma GCC visibility pop
