#include "ir/rewrite/Rewrite.h"
#include "passes/legalize/PoolNan.h"
#include "passes/simplify/Layer.h"
#include "quantize/activations/Roles.h"
#include "quantize/condition/Condition.h"

namespace lathe::quant {
namespace {

/// An average pool keeps its input's grid, where a mean has a finer one of its own.
Val poolAsMean(PoolOp op) {
  Val x = op.getInput();
  bool isGlobal = x.shape().drop_front().drop_back() == op.getExtent();
  if (op.getCombiner() != Combiner::Mean || !isGlobal || Window::of(op).isPadded())
    return {};
  return reduce(Combiner::Mean, x, IntsRef(range(x.rank() - 1)).drop_front(), true);
}

/// `op` as a scale and a shift for each channel, if it is that.
std::optional<Affine> affineOf(mlir::Operation *op) {
  std::optional<Affine> affine = Affine::of(op);
  return affine && affine->input.rank() > 0 && affine->isPerChannel() ? affine : std::nullopt;
}

/// A run of arithmetic that scales each channel is one depthwise layer. That rounds once, holds its
/// constants exactly where MUL and ADD have 8 bits for them, and can be equalized.
Val affineAsLayer(mlir::Operation *op) {
  constexpr int kLongestRun = 8;
  Val y = op->getResult(0);
  std::optional<Affine> whole = affineOf(op);
  if (!whole || (y.hasOneUse() && affineOf(*y.user_begin())))
    return {};
  int length = 1;
  for (; length < kLongestRun && whole->input.hasOneUse(); ++length) {
    std::optional<Affine> inner = affineOf(whole->input.getDefiningOp());
    if (!inner)
      break;
    whole = whole->after(*inner);
  }
  int64_t channels = y.shape().back();
  if (length == 1 || !whole->scale || whole->scale.splat() || channels < 2 ||
      (y.rank() != 4 && !y.isStatic()))
    return {};
  Val image = y.rank() == 4
                  ? whole->input
                  : reshape(whole->input, {1, 1, elementCount(y.shape().drop_back()), channels});
  Tensor shift = whole->shift ? whole->shift.constant() : Tensor::zeros(DType::F32, {});
  Val bias = constant(shift.reshape({shift.size()}).broadcast({channels}).dense());
  Val result =
      conv(image, reshape(whole->scale, {channels, 1, 1, 1}), Window::plain(2), channels, bias);
  return y.rank() == 4 ? result : reshape(result, y.shape());
}

/// The first channel of `op`, if it is a slice that takes a static run of the last axis only.
std::optional<int64_t> firstChannelOf(mlir::Operation *op) {
  auto part = dyn_cast<SliceOp>(op);
  std::optional<Ints> starts = part ? Val(part.getStarts()).ints() : std::nullopt;
  if (!starts || llvm::any_of(part.getStrides(), [](int64_t stride) { return stride > 1; }))
    return std::nullopt;
  Val x = part.getInput(), y = part.getResult();
  Dims before = x.dims(), after = y.dims();
  bool takesRest = ArrayRef(before).drop_back() == ArrayRef(after).drop_back();
  return takesRest && y.shape().back() > 0 ? std::optional(starts->back()) : std::nullopt;
}

/// A dense layer that is only read in parts, such as queries, keys and values, is a layer for each,
/// so that each has its own range.
void splitLayer(DenseOp layer) {
  Val weights = layer.getWeights(), bias = layer.getBias();
  if (!weights.constant() || (bias && !bias.constant()) ||
      !llvm::all_of(layer->getUsers(), firstChannelOf))
    return;
  int64_t taken = 0;
  for (mlir::Operation *part : layer->getUsers())
    taken += Val(part->getResult(0)).shape().back();
  if (taken > weights.shape().front())
    return;
  Emitter before(layer);
  for (mlir::Operation *part : layer->getUsers()) {
    auto rows = [&](Val all) {
      int64_t count = Val(part->getResult(0)).shape().back();
      return all ? constant(all.constant().slice(0, firstChannelOf(part).value(), count)) : all;
    };
    part->getResult(0).replaceAllUsesWith(dense(layer.getInput(), rows(weights), rows(bias)));
  }
}

} // namespace

void preferIntegerKernels(mlir::Operation *root, DType dtype) {
  bool isInt8 = dtype == DType::I8;
  auto rewriteFloats = [&](function_ref<Val(mlir::Operation *)> rule) {
    rewrite(root, [&](mlir::Operation *op) -> Replacement {
      bool isFloat = op->getNumResults() == 1 && Val(op->getResult(0)).dtype() == DType::F32;
      return isFloat ? rule(op) : Val();
    });
  };
  // A grid has no level for NaN.
  stopHidingNan(root);
  if (isInt8)
    root->walk(splitLayer);
  rewriteFloats([&](mlir::Operation *op) {
    if (computes(op, Unary::Neg))
      return mul(op->getOperand(0), -1);
    if (computes(op, Binary::Div) && Val(op->getOperand(1)).constant())
      return mul(op->getOperand(0), div(1, op->getOperand(1)));
    auto window = dyn_cast<PoolOp>(op);
    return window && isInt8 ? poolAsMean(window) : Val();
  });
  if (isInt8)
    rewriteFloats(affineAsLayer);
}

} // namespace lathe::quant
