// Each file of this folder lowers one family of ops, and lists them as rows.
#pragma once

#include "formats/tf/lower/Node.h"
#include "formulas/Arrays.h"

namespace lathe::tf {

/// `names` are TensorFlow's names, with spaces between, for the ops that share a lowering.
struct Row {
  Row(StringRef names, Val (*lower)(const Node &)) : names(names), lower(lower) {}
  Row(StringRef names, Vals (*lower)(const Node &)) : names(names), lower(lower) {}

  StringRef names;
  Lowering lower;
};
using Rows = std::vector<Row>;

/// For an op with as many results as an attribute says: those that are used, and null for the
/// others.
Vals usedResults(const Node &node, function_ref<Val(int64_t)> result);

/// The bits of a float's fraction.
int64_t fractionBits(DType dtype);

Rows colorRows();
Rows ctcRows();
Rows convolutionRows();
Rows productRows();
Rows elementwiseRows();
Rows indexingRows();
Rows matrixRows();
Rows movementRows();
Rows networkRows();
Rows poolingRows();
Rows quantizationRows();
Rows raggedRows();
Rows randomRows();
Rows recurrentRows();
Rows reductionRows();
Rows resizeRows();
Rows searchRows();
Rows segmentRows();
Rows shapeRows();
Rows signalRows();
Rows sparseRows();
Rows statelessRandomRows();
Rows uniformQuantizedRows();
Rows xlaRows();

} // namespace lathe::tf
