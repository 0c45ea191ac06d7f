#include "tf/lower/ops/Rows.h"

namespace lathe::tf {

const llvm::StringMap<Lowering> &tensorLowerings() {
  static const llvm::StringMap<Lowering> table = [] {
    llvm::StringMap<Lowering> byName;
    for (auto family :
         {colorRows,   convolutionRows, einsumRows,    elementwiseRows,     indexingRows,
          matrixRows,  movementRows,    networkRows,   poolingRows,         quantizationRows,
          randomRows,  recurrentRows,   reductionRows, resizeRows,          searchRows,
          segmentRows, shapeRows,       signalRows,    statelessRandomRows, warpRows})
      for (const Row &row : family())
        for (StringRef name : llvm::split(row.names, ' '))
          byName[name] = row.lower;
    return byName;
  }();
  return table;
}

} // namespace lathe::tf
