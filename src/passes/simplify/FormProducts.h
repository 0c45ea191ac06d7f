#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// Gives products the forms that runtimes are fastest at: a contraction becomes a matmul, which
/// takes in the transposes of its operands, and a matmul by weights becomes a dense layer.
Replacement formProducts(mlir::Operation *op);

} // namespace lathe
