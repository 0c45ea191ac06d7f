#pragma once

#include "spmd/Partitioner.h"
#include "spmd/search/Choices.h"
#include "spmd/search/Options.h"

namespace lathe::spmd {

/// A program as choices. An op is a node whose labels are its divisions. A value is a node whose
/// labels are the layout from which its readers take it, so that they can share one exchange. An
/// input, a loop's value and a pinned one have a second node before that, for where they lie.
class Problem {
public:
  Problem(Function function, const Mesh &mesh, const Pins &pins, const Layouts &given);

  void decide(const Picks &picks, Decisions &decisions) const;

  /// What `picks` hold at each moment, which is the time of one op.
  Costs bytesOverTime(const Picks &picks) const;
  /// The mean of that under `weights`, for any picks, in the shape of `costs`.
  Choices meanBytes(const Costs &weights) const;

  Choices costs;

private:
  /// A node's view of a tensor: for each of its labels, a layout of the family.
  struct Side {
    int32_t node;
    Family *family;
    std::vector<int32_t> layouts;
  };
  /// A block that is held from one moment to another. With an `edge` and its other end, it
  /// counts only where the two differ, and it is thus a further copy.
  struct Holding {
    int64_t first, last;
    Side side;
    std::optional<std::pair<size_t, Side>> edge;
  };

  Family &familyOf(Val value);
  Side addLayouts(Val value, const Pin *pin);
  Side fixed(Val value, const Layout &layout);
  void connect(const Side &from, const Side &to, function_ref<double(size_t, size_t)> costOf);
  void move(mlir::Value value, const Side &from, const Side &to, double runs);
  void read(mlir::Value value, const Side &reader, double runs);
  void lay(mlir::Value value, const Side &home, double runs);
  void hold(mlir::Value value, const Side &side);
  int64_t endOf(mlir::Value value) const;

  void visit(mlir::Block &block, double runs);
  void visitComputation(Computation op, double runs);
  void visitControlFlow(mlir::Operation *op, double runs);

  Function function;
  const Mesh &mesh;
  const Pins &pins;
  const Layouts &given;
  llvm::DenseMap<mlir::Type, std::unique_ptr<Family>> families;
  llvm::DenseMap<mlir::Value, Side> homes, shared;
  std::vector<std::pair<int32_t, std::vector<Division>>> divisions;
  std::vector<Holding> holdings;
  /// The moment at which each op starts, and that of the last op within it.
  llvm::DenseMap<mlir::Operation *, std::pair<int64_t, int64_t>> spans;
  int64_t now = 0;
};

} // namespace lathe::spmd
