#pragma once

#include "format/Outline.h"
#include "formats/torch/Export.h"

namespace lathe::torch {

/// The calls as they were exported, with those that write in place or only assert.
Outline outlineOf(const Export &program);

} // namespace lathe::torch
