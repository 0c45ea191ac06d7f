// Where the entries of a zip file lie, so that stored ones can stay mapped, and the file can move.
// libarchive tells neither, and changes the Unicode form of the names that it reads.
#pragma once

#include "support/LLVM.h"

#include <vector>

namespace lathe {

struct ZipEntry {
  StringRef name, data;
  /// The size and the CRC-32 of what `data` stands for.
  uint64_t size, checksum;
  uint64_t method;
  bool isEncrypted;
};

/// In the order of the directory. Refuses a damaged file, and entries that are together larger
/// than it.
std::vector<ZipEntry> listZip(StringRef zip);

/// The zip file that `bytes` end with, for a file in which it starts at `start`. It is empty if
/// there is none. Refuses a damaged one, and one of 64-bit places.
std::string movedZip(StringRef bytes, uint64_t start);

} // namespace lathe
