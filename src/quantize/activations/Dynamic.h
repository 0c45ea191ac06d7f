// A dynamic layer reads and writes floats, and rounds its input on a grid that it finds at run
// time, for each row of a matrix. Between float ops that costs no more than fixed grids do, and
// loses less.
#pragma once

#include "quantize/activations/Roles.h"
#include "llvm/ADT/DenseSet.h"

namespace lathe::quant {

using OpSet = llvm::DenseSet<mlir::Operation *>;

/// Whether one of `some` ops reads what a layer has computed, and leads to another layer.
bool liesBetweenLayers(mlir::Operation *root, const OpSet &some);

/// Takes out of `integer` each connected group of ops that has no run of convolutions, and
/// returns its layers and tables. `ops` are in program order. If none is large enough to
/// shrink, it takes nothing.
OpSet takeDynamicLayers(ArrayRef<mlir::Operation *> ops, OpSet &integer, const KernelRules &rules);

/// The ops that have a layer before them, at any distance.
OpSet findOpsAfterLayers(mlir::Operation *root);

} // namespace lathe::quant
