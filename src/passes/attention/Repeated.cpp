#include "passes/attention/Repeated.h"

namespace lathe {

std::optional<Repeated> repeatedIn(Val x) {
  auto merged = x.getDefiningOp<ReshapeOp>();
  mlir::Operation *spread = merged ? merged.getInput().getDefiningOp() : nullptr;
  if (!llvm::isa_and_present<BroadcastOp, TileOp>(spread))
    return std::nullopt;
  Val wide = merged.getInput(), narrow = raiseRank(spread->getOperand(0), wide.rank());
  Ints grown = range(wide.rank());
  llvm::erase_if(grown, [&](int64_t axis) {
    return narrow.dim(axis) == wide.dim(axis) ||
           (isa<BroadcastOp>(spread) && narrow.dim(axis) != 1);
  });
  if (grown.size() != 1 || narrow.dim(grown[0]) != 1 || wide.shape()[grown[0]] < 2)
    return std::nullopt;
  int64_t copies = wide.shape()[grown[0]];
  if (isa<BroadcastOp>(spread))
    narrow = broadcast(narrow, Sizes(Val(spread->getOperand(1))).with(grown[0], 1));
  Dim inner = product(ArrayRef<Dim>(wide.dims()).drop_front(grown[0] + 1));
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    int64_t size = x.shape()[axis];
    if (size > 0 && size % copies == 0 &&
        product(ArrayRef<Dim>(x.dims()).drop_front(axis + 1)) == inner)
      return Repeated{reshape(narrow, Sizes(Val(merged.getShape())).with(axis, size / copies)),
                      axis, copies};
  }
  return std::nullopt;
}

} // namespace lathe
