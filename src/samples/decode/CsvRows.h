// Cuts the text of a table into cells.
#pragma once

#include "support/LLVM.h"

namespace lathe::samples {

/// The cells of a row, without quotes, surrounding spaces and the empty ones at its end.
using RowVisitor = function_ref<void(int64_t line, ArrayRef<StringRef> cells)>;

/// Visits each row that has a cell. A `separator` that is a space stands for any number of them.
void forEachCsvRow(StringRef text, char separator, RowVisitor visit);

} // namespace lathe::samples
