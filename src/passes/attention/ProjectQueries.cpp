// With keys x W' and values x V', a head's scores are (q W) x' and its result is (p x) V'. For a
// class token or a last token, that takes two layers over the whole sequence away.
#include "passes/simplify/Layer.h"
#include "passes/speed/Speed.h"

namespace lathe {
namespace {

/// A dense layer whose result is divided into [..., heads, places, size] for a product.
struct Heads {
  Layer layer;
  int64_t count, places, size;
  /// Whether the product sums over `size`, as for keys, and not over `places`.
  bool areKeys;
};

std::optional<Heads> headsOf(MatMulOp op) {
  auto moved = llvm::dyn_cast_if_present<TransposeOp>(privateSource(op.getRhs(), op));
  auto divided = moved
                     ? llvm::dyn_cast_if_present<ReshapeOp>(privateSource(moved.getInput(), moved))
                     : nullptr;
  mlir::Operation *source = divided ? privateSource(divided.getInput(), divided) : nullptr;
  if (!Layer::isFixed(source) || !isa<DenseOp>(source) || op.getTransposeLhs())
    return std::nullopt;
  Dims from = Val(divided.getInput()).dims(), to = Val(divided.getResult()).dims();
  auto rank = static_cast<int64_t>(to.size());
  if (rank < 3 || ArrayRef(from).drop_back() != ArrayRef(to).drop_back(2) ||
      !allStatic(ArrayRef(to).take_back(3)))
    return std::nullopt;
  Ints perm(moved.getPerm());
  bool isTurned = perm[rank - 2] == rank - 1;
  if (isTurned)
    std::swap(perm[rank - 2], perm[rank - 1]);
  Dims left = Val(op.getLhs()).dims(), right = Val(op.getRhs()).dims();
  if (perm != movingAxis(rank, -2, -3) ||
      ArrayRef(left).drop_back(2) != ArrayRef(right).drop_back(2))
    return std::nullopt;
  return Heads{{source},
               to[rank - 2].value(),
               to[rank - 3].value(),
               to[rank - 1].value(),
               op.getTransposeRhs() != isTurned};
}

bool isSoftmaxOfRows(mlir::Operation *op) {
  auto softmaxOp = llvm::dyn_cast_if_present<SoftmaxOp>(op);
  return softmaxOp && !softmaxOp.getLogarithm() &&
         softmaxOp.getAxis() == Val(softmaxOp.getInput()).rank() - 1;
}

} // namespace

Replacement projectQueries(mlir::Operation *op) {
  // Products of few rows use a kernel badly, so the saving must be large.
  constexpr double kLeastGain = 4;
  auto product = dyn_cast<MatMulOp>(op);
  std::optional<Heads> heads = product ? headsOf(product) : std::nullopt;
  if (!heads)
    return {};
  auto [layer, count, places, size, areKeys] = *heads;
  Val a = product.getLhs(), x = layer.input();
  int64_t queries = a.shape().end()[-2], width = layer.inputs();
  if (queries == kUnknown || kLeastGain * queries * width * (size + places) >
                                 static_cast<double>(places * size) * (width + queries))
    return {};

  Sizes batch = a.sizes().sub(0, a.rank() - 3);
  auto timesInput = [&](Val rows, bool sumsChannels) {
    rows = reshape(rows, join(batch, Sizes{count * queries, rows.size(-1)}));
    Val y = matmul(rows, x, false, sumsChannels);
    return reshape(y, join(batch, Sizes{count, queries, y.size(-1)}));
  };
  Val weights = raiseRank(reshape(layer.weights(), {count, size, width}), a.rank());
  Val y = areKeys ? timesInput(matmul(a, weights), true)
                  : matmul(timesInput(a, false), weights, false, true);
  // The keys' bias adds one number to each row of scores, which softmax does not see.
  if (!layer.bias() || (areKeys && op->hasOneUse() && isSoftmaxOfRows(*op->user_begin())))
    return y;
  Val bias = reshape(layer.bias(), {count, 1, size});
  if (areKeys)
    return y + reduce(Combiner::Sum, a * bias, -1, true);
  return y +
         (isSoftmaxOfRows(a.getDefiningOp()) ? bias : reduce(Combiner::Sum, a, -1, true) * bias);
}

} // namespace lathe
