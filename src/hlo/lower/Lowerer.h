#pragma once

#include "hlo/lower/InlinedSizes.h"
#include "hlo/lower/Node.h"
#include "hlo/lower/Shardings.h"
#include "ir/Program.h"
#include "ir/Unsupported.h"

namespace lathe::hlo {

/// The block of a region. Refuses a region that has another number, or no terminator.
mlir::Block &onlyBlock(mlir::Region &region);

/// The name of an op that defines `value`, or nothing.
StringRef producerOf(mlir::Value value);

/// The number in all elements of `value`, if it is a float constant that is only spread, converted
/// or subtracted from another. `value` may be null.
std::optional<double> scalarValue(mlir::Value value, int64_t depth = 0);

/// A place in what the current Emitter emits.
class Checkpoint {
public:
  Checkpoint();
  /// Erases all that was emitted since.
  void rollBack() const;

private:
  mlir::Block *block;
  mlir::Operation *last;
};

/// Emits the blocks of a module with the current Emitter, and inlines their calls. An op that
/// cannot be lowered leaves a placeholder, so that all such ops can be refused at once.
class Lowerer {
public:
  Lowerer(mlir::ModuleOp module, bool allowCustomOps);

  /// The body of a function of the module.
  mlir::Block &function(StringRef name) const;

  /// Emits a function's body or a region for these arguments, and gives what it returns.
  Vals emitBlock(mlir::Block &block, ArrayRef<Val> arguments);
  /// Emits a block on scalars for each element of `arguments`, which have one shape.
  Vals emitForEach(mlir::Block &block, ArrayRef<Val> arguments);
  /// The same, giving any of the block's values. It must be `isPointwise`.
  Vals emitPointwise(mlir::Block &block, ArrayRef<Val> arguments, mlir::ValueRange wanted);
  /// Whether all ops of a block on scalars work on whole tensors as well.
  bool isPointwise(mlir::Block &block);

  /// Refuses, listing the ops that could not be lowered.
  void refuseFailures() const;
  /// The same for only those that the results or effects of `function` need.
  void refuseNeededFailures(Function function) const;

  mlir::ModuleOp module;
  /// Set while a loop is unrolled on trial.
  bool isUnrolling = false;

private:
  using Values = llvm::DenseMap<mlir::Value, Vals>;

  /// An op that is being lowered.
  struct Attempt {
    mlir::Operation *op;
    Vals inputs;
    Checkpoint start;
  };
  /// A call whose function is being emitted.
  struct Call {
    Attempt attempt;
    std::unique_ptr<Values> values;
  };

  Vals emitOps(mlir::Block &block, ArrayRef<Val> arguments, mlir::ValueRange wanted);
  /// Runs `action`. If that refuses, a placeholder takes the place of the op.
  void attempt(const Attempt &attempt, function_ref<void()> action);
  Vals valuesOf(mlir::ValueRange sources) const;
  void bind(mlir::ValueRange sources, ArrayRef<Val> lowered);
  /// `lowering` is null for an unknown op.
  Vals lower(const Node &node, StringRef name, const Lowering *lowering);
  Vals placeholder(mlir::Operation *op, const Vals &inputs, StringRef reason);

  bool allowCustomOps;
  Shardings shardings;
  llvm::StringMap<Function> functions;
  InlinedSizes sizes;
  /// The lowered values of the call that is being emitted.
  Values *values = nullptr;
  /// Set while values that are declared as scalars stand for whole tensors.
  bool isLifted = false;
  int64_t emitted = 0, depth = 0;
  llvm::MapVector<mlir::Operation *, Unsupported::Entry> failures;
};

} // namespace lathe::hlo
