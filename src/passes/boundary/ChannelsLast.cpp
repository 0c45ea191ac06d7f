#include "passes/boundary/ChannelsLast.h"

#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace lathe {
namespace {

/// Which axes of a function's tensors are the same as those that windows slide along.
class Places {
public:
  explicit Places(Function function) {
    function.walk([&](Computation op) {
      Factors factors = op.getFactors();
      llvm::DenseMap<int64_t, Axis> first;
      for (auto [x, axes] : llvm::zip(join(Vals(op->getOperands()), Vals(op->getResults())),
                                      join(factors.operands, factors.results)))
        for (auto [axis, made] : llvm::enumerate(axes))
          if (Axis own = axisOf(x, axis); !made.empty() && !x.constant())
            classes.unionSets(own, first.try_emplace(made.front(), own).first->second);
      if (auto lookup = dyn_cast<GatherOp>(*op); lookup && Val(lookup.getIndices()).rank() == 1)
        classes.unionSets(axisOf(lookup.getInput(), lookup.getAxis()),
                          axisOf(lookup.getResult(), lookup.getAxis()));
      if (op->hasTrait<OnImages>())
        for (Val image : {Val(op->getOperand(0)), Val(op->getResult(0))})
          for (int64_t axis : range(1, image.rank() - 1))
            classes.unionSets(axisOf(image, axis), kSliding);
    });
  }

  bool hasChannelsFirst(Val x) const {
    return x.rank() > 2 && classes.isEquivalent(axisOf(x, x.rank() - 1), kSliding) &&
           !classes.isEquivalent(axisOf(x, 1), kSliding);
  }

private:
  using Axis = std::pair<const void *, size_t>;
  static constexpr Axis kSliding = {};
  static Axis axisOf(Val x, size_t axis) { return {x.getAsOpaquePointer(), axis}; }

  llvm::EquivalenceClasses<Axis> classes;
};

} // namespace

void moveChannelsLast(Function function) {
  Places places(function);
  mlir::Builder builder(function);
  auto order = [&](Val x) { return builder.getDenseI64ArrayAttr(movingAxis(x.rank(), 1, -1)); };
  mlir::Operation *end = function.front().getTerminator();
  for (mlir::OpOperand &output : end->getOpOperands())
    if (Emitter before(end); places.hasChannelsFirst(output.get())) {
      function.setResultAttr(output.getOperandNumber(), kPortOrder, order(output.get()));
      output.set(moveAxis(output.get(), 1, -1));
    }
  for (mlir::BlockArgument input : function.getArguments()) {
    if (!places.hasChannelsFirst(input))
      continue;
    Spec spec = Val(input).spec();
    auto uses = llvm::to_vector(llvm::make_pointer_range(input.getUses()));
    input.setType(
        Spec(spec.dtype, pick(spec.shape, order(input).asArrayRef())).toType(builder.getContext()));
    function.setArgAttr(input.getArgNumber(), kPortOrder, order(input));
    Emitter atStart(&function.front().front());
    Val original = moveAxis(input, -1, 1);
    for (mlir::OpOperand *use : uses)
      use->set(original);
  }
  inferShapes(function);
}

} // namespace lathe
