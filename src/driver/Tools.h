// What the command line needs beyond the installed library.
#pragma once

#include <string>
#include <vector>

namespace lathe {

/// What --to takes.
std::vector<std::string> targetNames();

/// The ops that each reader takes, as Markdown or as JSON.
std::string listOps(bool asJson);

/// For a process that ends after one conversion, which then spares taking its program apart.
void leaveMemoryToTheSystem();

/// mlir-opt with our dialects and passes. Returns the exit status.
int optMain(int argc, char **argv);

} // namespace lathe
