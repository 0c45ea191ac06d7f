#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace lathe::hlo {

/// Puts a stablehlo.rng in place of the generator in each function or scope whose name contains
/// tfl_wrapped_jax_random_uniform or tfl_wrapped_jax_random_normal. What scales and shifts the
/// values stays, and where that cannot be told from the generator, the module is refused.
void legalizeRandomMarkers(mlir::ModuleOp module);

} // namespace lathe::hlo
