// The contents of variables and tensor arrays. The walk follows them as plain values, so reads and
// writes stay in order, and a function touches real state only at its start and its end.
#pragma once

#include "formats/tf/lower/Item.h"

#include <map>

namespace lathe::tf {

struct Variable {
  std::string name;
  /// The op that declares it.
  mlir::Operation *op;
  /// Null if the model does not hold it.
  Tensor initial;
  /// The sizes that the model promises, each perhaps kUnknown. Absent for an unknown rank.
  std::optional<Ints> declared;
  /// The type of all the values that it takes. Absent while it is taken to be constant.
  Spec state;
};

/// A module's variables. The cell of each is its place among them.
class VariableTable {
public:
  explicit VariableTable(mlir::ModuleOp module);

  Cell cellOf(mlir::Operation *declaration) const { return cells.at(declaration); }

  std::vector<Variable> all;
  /// Whether any op writes a lookup table, other than to load it.
  bool changesTables = false;

private:
  llvm::DenseMap<mlir::Operation *, Cell> cells;
};

class Store {
public:
  /// The cells that were written since the function began.
  using Contents = std::map<Cell, Item>;

  /// The first values of variables are emitted before `start`.
  Store(const VariableTable &variables, Failures &failures, mlir::Operation *start)
      : variables(variables), failures(failures), start(start), next(variables.all.size()) {}

  /// Null for a cell of another kind.
  const Variable *variableAt(Cell cell) const;
  Cell add(Item item);
  Item read(Cell cell);
  void write(Cell cell, Item item) { contents[cell] = std::move(item); }
  /// The cells that existed at `before`, and hold something else now.
  SmallVector<Cell> changedSince(const Contents &before);

  Contents contents;
  /// What the variables that the function asked for held when it began.
  Contents first;

private:
  const VariableTable &variables;
  Failures &failures;
  mlir::Operation *start;
  Cell next;
};

} // namespace lathe::tf
