// Ops that are kept whole for the targets that have them. CompositeOps.td says what each computes.
#pragma once

#include "ir/dialect/Ops.h"

namespace lathe {

template <typename Op> class Composite : public mlir::OpTrait::TraitBase<Op, Composite> {};

enum class Cell : uint8_t { Rnn, Lstm, Svdf, Gru };
/// What a cell applies to the sum of its gate `cell`, and an LSTM to its memory too.
enum class Squash : uint8_t { None, Relu, ReluN1To1, Relu6, Tanh, SignBit };

StringRef nameOf(Cell cell);
StringRef nameOf(Squash squash);
std::optional<Cell> cellNamed(StringRef name);
std::optional<Squash> squashNamed(StringRef name);

} // namespace lathe

#define GET_OP_CLASSES
#include "ir/CompositeOps.h.inc"

namespace lathe {

Val attention(Val query, Val key, Val value, double scale, Val mask = {}, double fill = -kInfinity);
Val rotary(Val x, Val cosines, Val sines, bool interleaved);

constexpr StringRef kStateRoles[] = {"state", "memory"};
/// What the roles of a second direction begin with.
constexpr StringRef kBackward = "backward.";

/// A recurrent op as a whole, with its operands by role.
struct RecurrentLayer {
  /// Scalars. The zero point has the type of the integers.
  struct Grid {
    Tensor scale, zeroPoint;
  };

  static RecurrentLayer of(RecurrentOp op);
  /// Whether the op gives the next value of the operand in `role`.
  static bool isState(StringRef role);
  static ArrayRef<StringRef> gatesOf(Cell cell, bool hasInputGate = true);

  /// Sets an operand, unless `x` is null.
  void add(const llvm::Twine &role, Val x);
  /// Sets `part`.G for each of `gates`, which lie one after another along the first axis of `all`.
  void addGates(const llvm::Twine &part, ArrayRef<StringRef> gates, Val all);
  /// The inverse of that, with zeros for a bias that is absent. Null if one is no constant.
  Tensor joined(const llvm::Twine &part, ArrayRef<StringRef> gates) const;
  /// Whether it is a textbook cell on floats, as most runtimes have it: with tanh, and without
  /// clipping, norms, peepholes, projections or a second input.
  bool isPlain() const;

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
  bool merged = false, asymmetric = false, backwards = false, resetsFirst = false;
  std::vector<std::pair<std::string, Val>> operands;
  std::map<std::string, Grid> grids;
};

Vals recurrent(const RecurrentLayer &layer);
/// The same spelled out, with activations that the op has no name for: one set for each direction.
Vals recurrent(const RecurrentLayer &layer, ArrayRef<struct CellFunctions> functions);

/// Decomposes the composite ops under `root`, but for those that `keeps` holds for.
void expandComposites(mlir::Operation *root, function_ref<bool(mlir::Operation *)> keeps = nullptr);

llvm::LogicalResult verifyComposite(Computation op);
void registerCompositeOps(LatheDialect &dialect);

} // namespace lathe
