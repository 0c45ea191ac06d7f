#pragma once

#include "formats/tf/lower/Node.h"

namespace lathe::tf {

/// Applies the `fused_ops` of one of Grappler's fused ops to its channels-last product. They take
/// the node's operands from the third on.
Val withFusedOps(const Node &node, Val product);

/// The activation that Grappler knows by `name`.
Val activated(const Node &node, StringRef name, Val x);

/// (x - mean) / sqrt(variance + epsilon) * scale + offset, as one product and one sum over `x`.
Val batchNormalized(Val x, Val scale, Val offset, Val mean, Val variance, double epsilon);

} // namespace lathe::tf
