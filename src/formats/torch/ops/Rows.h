// Each file of this folder has the formulas of one family of ops, and lists them as rows.
#pragma once

#include "formats/torch/Node.h"

namespace lathe::torch {

/// `names` are those of the ops that share a formula, with spaces between. It serves all their
/// overloads, and their forms that work in place or copy.
struct Row {
  enum Kind : uint8_t {
    /// In float32 for 16-bit floats, as PyTorch does.
    Computes,
    /// In the types that it is given.
    Exact,
    /// The same, and its results may share the storage of any argument.
    MayShare,
    /// Its results share the storage of its first argument.
    Views,
    /// They do where the strides allow.
    ViewsIfItCan,
    /// They do unless the type or the strides change.
    ViewsIfSame,
  };
  Row(StringRef names, Val (*formula)(const Node &), Kind kind = Computes)
      : names(names), formula([formula](const Node &n) { return Vals{formula(n)}; }), kind(kind) {}
  Row(StringRef names, Vals (*formula)(const Node &), Kind kind = Computes)
      : names(names), formula(formula), kind(kind) {}

  StringRef names;
  std::function<Vals(const Node &)> formula;
  Kind kind;
};
using Rows = std::vector<Row>;

/// Null for an op that is not supported.
const Row *rowFor(const Call &call);
bool isInPlace(const Call &call);
bool takesComplex(const Call &call);
/// Whether its formula is to see a scalar first argument as a vector.
bool liftsScalars(const Call &call);
/// The defaults of an op such as "add.Tensor", for `parseArguments`.
StringRef defaultsText(StringRef op);

/// The first argument of the view `n`, after `value` is written to that view. `viewOf` takes the
/// same view of another tensor.
Val writtenBack(const Node &n, Val value, function_ref<Val(Val)> viewOf);
/// Reduces over the axes `dim`, or over all, and heeds `keepdim`.
Val over(const Node &n, Combiner combiner, Val x);
/// The p-norm along `axes`.
Val lengthOf(Val x, double p, IntsRef axes, bool keepAxes = false);
/// x[..., i, i + offset], along a last axis in place of the two.
Val diagonalOf(Val x, int64_t offset, int64_t rows, int64_t columns);
/// `base` after `value` is written to the places that `viewOf` reads.
Val scatteredBack(Val base, Val value, function_ref<Val(Val)> viewOf);
/// The type in which PyTorch compares the first two arguments.
DType promotedType(const Node &n);
/// Refuses an op whose flag says that the module was exported in training mode.
void requireEvaluation(bool isTraining);

Rows activationRows();
Rows controlRows();
Rows creationRows();
Rows elementwiseRows();
Rows factorizationRows();
Rows gradientRows();
Rows imageRows();
Rows indexingRows();
Rows layerRows();
Rows lossRows();
Rows matrixRows();
Rows movementRows();
Rows poolingRows();
Rows quantizedRows();
Rows randomRows();
Rows recurrentRows();
Rows reductionRows();
Rows searchRows();
Rows signalRows();
Rows storageRows();
Rows viewRows();

} // namespace lathe::torch
