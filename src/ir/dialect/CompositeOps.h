// Ops that are kept whole for the targets that have them. CompositeOps.td says what each computes.
#pragma once

#include "ir/dialect/Ops.h"

namespace lathe {

template <typename Op> class Composite : public mlir::OpTrait::TraitBase<Op, Composite> {};

enum class Cell : uint8_t { Rnn, Lstm, Svdf };
/// What an RNN or an SVDF applies to its sums, and an LSTM to its candidate and its memory.
enum class Squash : uint8_t { None, Relu, ReluN1To1, Relu6, Tanh, SignBit };

StringRef nameOf(Cell cell);
StringRef nameOf(Squash squash);
std::optional<Cell> cellNamed(StringRef name);
std::optional<Squash> squashNamed(StringRef name);

} // namespace lathe

#define GET_OP_CLASSES
#include "ir/CompositeOps.h.inc"

namespace lathe {

/// A recurrent op as a whole, with its operands by role.
struct RecurrentLayer {
  /// Scalars. The zero point has the type of the integers.
  struct Grid {
    Tensor scale, zeroPoint;
  };

  static RecurrentLayer of(RecurrentOp op);
  /// Whether the op gives the next value of the operand in `role`.
  static bool isState(StringRef role);

  /// Null if it is absent.
  Val operator[](const llvm::Twine &role) const;
  /// Null for a role of floats.
  const Grid *gridOf(const llvm::Twine &role) const;
  bool isBidirectional() const { return !!(*this)["backward.state"]; }
  /// The results before the next states.
  int64_t numOutputs() const { return isBidirectional() && !merged ? 2 : 1; }

  Cell cell;
  Squash activation = Squash::Tanh;
  std::optional<int64_t> timeAxis;
  double memoryClip = 0, projectionClip = 0;
  int64_t rank = 1;
  bool merged = false, asymmetric = false;
  std::vector<std::pair<std::string, Val>> operands;
  std::map<std::string, Grid> grids;
};

Vals recurrent(const RecurrentLayer &layer);

/// Decomposes the composite ops under `root`, but for those that `keeps` holds for.
void expandComposites(mlir::Operation *root, function_ref<bool(mlir::Operation *)> keeps = nullptr);

llvm::LogicalResult verifyComposite(Computation op);
void registerCompositeOps(LatheDialect &dialect);

} // namespace lathe
