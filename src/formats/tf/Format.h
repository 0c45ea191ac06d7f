// TensorFlow models: SavedModel, GraphDef, and the tf dialect as text.
#pragma once

#include "format/Source.h"

namespace lathe::tf {

/// Adds the tf dialects.
void registerDialects(mlir::DialectRegistry &registry);

/// tf MLIR text in today's spelling, from that of any year since 2020. Lines keep their numbers.
std::string modernizeText(StringRef text);

} // namespace lathe::tf
