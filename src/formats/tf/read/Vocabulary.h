// The text files that tables are filled from, with an entry on each line.
#pragma once

#include "tensor/Tensor.h"

namespace lathe::tf {

/// The attributes of InitializeTableFromTextFile.
struct VocabularyLayout {
  /// In place of a column.
  static constexpr int64_t kLineNumber = -1, kWholeLine = -2;

  char delimiter = '\t';
  /// How many lines count, or -1 for all.
  int64_t size = -1;
  /// The number of the first line.
  int64_t offset = 0;
};

/// The file of that name in the folder "assets" beside `model`, or else beside `model` itself. The
/// folders in `name` are ignored.
FileRef openAsset(StringRef model, StringRef name);

/// The numbers in one column.
Tensor readColumn(const MappedFile &file, const VocabularyLayout &layout, int64_t column,
                  DType dtype);

} // namespace lathe::tf
