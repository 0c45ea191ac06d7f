#pragma once

#include "format/read/Failures.h"
#include "ir/dialect/Program.h"
#include "llvm/ADT/MapVector.h"

namespace lathe::hlo {

/// The ops that could not be lowered. All types are declared, so each leaves a placeholder, with
/// which the ops after it can be tried.
class Placeholders {
public:
  /// The kind of the custom op that is one.
  static constexpr StringRef kKind = "hlo.unsupported";

  /// Emits a placeholder for `op`, and gives its results.
  Vals add(mlir::Operation *op, const Vals &inputs, StringRef reason, bool canCut);

  /// Refuses if there are any.
  void refuseAll() const;
  /// The same for those that the results or effects of `function` need. It erases the others.
  void refuseNeeded(Function function) const;

private:
  llvm::MapVector<mlir::Operation *, Failure> failed;
};

} // namespace lathe::hlo
