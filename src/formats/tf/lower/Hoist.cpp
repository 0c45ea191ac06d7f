// Moves loop-invariant tf ops out of tf.WhileRegion.
#include "formats/tf/dialect/Dialect.h"
#include "formats/tf/lower/Lower.h"
#include "formats/tf/lower/Node.h"
#include "passes/ProgramPass.h"
#include "passes/loops/Loops.h"

namespace lathe::tf {
namespace {

/// Whether `op` gives the same results for the same operands, and does nothing else.
bool isFunctionOfOperands(mlir::Operation *op) {
  auto holdsNumbers = [](mlir::Type type) {
    auto tensor = dyn_cast<mlir::TensorType>(type);
    return tensor && toDType(tensor.getElementType());
  };
  if (!llvm::all_of(op->getOperandTypes(), holdsNumbers) ||
      op->getName().getDialectNamespace() != "tf")
    return false;
  StringRef kind = op->getName().stripDialect();
  bool isRandom =
      kind.contains("Random") || kind.contains("Multinomial") || kind.contains("Normal");
  return isa<ConstOp>(op) || kind == "Identity" || (tensorLowerings().contains(kind) && !isRandom);
}

/// Whether `op` may refuse some values of its operands, as a gather does an index out of range.
bool mayFail(mlir::Operation *op) {
  static const llvm::StringSet<> kTotal = {
      "Abs",       "Add",      "AddV2",      "BatchMatMulV2", "BiasAdd",      "Cast",     "Const",
      "Cos",       "Equal",    "Exp",        "Greater",       "GreaterEqual", "Identity", "Less",
      "LessEqual", "Log",      "LogicalAnd", "LogicalNot",    "LogicalOr",    "MatMul",   "Maximum",
      "Minimum",   "Mul",      "Neg",        "NotEqual",      "RealDiv",      "Relu",     "Rsqrt",
      "Shape",     "Sigmoid",  "Sin",        "Softmax",       "Sqrt",         "Square",   "Sub",
      "Tanh",      "ZerosLike"};
  // Operands of unknown sizes may turn out not to fit each other.
  auto isStatic = [](mlir::Type type) {
    return llvm::cast<mlir::TensorType>(type).hasStaticShape();
  };
  return !kTotal.contains(op->getName().stripDialect()) ||
         (op->getNumOperands() > 1 && !llvm::all_of(op->getOperandTypes(), isStatic));
}

void hoistFrom(WhileRegionOp loop) {
  mlir::Block &condition = loop.getCond().front(), &body = loop.getBody().front();
  for (auto [init, tested, argument, next] :
       llvm::zip(loop.getInput(), condition.getArguments(), body.getArguments(),
                 body.back().getOperands()))
    if (next == argument && init.getType() == argument.getType() &&
        init.getType() == tested.getType()) {
      for (mlir::BlockArgument inside : {tested, argument})
        inside.replaceUsesWithIf(init, [&](mlir::OpOperand &use) {
          return !isa<YieldOp>(use.getOwner()) || use.getOwner()->getParentOp() != loop;
        });
    }
  hoistInvariants(loop, [](mlir::Operation *op, bool isInCondition) {
    return isFunctionOfOperands(op) && (isInCondition || !mayFail(op));
  });
}

} // namespace

void registerHoisting() {
  mlir::registerPass([] {
    return createProgramPass("tf-hoist-loop-invariants",
                             "Moves invariant work out of tf.WhileRegion",
                             [](mlir::Operation *root) { root->walk(hoistFrom); });
  });
}

} // namespace lathe::tf
