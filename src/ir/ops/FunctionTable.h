#pragma once

#include "support/LLVM.h"

namespace lathe {

/// A row of Functions.def, less its formula. A table of them is in the order of the enumerators.
struct FunctionRow {
  StringRef name;
  unsigned types;
};

template <typename Enum>
std::optional<Enum> findFunction(ArrayRef<FunctionRow> table, StringRef name) {
  const auto *found =
      llvm::find_if(table, [&](const FunctionRow &row) { return row.name == name; });
  return found == table.end() ? std::nullopt
                              : std::optional(static_cast<Enum>(found - table.begin()));
}

} // namespace lathe
