// Rewrites that lower the work of a model, for a runtime that does not optimize graphs itself.
#pragma once

#include "ir/build/Val.h"
#include "mlir/Pass/PassManager.h"

namespace lathe {

struct RulePass;

/// Adds the passes below, which follow the optimizer. Unless the model `staysFloat`, it leaves out
/// those that would widen the range of a tensor or of weights, of which `reorderLayers` costs
/// least. A target may have its own pass for `norms`.
void buildWorkSaver(mlir::OpPassManager &passes, bool staysFloat, bool reordersAnyway = false,
                    const RulePass *norms = nullptr);
void registerSpeedPasses();

/// Makes a layer of each part of a dense layer that is read in parts, as a fused Q, K and V is.
Replacement splitLayers(mlir::Operation *op);

/// Turns a product of matrices over where the transposes around it then leave the last axis alone.
Replacement orientProducts(mlir::Operation *op);

/// Folds the scales and shifts of norms into the layers after them, also through an activation.
Replacement foldNorms(mlir::Operation *op);

/// Folds a constant factor of a product of matrices into the layer behind one of them.
Replacement foldFactors(mlir::Operation *op);

/// Makes one convolution of a sum of convolutions and scalings of one image.
Replacement mergeBranches(mlir::Operation *op);

/// Merges linear layers, and swaps them with means and resizes, where that lowers the work.
Replacement reorderLayers(mlir::Operation *op);

/// Where few queries attend to many keys, projects the queries in place of the keys and values.
Replacement projectQueries(mlir::Operation *op);

/// Computes only those parts of tensors that slices, gathers and strides read. Returns whether it
/// may have changed anything.
bool pushSlices(mlir::Operation *root);

} // namespace lathe
