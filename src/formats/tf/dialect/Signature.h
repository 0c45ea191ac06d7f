// What is known of an op without a definition of its own: its operands, results and attributes.
#pragma once

#include "mlir/IR/ExtensibleDialect.h"
#include "support/LLVM.h"
#include "llvm/ADT/StringMap.h"

namespace lathe::tf {

/// One operand or result, or a run of them.
struct Argument {
  /// Only the results of an op that has several are named.
  StringRef name;
  /// The attribute that holds the length of the run, if any.
  StringRef count;
  /// An element type, as in "int32", or the attribute that holds one.
  StringRef type;
  /// Whether that attribute holds a list, with a type for each of the run.
  bool isList = false;
  /// "float", which includes complex numbers, "int", or empty for any type.
  StringRef family;
  /// The type where the attribute is left out.
  StringRef fallback;
  std::optional<int64_t> rank;

  /// The attribute that the length of the run comes from, or nothing for a single value.
  StringRef runName() const { return isList ? type : count; }
};

struct Signature {
  SmallVector<Argument, 0> operands, results;
  /// Those that have no default, and do not follow from types.
  SmallVector<StringRef, 0> attributes;
};

/// The rows of Signatures.def, by TensorFlow's name for the op.
const llvm::StringMap<const Signature *> &knownSignatures();

} // namespace lathe::tf
