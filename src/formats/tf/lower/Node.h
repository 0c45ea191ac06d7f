// What the lowering of one TensorFlow op on plain tensors sees.
#pragma once

#include "ir/build/Build.h"
#include "llvm/ADT/StringMap.h"

namespace lathe::tf {

/// An op of the tf dialect, with its operands already lowered. Each accessor refuses what is
/// missing or of the wrong kind. GraphDefs leave out attributes that have their default value.
class Node {
public:
  Node(mlir::Operation *op, Vals operands) : op(op), inputs(std::move(operands)) {}

  /// TensorFlow's name for the op, as in "Conv2D".
  StringRef kind() const { return op->getName().stripDialect(); }
  int64_t numOperands() const { return inputs.size(); }
  int64_t numResults() const { return op->getNumResults(); }
  bool isResultUsed(int64_t index) const;
  /// The element type that the model declares. tf MLIR has no `T` or `out_type` attributes.
  DType resultType(int64_t index = 0) const;

  Val operator[](int64_t index) const;
  /// The operands from `begin` on, but for the last `skipped`.
  Vals operands(int64_t begin = 0, int64_t skipped = 0) const;
  /// An operand that must be known at compile time.
  Tensor constantOperand(int64_t index) const;
  Ints intsOperand(int64_t index) const;
  int64_t intOperand(int64_t index) const;
  /// An operand that must have this rank.
  Val ranked(int64_t index, int64_t rank) const;
  /// The elements of an operand that must hold `count` integers.
  Sizes sizesOperand(int64_t index, int64_t count) const;

  bool has(StringRef name) const;
  bool flag(StringRef name, bool fallback = false) const;
  int64_t integer(StringRef name, std::optional<int64_t> fallback = {}) const;
  double real(StringRef name, std::optional<double> fallback = {}) const;
  StringRef text(StringRef name, std::optional<StringRef> fallback = {}) const;
  Ints integers(StringRef name, std::optional<Ints> fallback = {}) const;
  /// The position in `options` of a string attribute.
  int64_t choice(StringRef name, ArrayRef<StringRef> options,
                 std::optional<StringRef> fallback = {}) const;
  /// A list that is absent is empty.
  SmallVector<double> reals(StringRef name) const;
  SmallVector<StringRef> texts(StringRef name) const;
  /// A shape attribute, with kUnknown for an unknown size. It is absent for an unknown rank.
  std::optional<Ints> shape(StringRef name) const;

  mlir::Operation *op;

private:
  Vals inputs;
};

/// Emits a node's results. Unused results at the end may be left out, and others be null.
using Lowering = std::function<Vals(const Node &)>;

/// The lowering of each op on plain tensors, by TensorFlow's name. ops/ fills it.
const llvm::StringMap<Lowering> &tensorLowerings();

} // namespace lathe::tf
