#pragma once

#include "format/read/Bookmark.h"
#include "formats/hlo/lower/Devices.h"
#include "formats/hlo/lower/InlinedSizes.h"
#include "formats/hlo/lower/Node.h"
#include "formats/hlo/lower/Placeholders.h"
#include "formats/hlo/lower/Shardings.h"
#include "ir/analysis/InferShapes.h"
#include "ir/dialect/Program.h"

namespace lathe::hlo {

/// Emits the blocks of a module with the current Emitter, and inlines their calls.
class Lowerer {
public:
  Lowerer(mlir::ModuleOp module, bool allowCustomOps);

  /// The body of a function of the module.
  mlir::Block &function(StringRef name) const;

  /// The function that `op` calls, or null if it is no plain call.
  Function calleeOf(mlir::Operation *op);

  /// Emits a function's body or a region for these arguments, and gives what it returns.
  Vals emitBlock(mlir::Block &block, ArrayRef<Val> arguments);
  /// Emits a block on scalars for each element of `arguments`, which have one shape.
  Vals emitForEach(mlir::Block &block, ArrayRef<Val> arguments);
  /// The same, giving any of the block's values. It must be `isPointwise`.
  Vals emitPointwise(mlir::Block &block, ArrayRef<Val> arguments, mlir::ValueRange wanted);
  /// Whether all ops of a block on scalars work on whole tensors as well.
  bool isPointwise(mlir::Block &block);

  /// A constant's elements. Those of a large one are shared by all calls of its function.
  Tensor elementsOf(mlir::Attribute value);

  /// From here on, `source` asks for the layout of the first value of `group` in its block.
  void layOutAlike(mlir::Value source, int64_t group);

  mlir::ModuleOp module;
  Shardings shardings;
  Devices devices;
  /// Set within a part that is written for each device.
  bool isManual = false;
  Placeholders placeholders;
  /// Set while a loop is unrolled on trial.
  bool isUnrolling = false;
  /// What is known of the loops within the outermost one that is being emitted, or null.
  std::map<mlir::Operation *, ChangingSizes> *loops = nullptr;

private:
  using Values = llvm::DenseMap<mlir::Value, Vals>;

  /// An op that is being lowered.
  struct Attempt {
    mlir::Operation *op;
    Vals inputs;
    Bookmark start;
  };
  /// A call whose function is being emitted.
  struct Call {
    Attempt attempt;
    std::unique_ptr<Values> values;
  };

  Vals emitOps(mlir::Block &block, ArrayRef<Val> arguments, mlir::ValueRange wanted);
  /// Runs `action`. If that refuses, a placeholder takes the place of the op.
  void attempt(const Attempt &attempt, function_ref<void()> action);
  /// Counts against the limit on operations.
  void spend(int64_t operations);
  const Vals &tensorsOf(mlir::Value source) const;
  Vals valuesOf(mlir::ValueRange sources);
  /// The tensors of the operands, or of the one element that a get_tuple_element takes.
  Vals inputsOf(mlir::Operation *op);
  void bind(mlir::ValueRange sources, ArrayRef<Val> lowered);
  /// `lowering` is null for an unknown op.
  Vals lower(const Node &node, StringRef name, const Lowering *lowering);

  bool allowCustomOps;
  llvm::DenseMap<std::pair<mlir::Block *, int64_t>, mlir::Value> groups;
  llvm::StringMap<Function> functions;
  InlinedSizes sizes;
  llvm::DenseMap<mlir::Attribute, Tensor> largeConstants;
  /// For each tuple type, where each element's tensors begin, and where the last one's end.
  llvm::DenseMap<mlir::Type, Ints> tupleOffsets;
  /// The lowered values of the call that is being emitted.
  Values *values = nullptr;
  /// Set while values that are declared as scalars stand for whole tensors.
  bool isLifted = false;
  int64_t emitted = 0, depth = 0, elementLoops = 0;
};

} // namespace lathe::hlo
