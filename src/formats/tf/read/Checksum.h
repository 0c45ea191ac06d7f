#pragma once

#include "support/MappedFile.h"

namespace lathe::tf {

struct FilePart {
  /// Null for bytes that lie in none.
  const MappedFile *file;
  StringRef bytes;
};

/// The CRC-32C of each part, masked as TensorFlow stores it. It uses all cores, and leaves few
/// pages resident.
std::vector<uint32_t> maskedChecksums(ArrayRef<FilePart> parts);

} // namespace lathe::tf
