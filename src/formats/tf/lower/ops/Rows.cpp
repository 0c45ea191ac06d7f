#include "formats/tf/lower/ops/Rows.h"

namespace lathe::tf {

Vals usedResults(const Node &node, function_ref<Val(int64_t)> result) {
  Vals results(node.numResults());
  for (auto [index, value] : llvm::enumerate(results))
    if (node.isResultUsed(index))
      value = result(index);
  return results;
}

int64_t fractionBits(DType dtype) {
  return dtype == DType::F64 ? 52 : dtype == DType::F32 ? 23 : dtype == DType::F16 ? 10 : 7;
}

const llvm::StringMap<Lowering> &tensorLowerings() {
  static const llvm::StringMap<Lowering> table = [] {
    llvm::StringMap<Lowering> byName;
    for (auto family : {colorRows,           convolutionRows,      ctcRows,
                        productRows,         elementwiseRows,      indexingRows,
                        matrixRows,          movementRows,         networkRows,
                        poolingRows,         quantizationRows,     raggedRows,
                        randomRows,          recurrentRows,        reductionRows,
                        resizeRows,          searchRows,           segmentRows,
                        shapeRows,           signalRows,           sparseRows,
                        statelessRandomRows, uniformQuantizedRows, xlaRows})
      for (const Row &row : family())
        for (StringRef name : llvm::split(row.names, ' '))
          byName[name] = row.lower;
    return byName;
  }();
  return table;
}

} // namespace lathe::tf
