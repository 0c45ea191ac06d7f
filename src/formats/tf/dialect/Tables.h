// What the readers and the lowering agree on about lookup tables.
#pragma once

#include "formats/tf/dialect/Dialect.h"

namespace lathe::tf {

/// The ops that declare one.
constexpr StringRef kTableKinds[] = {"HashTable",
                                     "HashTableV2",
                                     "AnonymousHashTable",
                                     "MutableHashTableV2",
                                     "MutableHashTableOfTensorsV2",
                                     "MutableDenseHashTableV2"};

/// Marks an op that a reader has added to fill a table as the model's loader would.
constexpr StringRef kLoadsTable = "lathe.loads";
/// On a table that the reader could not fill: why not.
constexpr StringRef kLoadFailure = "lathe.load_failure";

/// Whether an op gives the table that it takes first all its contents.
inline bool fillsTable(StringRef kind) {
  return kind.starts_with("InitializeTable") || kind.starts_with("LookupTableImport");
}
inline bool writesTable(StringRef kind) {
  return fillsTable(kind) || kind.starts_with("LookupTableInsert") ||
         kind.starts_with("LookupTableRemove");
}

/// The type of a table's "key_dtype" or "value_dtype", if it is a number.
inline std::optional<DType> tableType(mlir::Operation *table, StringRef name) {
  auto type = table->getAttrOfType<mlir::TypeAttr>(name);
  return type ? toDType(type.getValue()) : std::nullopt;
}
inline bool isTableOfNumbers(mlir::Operation *table) {
  return tableType(table, "key_dtype") && tableType(table, "value_dtype");
}

} // namespace lathe::tf
