#pragma once

namespace lathe::hlo {

/// Adds --hlo-decode and --hlo-encode to `lathe opt`. They take a module from one encoding to
/// another with no lowering between.
void registerEncodingPasses();

} // namespace lathe::hlo
