#pragma once

#include "support/MappedFile.h"

namespace lathe::tf {

struct FilePart {
  /// Null for bytes that lie in none.
  const MappedFile *file;
  StringRef bytes;
};

/// The CRC-32C, masked as TensorFlow stores it. It leaves few pages resident.
uint32_t maskedChecksum(const FilePart &part);
/// That of each part, on all cores if they are large.
std::vector<uint32_t> maskedChecksums(ArrayRef<FilePart> parts);

} // namespace lathe::tf
