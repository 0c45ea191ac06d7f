#include "formats/onnx/read/ops/Rows.h"

#include "ir/dialect/Ops.h"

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

Val along(Val vector, int64_t axis, int64_t rank) {
  return reshape(vector, join(Sizes{vector.sizes().product()},
                              Sizes(Ints(rank - 1 - normalizeAxis(axis, rank), 1))));
}

/// It looks at no more ops than `budget`.
static bool holdsPlaces(Val x, int &budget) {
  mlir::Operation *op = x.getDefiningOp();
  if (!op || (x.dtype() != DType::I32 && x.dtype() != DType::I64) || budget-- <= 0)
    return false;
  if (isa<IotaOp, NonzeroOp, ArgReduceOp>(op) || (isa<TopKOp, SortOp>(op) && x == op->getResult(1)))
    return true;
  auto isPlaces = [&](Val operand) { return holdsPlaces(operand, budget); };
  if (definedBy(x, Binary::Div) || definedBy(x, Binary::FloorMod))
    return Val(op->getOperand(1)).splat() > 0 && isPlaces(op->getOperand(0));
  return (isa<CastOp>(op) || op->hasTrait<MovesElements>()) &&
         llvm::all_of(dataOperandsOf(op), isPlaces);
}

bool holdsPlaces(Val x) {
  int budget = 32;
  return holdsPlaces(x, budget);
}

Val fromFront(Val indices, const Size &size) {
  LATHE_REQUIRE(isInteger(indices.dtype()), "its indices should be integers");
  if (holdsPlaces(indices))
    return indices;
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
