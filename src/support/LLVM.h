// The LLVM and MLIR names that this project uses without their namespaces.
#pragma once

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <optional>
#include <string>

namespace lathe {

using llvm::ArrayRef;
using llvm::dyn_cast;
using llvm::function_ref;
using llvm::isa;
using llvm::MutableArrayRef;
using llvm::SmallVector;
using llvm::StringRef;

using Ints = SmallVector<int64_t, 6>;
using IntsRef = ArrayRef<int64_t>;

} // namespace lathe
