#include "formats/hlo/write/Routes.h"

namespace lathe::hlo {

const Routes &Routes::all() {
  static const Routes routes = [] {
    Routes table;
    for (auto *addFamily : {addElementwiseRoutes, addMovementRoutes, addReductionRoutes,
                            addProductRoutes, addControlRoutes, addCollectiveRoutes})
      addFamily(table);
    return table;
  }();
  return routes;
}

Verdict inFloat32Or(mlir::Operation *op, Verdict otherwise) {
  DType dtype = Val(op->getOperand(0)).dtype();
  return isFloat(dtype) && bitWidth(dtype) == 16 ? Verdict::computeAs(dtype, DType::F32)
                                                 : std::move(otherwise);
}

Verdict Routes::judge(mlir::Operation *op) const {
  if (!llvm::all_of(op->getResults(), [](Val result) { return result.isStatic(); }))
    return Verdict::refuse("its sizes are not known at compile time");
  if (auto row = rows.find(op->getName().getTypeID()); row != rows.end())
    return row->second.judge(op);
  if (!isa<Computation>(op))
    return Verdict::refuse("XLA has no such operation");
  return op->hasTrait<MovesElements>() ? Verdict::decompose()
                                       : inFloat32Or(op, Verdict::decompose());
}

Vals Routes::write(Writer &w, mlir::Operation *op) const {
  auto row = rows.find(op->getName().getTypeID());
  if (row == rows.end() || !row->second.write)
    throw std::logic_error(kindOf(op) + " was not legalized for StableHLO");
  return row->second.write(w, op);
}

} // namespace lathe::hlo
