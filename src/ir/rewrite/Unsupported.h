#pragma once

#include "lathe/Errors.h"
#include "mlir/IR/Operation.h"
#include "support/LLVM.h"

namespace lathe {

/// Collects the ops that cannot be converted, so that one refusal can list them all.
class Unsupported {
public:
  using Entry = UnsupportedOp;

  void add(Entry entry) { entries.push_back(std::move(entry)); }
  /// Adds an op of the lathe dialect.
  void add(mlir::Operation *op, StringRef reason);
  bool empty() const { return entries.empty(); }

  /// Refuses with "2 operations have no `form`", a line for each, and the notes.
  void refuseIfAny(StringRef form) const;

  std::vector<Entry> entries;
  /// Ways out, without "note: ".
  std::vector<std::string> notes;
};

/// "(8x8 float32, 8 float32) -> (8 float32)" for an op of the lathe dialect.
std::string signatureText(mlir::Operation *op);

} // namespace lathe
