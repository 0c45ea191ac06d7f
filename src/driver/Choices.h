// Tables of an option's words and what each stands for, such as kDevices.
#pragma once

#include "support/LLVM.h"

namespace lathe {

/// Empty if `choices` has none for it.
StringRef wordFor(const auto &choices, auto choice) {
  auto row = llvm::find_if(choices, [&](const auto &one) { return one.second == choice; });
  return row == std::end(choices) ? StringRef() : row->first;
}

} // namespace lathe
