// Unpacking .zip, .tar and .tar.gz files.
#pragma once

#include "support/MappedFile.h"

#include <vector>

namespace lathe {

bool isArchive(StringRef bytes);

/// Writes the plain files of an archive below `folder`, and returns their names. Links are left
/// out, so nothing is read or written elsewhere.
std::vector<std::string> unpack(const MappedFile &file, StringRef folder);

} // namespace lathe
