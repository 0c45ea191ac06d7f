// Each file of this folder has the formulas of one family of ops, and lists them as rows.
#pragma once

#include "formats/onnx/read/Node.h"
#include "formulas/Arrays.h"
#include "formulas/ChannelsFirst.h"
#include "formulas/Einsum.h"
#include "formulas/Indexing.h"

namespace lathe::onnx {

using Formula = std::function<Items(const Node &)>;

/// `names` are those of the ops that share a formula, with spaces between. One that begins with a
/// dot is in the domain com.microsoft.
struct Row {
  Row(StringRef names, Val (*formula)(const Node &));
  Row(StringRef names, Vals (*formula)(const Node &));
  Row(StringRef names, Items (*formula)(const Node &)) : names(names), formula(formula) {}

  StringRef names;
  Formula formula;
  /// Whether each element of its results is one of its first input's.
  bool movesLevels = false;
};
using Rows = std::vector<Row>;

/// By qualified names.
const llvm::StringMap<Row> &formulas();

Items asItems(const Vals &tensors);
/// The same rows, with `movesLevels` set.
Rows movingLevels(Rows rows);
/// Runs such a formula so that what is known of its input's type and scale holds for its results.
Items moveLevels(Node &n, const Formula &formula);

/// The same row, computed in float32 if its floats all have one type of 16 bits. It is for formulas
/// whose results are in range where their steps need not be.
Row widened(Row row);

// Formulas that several families use.
Val gemm(const Node &n, Val a, Val b, Val c);
Val convolution(const Node &n, Val x, Val filter, Val bias);
Val pooled(const Node &n, Combiner combiner, Val x);
/// The op of that name on `x`, with the parameters that it takes from `next`.
std::function<Val(Val)> activationNamed(StringRef name, function_ref<double(int, double)> next);
Vals recurrentLayer(const Node &n, Val weights, Val recurrentWeights);

Rows attentionRows();
Rows controlRows();
Rows convolutionRows();
Rows elementwiseRows();
Rows fusedRows();
Rows indexingRows();
Rows movementRows();
Rows normRows();
Rows packingRows();
Rows poolingRows();
Rows productRows();
Rows quantizedRows();
Rows randomRows();
Rows recurrentRows();
Rows reductionRows();
Rows samplingRows();
Rows searchRows();
Rows sequenceRows();
Rows shapeRows();
Rows signalRows();

} // namespace lathe::onnx
