#include "ir/analysis/Match.h"

namespace lathe {

bool computes(mlir::Operation *op, ArrayRef<Unary> functions) {
  auto unary = llvm::dyn_cast_if_present<UnaryOp>(op);
  return unary && llvm::is_contained(functions, unary.getFunction());
}

bool computes(mlir::Operation *op, ArrayRef<Binary> functions) {
  auto binary = llvm::dyn_cast_if_present<BinaryOp>(op);
  return binary && llvm::is_contained(functions, binary.getFunction());
}

std::optional<Combiner> combinerOf(mlir::Operation *op) {
  if (!op)
    return std::nullopt;
  return llvm::TypeSwitch<mlir::Operation *, std::optional<Combiner>>(op)
      .Case<ReduceOp, ArgReduceOp, ScanOp, ScatterOp, PoolOp>(
          [](auto op) { return op.getCombiner(); })
      .Default(std::nullopt);
}

} // namespace lathe
