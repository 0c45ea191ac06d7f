#include "ir/dialect/CompositeOps.h"

#include "ir/rewrite/Rewrite.h"

#define GET_OP_CLASSES
#include "ir/CompositeOps.cpp.inc"

namespace lathe {

void registerCompositeOps(LatheDialect &dialect) {
  dialect.addOperations<
#define GET_OP_LIST
#include "ir/CompositeOps.cpp.inc"
      >();
}

llvm::LogicalResult verifyComposite(Computation op) {
  if (llvm::failed(verifyComputation(op)))
    return llvm::failure();
  if (size_t count = inferSpecs(op).size(); count != op->getNumResults())
    return op->emitOpError() << "gives " << count << " results, not " << op->getNumResults();
  return llvm::success();
}

Specs KeptOp::infer(Shapes op) {
  LATHE_REQUIRE(op.getArity() > 0 && op.getArity() < std::ssize(op.getValues()),
                "it needs operands and results");
  return Specs(op.getValues().drop_front(op.getArity()));
}

Replacement KeptOp::decompose() { return Vals(getValues().drop_front(getArity())); }

Replacement KeptOp::simplify() {
  Replacement results = decompose();
  return llvm::all_of(*results, [](Val y) { return y.getDefiningOp<ConstantOp>(); })
             ? results
             : Replacement();
}

void expandComposites(mlir::Operation *root, function_ref<bool(mlir::Operation *)> keeps) {
  llvm::DenseSet<mlir::Operation *> chosen;
  root->walk([&](mlir::Operation *op) {
    if (op->hasTrait<Composite>() && !(keeps && keeps(op)))
      chosen.insert(op);
  });
  if (!chosen.empty())
    rewrite(root, [&](mlir::Operation *op) {
      return chosen.erase(op) ? llvm::cast<Computation>(op).decompose() : Replacement();
    });
}

} // namespace lathe
