// TensorFlow models: SavedModel, GraphDef, and the tf dialect as text.
#pragma once

#include "format/Format.h"

namespace lathe::tf {

std::unique_ptr<Source> open(StringRef path);

/// Adds the tf dialects and their passes to `lathe opt`.
void registerDialects(mlir::DialectRegistry &registry);
void registerPasses();

/// tf MLIR text in today's spelling, from that of any year since 2020. Lines keep their numbers.
std::string modernizeText(StringRef text);

} // namespace lathe::tf
