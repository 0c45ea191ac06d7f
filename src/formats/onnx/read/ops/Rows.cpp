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

Row widened(Row row) {
  row.formula = [formula = std::move(row.formula)](const Node &n) {
    auto holdsFloats = [](const Item &item) { return item.tensor && isFloat(item.tensor.dtype()); };
    DType dtype = n[0].dtype();
    if (!isFloat(dtype) || byteWidth(dtype) != 2 || llvm::any_of(n.items, [&](const Item &item) {
          return holdsFloats(item) && item.tensor.dtype() != dtype;
        }))
      return formula(n);
    auto castAll = [&](Items items, DType to) {
      for (Item &item : llvm::make_filter_range(items, holdsFloats))
        item.tensor = cast(item.tensor, to);
      return items;
    };
    Node wide = n;
    wide.items = castAll(n.items, DType::F32);
    return castAll(formula(wide), dtype);
  };
  return row;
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
