// Slices are copies, and a kernel is no faster on a wider matrix once it has enough rows. The parts
// also get their own ranges when quantized, and can be cut down or scaled one by one.
#include "passes/simplify/Layer.h"
#include "passes/speed/Speed.h"

namespace lathe {
namespace {

constexpr int64_t kFewestRows = 16, kFewestColumns = 16, kMostParts = 8;

/// The only axis that `op` cuts, by static amounts and without a stride.
std::optional<int64_t> onlyCutAxis(mlir::Operation *op) {
  auto cut = dyn_cast<SliceOp>(op);
  if (!cut || !Val(cut.getStarts()).ints())
    return std::nullopt;
  Val from = cut.getInput(), to = cut.getResult();
  Ints axes = range(from.rank());
  llvm::erase_if(axes, [&](int64_t axis) { return from.dim(axis) == to.dim(axis); });
  if (axes.size() != 1 || !differs(from.dim(axes[0]), to.dim(axes[0])) ||
      cut.getStrides()[axes[0]] != 1)
    return std::nullopt;
  return axes[0];
}

/// Whether all readers of `x` are slices along `axis`, which together take no more than all of it.
bool isReadInParts(Val x, int64_t axis) {
  int64_t parts = 0, taken = 0;
  for (mlir::Operation *user : x.getUsers()) {
    if (++parts > kMostParts || user->getBlock() != x.getParentBlock() || onlyCutAxis(user) != axis)
      return false;
    taken += Val(user->getResult(0)).shape()[axis];
  }
  return taken <= x.shape()[axis];
}

/// Unknown sizes count as many where there is a batch and a sequence.
bool hasManyRows(Val x) {
  IntsRef rows = x.shape().drop_back();
  return llvm::is_contained(rows, kUnknown) ? rows.size() > 1 : elementCount(rows) >= kFewestRows;
}

} // namespace

Replacement splitLayers(mlir::Operation *op) {
  std::optional<int64_t> cutAxis = onlyCutAxis(op);
  // A recurrent cell keeps its one product, by which targets know it.
  if (!cutAxis || !isa<mlir::ModuleOp>(op->getParentOp()->getParentOp()) ||
      !isReadInParts(op->getOperand(0), *cutAxis))
    return {};
  int64_t axis = *cutAxis, start = (*Val(op->getOperand(1)).ints())[axis];
  int64_t count = Val(op->getResult(0)).shape()[axis];

  // On the way from the layer, its channels may be divided among axes, and those transposed.
  Val x = op->getOperand(0);
  auto moved = x.getDefiningOp<TransposeOp>();
  if (moved) {
    axis = moved.getPerm()[axis];
    x = moved.getInput();
  }
  auto divided = x.getDefiningOp<ReshapeOp>();
  auto layer = (divided ? divided.getInput() : x).getDefiningOp<DenseOp>();
  if (!layer || (moved && !x.hasOneUse()) || (divided && !layer->hasOneUse()) ||
      !Layer::isFixed(layer) || !hasManyRows(layer.getInput()))
    return {};
  Dims rows = Val(layer.getResult()).dims(), dims = x.dims();
  rows.pop_back();
  auto lead = static_cast<int64_t>(rows.size());
  if (axis < lead || ArrayRef(dims).take_front(lead) != ArrayRef(rows) ||
      !allStatic(ArrayRef(dims).drop_front(lead)))
    return {};
  Ints whole(x.shape().drop_front(lead)), part = whole;
  part[axis - lead] = count;
  if (elementCount(part) < kFewestColumns ||
      elementCount(whole) != Val(layer.getWeights()).shape()[0])
    return {};

  auto partOf = [&](Val stored) {
    IntsRef rest = stored.shape().drop_front();
    if (axis == lead) {
      int64_t run = elementCount(whole) / whole[0];
      return sliceAxis(stored, 0, start * run, count * run);
    }
    return reshape(sliceAxis(reshape(stored, join(whole, rest)), axis - lead, start, count),
                   join(Ints{elementCount(part)}, rest));
  };
  Val weights = partOf(layer.getWeights());
  Val y = dense(layer.getInput(), weights, layer.getBias() ? partOf(layer.getBias()) : Val());
  y = reshape(y, join(Val(layer.getInput()).sizes().sub(0, lead), Sizes(part)));
  return moved ? transpose(y, moved.getPerm()) : y;
}

} // namespace lathe
