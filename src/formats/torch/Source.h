#pragma once

#include "format/Source.h"

namespace lathe::torch {

/// Null unless the file is a zip file of torch.export.save.
std::unique_ptr<Source> open(StringRef path);
std::vector<std::string> supportedOps();

} // namespace lathe::torch
