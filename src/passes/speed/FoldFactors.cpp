#include "passes/simplify/Layer.h"
#include "passes/speed/Speed.h"

namespace lathe {

/// `x` times `factor`, if the weights of a layer at most `depth` ops before `user` can take it in.
static Val scaledAtSource(Val x, mlir::Operation *user, Val factor, int64_t depth) {
  mlir::Operation *source = privateSource(x, user);
  if (Layer::isFixed(source)) {
    Layer layer{source};
    Val weights = layer.weights() * factor;
    return layer.with(layer.input(), weights, layer.bias() ? layer.bias() * factor : Val());
  }
  if (depth == 0 || !llvm::isa_and_present<MatMulOp, ReshapeOp, TransposeOp>(source))
    return {};
  Vals operands(source->getOperands());
  for (Val &operand : MutableArrayRef<Val>(operands).take_front(isa<MatMulOp>(source) ? 2 : 1))
    if (Val scaled = scaledAtSource(operand, source, factor, depth - 1)) {
      operand = scaled;
      return reemit(source, operands)[0];
    }
  return {};
}

Replacement foldFactors(mlir::Operation *op) {
  constexpr int64_t kDepth = 5;
  std::optional<Affine> affine = Affine::of(op);
  if (!affine || affine->shift || affine->largestConstant() != 1)
    return {};
  return scaledAtSource(affine->input, op, reshape(affine->scale, {}), kDepth);
}

} // namespace lathe
