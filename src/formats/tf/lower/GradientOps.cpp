// The gradient of broadcasting. TensorFlow computes the axes to sum over from two shapes, so with
// unknown sizes they are no constants.
#include "formats/tf/lower/Walk.h"
#include "formulas/Gradients.h"

namespace lathe::tf {

/// The shape that the op sums its operand down to, if that is what it does.
static Val shapeBeforeBroadcast(const Visit &visit) {
  auto axes = dyn_cast<mlir::OpResult>(visit.op->getOperand(1));
  auto isReshape = [](mlir::Operation *op) { return op->getName().stripDialect() == "Reshape"; };
  if (!axes || axes.getOwner()->getName().stripDialect() != "BroadcastGradientArgs" ||
      visit.tensor(1).ints() ||
      !(visit.node().flag("keep_dims") || llvm::all_of(visit.op->getUsers(), isReshape)))
    return {};
  const Item *shape = visit.walk.itemOf(axes.getOwner()->getOperand(axes.getResultNumber()));
  return shape && shape->as<Val>() ? *shape->as<Val>() : Val();
}

void addGradientOps(Handlers &table) {
  table["Sum"] = {Handler::Kind::Computes, [](Visit &visit) {
                    if (Val shape = shapeBeforeBroadcast(visit))
                      return Items{broadcastGradient(visit.tensor(0), shape)};
                    return Items{tensorLowerings().at("Sum")(Node(visit.op, visit.tensors()))[0]};
                  }};
}

} // namespace lathe::tf
