#include "formats/onnx/read/ops/Rows.h"

namespace lathe::onnx {

Row::Row(StringRef names, Val (*formula)(const Node &))
    : names(names), formula([formula](const Node &n) { return Items{formula(n)}; }) {}

Row::Row(StringRef names, Vals (*formula)(const Node &))
    : names(names), formula([formula](const Node &n) { return asItems(formula(n)); }) {}

Items asItems(const Vals &tensors) { return Items(tensors.begin(), tensors.end()); }

Rows movingLevels(Rows rows) {
  for (Row &row : rows)
    row.movesLevels = true;
  return rows;
}

Val along(Val vector, int64_t axis, int64_t rank) {
  return reshape(vector, join(Sizes{vector.sizes().product()},
                              Sizes(Ints(rank - 1 - normalizeAxis(axis, rank), 1))));
}

Val fromFront(Val indices, const Size &size) {
  LATHE_REQUIRE(isInteger(indices.dtype()), "its indices should be integers");
  return select(less(indices, 0), indices + size.val(indices.dtype()), indices);
}

const llvm::StringMap<Row> &formulas() {
  static const llvm::StringMap<Row> table = [] {
    llvm::StringMap<Row> byName;
    for (auto family :
         {attentionRows, controlRows,   convolutionRows, elementwiseRows, fusedRows,
          indexingRows,  movementRows,  normRows,        packingRows,     poolingRows,
          productRows,   quantizedRows, randomRows,      recurrentRows,   reductionRows,
          samplingRows,  searchRows,    sequenceRows,    shapeRows,       signalRows})
      for (const Row &row : family())
        for (StringRef name : llvm::split(row.names, ' '))
          byName.try_emplace(name.starts_with(".") ? "com.microsoft" + name.str() : name.str(),
                             row);
    return byName;
  }();
  return table;
}

} // namespace lathe::onnx
