#pragma once

#include "ir/dialect/Program.h"

namespace lathe::tf {

/// The named tensors of a function and of those that it calls, outside loops and conditionals.
class InnerTensors {
public:
  /// Inlines the function's calls.
  explicit InnerTensors(Function function);

  /// The tensor called "node" or "node:1", perhaps behind the names of the calls that lead to it,
  /// or null. Refuses a name that several have.
  mlir::Value find(StringRef name) const;
  std::vector<std::string> names() const;

private:
  void expand(mlir::Operation *op, const std::string &path, int depth);

  struct Match {
    SmallVector<mlir::Value, 1> results;
    std::string path;
  };
  mlir::SymbolTable symbols;
  std::map<std::string, SmallVector<Match, 1>, std::less<>> matches;
  int64_t count = 0;
};

} // namespace lathe::tf
