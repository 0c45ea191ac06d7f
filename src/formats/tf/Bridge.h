#pragma once

#include <string>

namespace lathe::tf {

/// For `lathe ops`: how many ops of TensorFlow's bridge to XLA are read, and why each other is not.
std::string bridgeCoverage();

} // namespace lathe::tf
