// In an unrolled recurrent layer, each step multiplies its slice of one sequence by the same
// weights.
#include "passes/Passes.h"
#include "passes/loops/Sequences.h"

#include "ir/dialect/Ops.h"

namespace lathe {
namespace {

/// Two directions of four gates each. The bound keeps the search linear.
constexpr int kMaxLayersOnSequence = 8;

/// A product whose input, or the first or last part of it, is a run of rows of a sequence. That is
/// seen as [outer, rows, width].
struct Step {
  DenseOp product;
  int64_t firstRow, rowCount;
  /// The rest of the input.
  Vals others;
};

/// The sequence, its outer size, and the first and the number of columns.
using Layer = std::tuple<mlir::Value, int64_t, int64_t, int64_t>;

std::optional<std::pair<Layer, Step>> stepWith(DenseOp product, Val part, int64_t column,
                                               ArrayRef<Val> others) {
  auto shaped = part.getDefiningOp<ReshapeOp>();
  auto cut = (shaped ? Val(shaped.getInput()) : part).getDefiningOp<SliceOp>();
  if (!cut)
    return std::nullopt;
  Val whole = cut.getInput(), piece = cut.getResult();
  std::optional<Ints> starts = Val(cut.getStarts()).ints();
  Ints axes = range(whole.rank());
  llvm::erase_if(axes, [&](int64_t axis) { return whole.dim(axis) == piece.dim(axis); });
  if (!starts || !whole.isStatic() || !piece.isStatic() || elementCount(piece.shape()) == 0 ||
      axes.size() != 1 || cut.getStrides()[axes[0]] != 1)
    return std::nullopt;
  int64_t axis = axes[0], width = part.shape().back();
  int64_t inner = elementCount(whole.shape().drop_front(axis + 1));
  int64_t begin = (*starts)[axis] * inner, length = piece.shape()[axis] * inner;
  if (begin % width != 0 || length % width != 0 || whole.shape()[axis] * inner % width != 0)
    return std::nullopt;
  return std::pair(Layer{whole, elementCount(whole.shape().take_front(axis)), column, width},
                   Step{product, begin / width, length / width, Vals(others)});
}

std::optional<std::pair<Layer, Step>> stepOf(DenseOp product) {
  Val x = product.getInput(), bias = product.getBias();
  if (!x.isStatic() || !Val(product.getWeights()).constant() || (bias && !bias.constant()))
    return std::nullopt;
  auto joined = x.getDefiningOp<ConcatOp>();
  if (!joined || joined.getAxis() != x.rank() - 1)
    return stepWith(product, x, 0, {});
  Vals parts(joined.getInputs());
  if (auto step = stepWith(product, parts.front(), 0, ArrayRef<Val>(parts).drop_front()))
    return step;
  return stepWith(product, parts.back(), x.shape().back() - parts.back().shape().back(),
                  ArrayRef<Val>(parts).drop_back());
}

/// Each step has constants of its own, as each made its product and its bias into a dense layer.
bool haveSameWeights(DenseOp a, DenseOp b) {
  auto isSame = [](Val x, Val y) {
    return x == y || (x && y && x.constant().isSameView(y.constant()));
  };
  Val x = a.getBias(), y = b.getBias();
  return isSame(a.getWeights(), b.getWeights()) &&
         (isSame(x, y) || (x && y && x.dtype() == DType::F32 &&
                           x.constant().toVector<float>() == y.constant().toVector<float>()));
}

bool batchLayer(const Layer &layer, MutableArrayRef<Step> steps) {
  auto [source, outer, column, width] = layer;
  Val weights = steps.front().product.getWeights(), bias = steps.front().product.getBias();
  int64_t rows = elementCount(Val(source).shape()) / outer / width, used = 0;
  for (const Step &step : steps)
    used += step.rowCount;
  if (steps.size() < 3 || used < rows)
    return false;
  Emitter first(steps.front().product);
  Val all =
      dense(reshape(source, {outer, rows, width}), sliceAxis(weights, 1, column, width), bias);
  Val rest = sliceAxis(weights, 1, column == 0 ? width : 0, weights.shape()[1] - width);
  for (Step &step : steps) {
    Emitter before(step.product);
    Val old = step.product.getResult();
    Val y = reshape(sliceAxis(all, 1, step.firstRow, step.rowCount), old.shape());
    old.replaceAllUsesWith(step.others.empty() ? y : y + dense(concat(step.others, -1), rest));
  }
  return true;
}

} // namespace

bool batchUnrolledSteps(mlir::Operation *root) {
  bool changed = false;
  root->walk([&](mlir::Block *block) {
    llvm::MapVector<Layer, SmallVector<Step, 1>> layers;
    for (DenseOp product : block->getOps<DenseOp>())
      if (auto step = stepOf(product))
        layers[step->first].push_back(step->second);
    for (auto &[layer, steps] : layers)
      for (int round = 0; round < kMaxLayersOnSequence && !steps.empty(); ++round) {
        SmallVector<Step, 1> own, others;
        for (const Step &step : steps)
          (haveSameWeights(step.product, steps[0].product) ? own : others).push_back(step);
        changed |= batchLayer(layer, own);
        steps = std::move(others);
      }
  });
  if (changed)
    mergeEqualOps(root);
  return changed;
}

} // namespace lathe
