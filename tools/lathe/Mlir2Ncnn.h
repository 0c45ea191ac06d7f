#pragma once

namespace lathe {

/// Runs the command line of ncnn's mlir2ncnn, whose arguments follow `argv[0]`. Returns the exit
/// status.
int mlir2ncnnMain(int argc, char **argv);

} // namespace lathe
