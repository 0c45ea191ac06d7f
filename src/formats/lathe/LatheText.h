// The lathe dialect as text. The large constants of m.mlir are in m.weights.npz, by their numbers.
#pragma once

#include "format/Format.h"

namespace lathe {

std::unique_ptr<Source> openLatheText(StringRef path);
/// The text at `path` in `files`, before they are committed.
std::unique_ptr<Source> openStagedLatheText(OutputFiles &files, StringRef path);

std::unique_ptr<Target> createLatheTextTarget();

/// `path` with `suffix` in place of its own.
std::string fileBeside(StringRef path, StringRef suffix);

} // namespace lathe
