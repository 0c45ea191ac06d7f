// Numbers as spreadsheets write them.
#pragma once

#include "support/LLVM.h"

#include <optional>

namespace lathe::samples {

/// The finite number in `cell`, if its decimal mark is `mark`, a point or a comma. The other of
/// the two, a space or an apostrophe may part groups of three digits. TRUE is 1, 50% is 0.5,
/// and (2) is -2.
std::optional<double> parseCell(StringRef cell, char mark);

} // namespace lathe::samples
