// Tables of numbers in text files.
#pragma once

#include "support/LLVM.h"

#include <vector>

namespace lathe::samples {

struct Column {
  /// Its name in the header, or else empty.
  std::string name;
  /// Counted from 1.
  int64_t number = 0;
  std::vector<double> values;
  /// What is wrong with its first cell that is no number, in which case `values` is not whole.
  std::string fault;
  /// Whether no cell of it is a number.
  bool isText() const { return values.empty(); }
};

/// The columns that hold anything, but for one that numbers the rows. Its refusals do not name the
/// file.
std::vector<Column> decodeCsv(StringRef bytes);

} // namespace lathe::samples
