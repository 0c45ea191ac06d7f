#include "formulas/Indexing.h"

#include "ir/dialect/Ops.h"

namespace lathe {

/// It looks at no more ops than `budget`.
static bool holdsPlaces(Val x, int &budget) {
  mlir::Operation *op = x.getDefiningOp();
  if (!op || (x.dtype() != DType::I32 && x.dtype() != DType::I64) || budget-- <= 0)
    return false;
  if (isa<IotaOp, NonzeroOp, ArgReduceOp>(op) || (isa<TopKOp, SortOp>(op) && x == op->getResult(1)))
    return true;
  auto isPlaces = [&](Val operand) { return holdsPlaces(operand, budget); };
  if (definedBy(x, Binary::Div) || definedBy(x, Binary::FloorMod))
    return Val(op->getOperand(1)).splat() > 0 && isPlaces(op->getOperand(0));
  return (isa<CastOp>(op) || op->hasTrait<MovesElements>()) &&
         llvm::all_of(dataOperandsOf(op), isPlaces);
}

bool holdsPlaces(Val x) {
  int budget = 32;
  return holdsPlaces(x, budget);
}

Val fromFront(Val indices, const Size &size) {
  LATHE_REQUIRE(isInteger(indices.dtype()), "its indices should be integers");
  if (holdsPlaces(indices))
    return indices;
  return select(less(indices, 0), indices + size.val(indices.dtype()), indices);
}

Val asRows(Vals columns, const Sizes &shape) {
  for (Val &column : columns)
    column = broadcast(cast(column, DType::I32), shape);
  return stack(columns, -1);
}

static void requireSameRank(Val x, Val indices) {
  LATHE_REQUIRE(indices.rank() == x.rank(), "the indices {0} should have the rank of {1}",
                typeText(indices.spec()), typeText(x.spec()));
}

Val gatherElements(Val x, Val indices, int64_t axis) {
  requireSameRank(x, indices);
  int64_t last = x.rank() - 1;
  x = slice(x, Ints(x.rank()), indices.sizes().with(axis, x.size(axis)));
  indices = moveAxis(fromFront(indices, x.size(axis)), axis, last);
  return moveAxis(gather(moveAxis(x, axis, last), indices, last, last), last, axis);
}

Val elementRows(Val x, Val indices, int64_t axis) {
  requireSameRank(x, indices);
  Vals columns = llvm::map_to_vector(range(x.rank()), [&](int64_t at) {
    return at == axis ? fromFront(indices, x.size(axis)) : iota(indices.size(at), at, x.rank());
  });
  return asRows(columns, indices.sizes());
}

} // namespace lathe
