// Large constants of MLIR text, dense<"0x...">, which stay in the file and bypass MLIR's parser.
#pragma once

#include "mlir/IR/Attributes.h"
#include "support/MappedFile.h"

namespace lathe::hlo {

/// Takes `<"0x...">` from the start of `text` and gives the digits, if they are many.
StringRef takeLargeHex(StringRef &text);

/// A constant that is decoded from the file whenever its elements are wanted.
mlir::Attribute hexAttribute(mlir::Type type, StringRef digits, const FileRef &file);

} // namespace lathe::hlo
