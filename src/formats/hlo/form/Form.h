// The one form that StableHLO has in memory, whichever encoding it came from or goes to.
//
// A module holds func.func, func.call and func.return, and generic ops with the names that
// StableHLO, CHLO and Shardy give them today: mhlo.add is stablehlo.add, and mhlo.erf is chlo.erf.
// Types are builtin tensors and tuples, with signed integers signless. A region has one block,
// which ends in stablehlo.return and may use values from outside. Readers check that values are
// defined before their uses, and the counts of operands, results and regions of the ops in
// OpTable.cpp. They check no types.
//
// Attributes have StableHLO's names, are never properties, and are all builtin:
//   integer, flag, number   IntegerAttr of any width, BoolAttr, FloatAttr
//   list of integers        DenseI64ArrayAttr; window_reversal too, as 0 and 1
//   table of integers       ArrayAttr of rows: padding, replica_groups, source_target_pairs
//   enum                    StringAttr, as in "EQ"; precision_config is an ArrayAttr of them
//   struct                  DictionaryAttr with StableHLO's field names; a channel_handle has
//                           `handle` and `type`, and a convolution's dimension_numbers have
//                           input_batch_dimension, kernel_spatial_dimensions and so on
//   function                FlatSymbolRefAttr; called_computations is an ArrayAttr of them
//   a constant's value      what toAttribute gives and toTensor takes; dense elements for a type
//                           that has no DType
//   Shardy's attributes     OpaqueAttr of the sdy dialect, which holds their text
// One that has its default value may be absent, and so may an empty list in a struct. An absent
// list of strides or dilations means ones, and absent padding zeros.
#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "support/LLVM.h"

namespace lathe::hlo {

/// An empty module. It loads the dialects of the form.
mlir::OwningOpRef<mlir::ModuleOp> createModule(mlir::MLIRContext *context);

mlir::Type tokenType(mlir::MLIRContext *context);
bool isToken(mlir::Type type);

mlir::ArrayAttr tableAttribute(ArrayRef<Ints> rows, mlir::MLIRContext *context);

/// A table as text and bytecode hold it: a matrix, in which -1 fills the shorter rows.
struct Grid {
  int64_t rows, columns;
  Ints elements;
};
/// `name` is the attribute's, which decides how wide a table of no rows is.
Grid toGrid(ArrayRef<Ints> table, StringRef name);

/// The attributes of an op, or the fields of a struct. Each accessor refuses one of another kind,
/// and one that is absent and has no `otherwise`.
class Fields {
public:
  Fields(mlir::Operation *op) : dictionary(op->getAttrDictionary()) {}
  /// A null dictionary has no fields.
  Fields(mlir::DictionaryAttr dictionary) : dictionary(dictionary) {}

  /// Null if absent.
  mlir::Attribute get(StringRef name) const { return dictionary ? dictionary.get(name) : nullptr; }
  bool has(StringRef name) const { return static_cast<bool>(get(name)); }

  int64_t integer(StringRef name, std::optional<int64_t> otherwise = {}) const;
  double number(StringRef name) const;
  bool flag(StringRef name, bool otherwise = false) const;
  /// A string, an enum or the name of a function.
  StringRef text(StringRef name, std::optional<StringRef> otherwise = {}) const;
  /// Empty if absent. It takes dense elements too, as a custom call may have.
  Ints ints(StringRef name) const;
  /// Exactly `count` integers, which are all `otherwise` if the list is absent or empty.
  Ints ints(StringRef name, int64_t count, int64_t otherwise) const;
  /// Empty if absent.
  SmallVector<Ints> table(StringRef name) const;
  /// With no fields if absent.
  Fields fields(StringRef name) const;

private:
  mlir::DictionaryAttr dictionary;
};

} // namespace lathe::hlo
