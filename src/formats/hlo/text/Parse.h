// The hooks that MLIR's parser calls. They throw nothing, and leave the rest to `normalize`.
#pragma once

#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/OpImplementation.h"
#include "support/LLVM.h"

namespace lathe::hlo {

mlir::ParseResult parsePrettyOp(mlir::OpAsmParser &parser, mlir::OperationState &state);

/// An enum as a string, a struct as a dictionary, and anything else as its text.
mlir::Attribute parseDialectAttribute(mlir::DialectAsmParser &parser, StringRef dialect,
                                      mlir::Type type);

/// What follows an "=": a number, a word, a type, `[values]` or `<name = value, ...>`.
mlir::ParseResult parseValue(mlir::AsmParser &parser, mlir::Attribute &value);

/// `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`, or `raw` and the fields by name.
mlir::ParseResult parseConvolutionDimensions(mlir::AsmParser &parser, mlir::Attribute &value);

/// The text from a bracket to the one that closes it, as Shardy's attribute `mnemonic`.
mlir::ParseResult parseShardy(mlir::AsmParser &parser, StringRef mnemonic, mlir::Attribute &value);

/// The first character of the next token.
inline char peek(mlir::AsmParser &parser) { return *parser.getCurrentLocation().getPointer(); }

} // namespace lathe::hlo
