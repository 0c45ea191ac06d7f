// The types that a file declares for its values.
#pragma once

#include "mlir/IR/Types.h"
#include "support/Extent.h"
#include "llvm/ADT/DenseMap.h"

namespace lathe::hlo {

/// "8x?x3 float32". It is short and printable, whatever the type.
std::string declaredText(mlir::Type type);

/// Checks each type once, however often it is met.
class TypeLimits {
public:
  /// Refuses a tensor or a tuple past the limits.
  Extent check(mlir::Type type);

private:
  llvm::DenseMap<mlir::Type, Extent> checked;
};

} // namespace lathe::hlo
