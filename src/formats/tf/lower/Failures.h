// Ops that cannot be lowered. Their results are values like any other, so that such an op matters
// only if something needs it.
#pragma once

#include "ir/rewrite/Unsupported.h"

#include <deque>

namespace lathe::tf {

/// Why a value is missing: its own op failed, or that of one of its `causes`.
struct Failure {
  mlir::Operation *op = nullptr;
  Unsupported::Entry entry;
  /// The argument of an --input that would take the op's place, if there is one.
  std::string cut;
  /// A value of a type that we lack. It is listed only if no op that uses it is.
  bool isMinor = false;
  SmallVector<const Failure *, 2> causes;
};

class Failures {
public:
  const Failure *add(Failure failure) { return &all.emplace_back(std::move(failure)); }
  /// A failure with these causes, or null if all are null.
  const Failure *merge(ArrayRef<const Failure *> causes);

private:
  std::deque<Failure> all;
};

/// Refuses with a list of the ops behind `needed`, unless it is null.
void refuseIfAny(const Failure *needed);

/// "?x3 float32" for a type of the tf dialect.
std::string declaredText(mlir::Type type);

/// The argument of an --input for the first result of `op` that is used, or nothing.
std::string cutAt(mlir::Operation *op);

} // namespace lathe::tf
