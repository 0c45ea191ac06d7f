#pragma once

#include <string>

namespace lathe::fuzz {

/// Gives each block of a checkpoint's index that can still be found its right checksum.
void sealTable(std::string &table);

} // namespace lathe::fuzz
