// The attributes of the form, in StableHLO's own spelling.
#pragma once

#include "formats/hlo/form/Form.h"
#include "formats/hlo/form/OpTable.h"

namespace lathe::hlo {

/// `name = value`, as in a dictionary. A null `field` is one that the op table does not know.
void printEntry(mlir::NamedAttribute entry, const Field *field, llvm::raw_ostream &out);

/// The value of a field as it follows a keyword: `[0, 1]`, `RFFT`.
void printBare(Fields owner, const Field &field, llvm::raw_ostream &out);

/// `dense<...> : tensor<...>`
void printElements(mlir::Attribute value, llvm::raw_ostream &out);

/// `@name`, in quotes if it needs them.
void printSymbol(StringRef name, llvm::raw_ostream &out);

} // namespace lathe::hlo
