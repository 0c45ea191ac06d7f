#include "passes/attention/Repeated.h"

namespace lathe {

std::optional<Repeated> repeatedIn(Val x) {
  auto merged = x.getDefiningOp<ReshapeOp>();
  Val wide = merged ? Val(merged.getInput()) : x;
  mlir::Operation *spread = wide.getDefiningOp();
  if (!llvm::isa_and_present<BroadcastOp, TileOp>(spread))
    return std::nullopt;
  Val narrow = raiseRank(spread->getOperand(0), wide.rank());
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
  // A single head needs no reshape.
  if (!merged)
    return x.rank() == 4 && grown[0] == 1 ? std::optional(Repeated{narrow, 1, copies})
                                          : std::nullopt;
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
