#pragma once

#include "support/LLVM.h"

namespace lathe::hlo {

/// Marks a program in whose source a product asks for more than a device's default precision. The
/// optimizer merges and splits products, so all that are written then ask for the highest.
constexpr StringRef kPreciseProducts = "lathe.precise_products";

} // namespace lathe::hlo
