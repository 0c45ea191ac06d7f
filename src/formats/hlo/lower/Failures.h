#pragma once

#include "ir/dialect/Program.h"
#include "ir/rewrite/Unsupported.h"
#include "llvm/ADT/MapVector.h"

namespace lathe::hlo {

/// The ops that could not be lowered. Each leaves a placeholder, so that all can be refused at
/// once.
class Failures {
public:
  /// The kind of the custom op that is a placeholder.
  static constexpr StringRef kPlaceholder = "hlo.unsupported";

  /// Emits a placeholder for `op`, and gives its results.
  Vals add(mlir::Operation *op, const Vals &inputs, StringRef reason);

  /// Refuses if there are any.
  void refuseAll() const;
  /// The same for those that the results or effects of `function` need. It erases the others.
  void refuseNeeded(Function function) const;

private:
  llvm::MapVector<mlir::Operation *, Unsupported::Entry> entries;
};

} // namespace lathe::hlo
