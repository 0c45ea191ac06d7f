#pragma once

#include "driver/JsonValues.h"

namespace lathe::page {

/// The whole page: its style, its script, and `data`, which the script draws.
void writeDocument(const json::Value &data, llvm::raw_ostream &out);

} // namespace lathe::page
