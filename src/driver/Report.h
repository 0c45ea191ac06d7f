// How programs are described, in JSON and for people.
#pragma once

#include "format/Outputs.h"
#include "ir/dialect/Program.h"
#include "support/Counts.h"
#include "llvm/Support/JSON.h"

namespace lathe {

/// The version of the layout of our JSON.
constexpr int64_t kReportVersion = 1;

/// The name, dtype and shape of each.
llvm::json::Array portsJson(ArrayRef<Port> ports);
std::string jsonFile(llvm::json::Value value);

/// A line for each, as in "  input   image  1x224x224x3 float32".
std::string portsText(StringRef role, ArrayRef<Port> ports);

} // namespace lathe
