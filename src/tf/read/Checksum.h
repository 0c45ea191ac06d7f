#pragma once

#include "support/MappedFile.h"

namespace lathe::tf {

/// The CRC-32C of a part of `file`, masked as TensorFlow stores it. It leaves few pages resident.
uint32_t maskedChecksum(const MappedFile &file, StringRef part);

} // namespace lathe::tf
