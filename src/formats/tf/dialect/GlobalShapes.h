// The shape that a value has as a whole, and on each device, in a module that DTensor annotated.
// A value may be an operand, a result or a function's argument. For a resource or a variant, the
// shape is that of the tensor inside.
#pragma once

#include "formats/tf/dialect/Dialect.h"
#include "ir/dialect/ModelLayout.h"

namespace lathe::tf {

/// From a #dtensor.layout or its text. Absent for anything else, and for one that leaves all
/// open or is for a single device.
std::optional<ModelLayout> parseLayout(mlir::Attribute attribute);

/// What `_layout` on its op, or `tf._layout` on the argument, says. It may be null.
mlir::Attribute attachedLayout(mlir::Value value);

/// All that the type, an adjacent tf.DTensorLayout, `tf._global_shape` and `_global_shape` say,
/// with kUnknown for a size that none knows. Refuses if they disagree, or if none knows the rank.
Ints globalShape(mlir::Value value);
/// The same, and refuses an unknown size.
Ints staticGlobalShape(mlir::Value value);
/// The shape of the block on each device. A value that is divided must have a static shape.
Ints localShape(mlir::Value value);

/// Checks the global shapes of `module`, and moves what its functions' attributes say into their
/// bodies: an argument gets its global shape as its type, and its layout as a tf.Relayout.
void adoptAnnotations(mlir::ModuleOp module);

/// Makes --tf-annotate-shapes known to `lathe opt`.
void registerAnnotateShapes();

} // namespace lathe::tf
