// The walk through a function of the tf dialect, which emits its ops in order and inlines its
// calls.
#pragma once

#include "format/Selection.h"
#include "formats/tf/lower/Budget.h"
#include "formats/tf/lower/Node.h"
#include "formats/tf/lower/Store.h"
#include "mlir/IR/SymbolTable.h"

namespace lathe::tf {

class Walk;
struct LoopFindings;

/// An op that is being lowered. Each accessor refuses an operand that is missing or of another
/// kind.
struct Visit {
  const Item &item(size_t index) const;
  Val tensor(size_t index) const;
  Vals tensors() const;
  Size size(size_t index) const { return Size(tensor(index)); }
  const List &list(size_t index) const;
  Cell cell(size_t index) const;
  /// For the op's attributes and types.
  Node node() const { return {op, {}}; }

  Walk &walk;
  mlir::Operation *op;
  Items operands;
};

/// How to lower an op that needs more than plain tensors.
struct Handler {
  enum class Kind : uint8_t {
    /// It fails if an operand has failed, or if it refuses.
    Computes,
    /// The same, and then the cells of its `targets` fail too.
    Writes,
    /// It deals with failed operands itself, and a refusal means that the model is malformed.
    Routes
  };

  Kind kind;
  std::function<Items(Visit &)> lower;
  /// In place of `lower`, for a plain call: the attribute that names its function.
  StringRef callee;
  /// For Writes: how many operands, from the first, it writes.
  size_t targets = 1;
};

using Handlers = llvm::StringMap<Handler>;

void addForwardingOps(Handlers &table);
void addCallOps(Handlers &table);
void addBranchOps(Handlers &table);
void addLoopOps(Handlers &table);
void addListOps(Handlers &table);
void addArrayOps(Handlers &table);
void addVariableOps(Handlers &table);
void addOptimizerOps(Handlers &table);
void addTableOps(Handlers &table);
void addHashOps(Handlers &table);
void addCheckpointOps(Handlers &table);
void addLayoutOps(Handlers &table);
void addGradientOps(Handlers &table);
void addGeneratorOps(Handlers &table);
void addXlaOps(Handlers &table);
/// All of them, by TensorFlow's name.
const Handlers &handlers();

/// The op that gives `value`, behind any identities in its function. Null for an argument.
mlir::Operation *sourceOf(mlir::Value value);

/// "?x3 float32" for a type of the tf dialect.
std::string declaredText(mlir::Type type);

/// What the walks of a module's functions share.
struct ModuleFacts {
  mlir::SymbolTable functions;
  const Selection &selection;
  VariableTable variables;
  FileRef file;
  Budget budget;
  Failures failures;
};

class Walk {
public:
  /// Emits with the current Emitter. Constants go before `start`, where all regions see them.
  Walk(ModuleFacts &module, mlir::Operation *start)
      : module(module), store(module.variables, module.failures, start), start(start) {}

  /// Inlines a function, or the one that the attribute `callee` names.
  Items call(mlir::Region &function, const Items &arguments);
  Items call(mlir::Attribute callee, const Items &arguments);
  /// Inlines a region of an op in the current function.
  Items run(mlir::Region &region, const Items &arguments);

  /// The value of a reference variable, or any other item itself.
  Item valueOf(const Item &item);
  /// What a value that the current op can see stands for. It is null for a later one.
  const Item *itemOf(mlir::Value value) const;
  /// Whether the current op is in no loop and no branch.
  bool isUnconditional() const { return nesting == 1; }
  /// `item` in a DTensor layout, if `attribute` is one.
  Item layOut(const Item &item, mlir::Attribute attribute);
  /// A string attribute that stayed in the model's file, or nothing for any other attribute.
  std::optional<StringRef> textInFile(mlir::Attribute attribute) const;
  /// Gives the function a further input.
  Val addInput(StringRef name, const Spec &spec);
  /// The value of a Const op.
  Val constantOf(mlir::Operation *op, const Tensor &tensor);
  /// Lowers as a Handler that Computes, or that Writes so many `targets`.
  Items compute(Visit &visit, function_ref<Items(Visit &)> lowering, size_t targets);
  /// The failure of the visit's own op.
  const Failure *fail(const Visit &visit, std::string reason, bool isMinor = false);
  /// The failures among `items` as one, or null.
  const Failure *failureIn(ArrayRef<Item> items);
  /// Whether `item` is missing because it is made from one of `textInputs`.
  bool comesFromText(const Item &item) const;

  ModuleFacts &module;
  Store store;
  /// The function's inputs.
  Vals inputs;
  /// Its inputs that hold strings.
  SmallVector<const Failure *> textInputs;
  /// What it writes to a checkpoint and reads from one, by name. They become outputs and inputs.
  std::map<std::string, Item> saved;
  std::map<std::string, Val> restored;
  /// Of the variables that have one.
  llvm::DenseMap<Cell, mlir::Attribute> layouts;
  /// Writes to variables that could not be told.
  SmallVector<const Failure *> lostWrites;
  /// Those of the loop whose body is being lowered, or null.
  LoopFindings *enclosing = nullptr;

private:
  using Frame = llvm::DenseMap<mlir::Value, Item>;

  mlir::Region &functionOf(mlir::Attribute callee) const;
  /// Binds the arguments of `region` in the current frame, and gives its first op.
  mlir::Operation *enter(mlir::Region &region, const Items &arguments);
  Items operandsOf(mlir::Operation *op) const;
  void bind(mlir::Value value, const Item &item);
  void bindResults(mlir::Operation *op, const Items &results);
  void forget(mlir::Region &region);
  Items lower(Visit &visit, const Handler *handler);
  Items lowerUnknown(Visit &visit);

  mlir::Operation *start;
  Frame *frame = nullptr;
  llvm::DenseMap<mlir::Operation *, Val> constants;
  /// How many regions and calls are open, and how many of them are on the machine's stack.
  int64_t depth = 0, nesting = 0;
};

} // namespace lathe::tf
