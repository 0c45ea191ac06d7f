// What the lowering of one op sees, and the table of lowerings.
#pragma once

#include "formats/hlo/form/Form.h"
#include "formats/hlo/lower/Types.h"
#include "formulas/Rearranging.h"
#include "llvm/ADT/StringMap.h"

namespace lathe::hlo {

class Lowerer;

/// An op with its attributes and its lowered operands. Tuples among the operands and results are
/// flattened, and tokens left out. Each accessor refuses what is missing.
class Node : public Fields {
public:
  Node(mlir::Operation *op, Fields fields, Vals inputs, Lowerer &lowerer)
      : Fields(fields), op(op), inputs(std::move(inputs)), results(tensorsIn(op->getResultTypes())),
        lowerer(lowerer) {}

  Val operator[](int64_t index) const { return operands(index, 1)[0]; }
  ArrayRef<Val> operands(int64_t begin, int64_t count) const;
  /// An operand that is a short list of integers, with one or two for each axis.
  Sizes sizesOperand(int64_t index) const;
  /// The same, which must be known at compile time.
  Ints intsOperand(int64_t index) const;
  /// An operand that is one integer.
  Size sizeOperand(int64_t index) const;
  /// An operand that gives the shape of a result, with the sizes that the result declares.
  Sizes shapeOperand(int64_t index, int64_t result = 0) const;

  /// The declared type of the first operand.
  mlir::TensorType declaredOperand() const;
  mlir::TensorType declared(int64_t result = 0) const;
  DType resultType(int64_t result = 0) const { return heldType(declared(result)); }
  /// The declared shape of a result, which must be static.
  Ints resultShape(int64_t result = 0) const;

  mlir::Block &region(int64_t index) const;
  /// The body of the one function in `called_computations`.
  mlir::Block &calledComputation() const;

  mlir::Operation *op;
  Vals inputs;
  TensorTypes results;
  Lowerer &lowerer;
};

enum class OpKind : uint8_t {
  /// Each element of the result comes from the same element of the operands, which may broadcast.
  Pointwise,
  /// It hands values on, or moves their elements, so that they need no rounding to their type.
  Passing,
  Other,
};

struct Lowering {
  std::function<Vals(const Node &)> emit;
  OpKind kind = OpKind::Other;
  /// In place of `emit`, for a call: the attribute that names its function.
  StringRef callee;
};

/// By the op's name, or for a custom call by "@" and its target.
using Lowerings = llvm::StringMap<Lowering>;
const Lowerings &lowerings();

/// The op that stands for `op` in `lowerings`, and its attributes. A custom call or a composite
/// that wraps a known op is that op.
std::pair<std::string, Fields> identify(mlir::Operation *op);

/// The attribute `padding`, a row of two for each of `count` axes.
Margins paddingOf(const Node &node, int64_t count);

// Each is in the file of ops/ that has its name.
void addElementwise(Lowerings &table);
void addMovement(Lowerings &table);
void addProducts(Lowerings &table);
void addReductions(Lowerings &table);
void addSorting(Lowerings &table);
void addControlFlow(Lowerings &table);
void addCollectives(Lowerings &table);
void addLinearAlgebra(Lowerings &table);
void addRandom(Lowerings &table);

} // namespace lathe::hlo
