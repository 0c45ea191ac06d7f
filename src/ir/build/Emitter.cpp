#include "ir/build/Emitter.h"

#include "ir/analysis/InferShapes.h"
#include "ir/ops/Kernels.h"
#include "ir/rewrite/Fold.h"
#include "support/Job.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

namespace lathe {

static thread_local Emitter *innermost = nullptr;

/// A simplification emits ops, which may simplify in turn all the way up a chain. Past this depth,
/// the rest is left to a sweep.
static constexpr int kMaxSimplifications = 32;
static thread_local int simplifications = 0;

// An op finds its context through its location, which unlike its name is seldom in the cache.
Emitter::Emitter(mlir::Operation *op)
    : builder(op->getName().getContext()), location(op->getLoc()),
      outer(std::exchange(innermost, this)) {
  builder.setInsertionPoint(op);
}

Emitter::Emitter(mlir::Block *block, mlir::Location location)
    : builder(location.getContext()), location(location), outer(std::exchange(innermost, this)) {
  builder.setInsertionPointToEnd(block);
}

Emitter::Emitter(mlir::Location location)
    : builder(current().builder), location(location), outer(std::exchange(innermost, this)) {}

Emitter::~Emitter() { innermost = outer; }

Emitter &Emitter::current() {
  if (!innermost)
    throw std::logic_error("an op was built without an Emitter");
  return *innermost;
}

Vals Emitter::finish(mlir::OperationState &state) {
  Job::checkInterrupt();
  LATHE_REQUIRE(!llvm::is_contained(state.operands, mlir::Value()), "an operand of {0} is missing",
                state.name.stripDialect());
  auto op = llvm::cast<Computation>(builder.create(state));
  llvm::scope_exit erase([&] { op->erase(); });
  for (auto [result, spec] : llvm::zip(op->getResults(), inferSpecs(op)))
    result.setType(spec.toType(context()));
  Emitter before(op);
  if (Replacement folded = fold(op))
    return *folded;
  llvm::SaveAndRestore deeper(simplifications, simplifications + 1);
  if (Replacement simpler = simplifications > kMaxSimplifications ? Replacement() : op.simplify())
    return *simpler;
  erase.release();
  return mlir::ValueRange(op->getResults());
}

namespace {

/// Emits ops again, with values looked up in the blocks that it is within, and then in `outside`.
class Reemitter {
public:
  explicit Reemitter(const mlir::IRMapping &outside) : outside(outside) {}

  Vals block(mlir::Block &source, ArrayRef<Val> arguments) {
    inside.map(source.getArguments(), arguments);
    for (mlir::Operation &original : source.without_terminator()) {
      Emitter located(original.getLoc());
      Vals results = op(&original, lookUp(original.getOperands()));
      inside.map(original.getResults(), results);
    }
    return lookUp(source.getTerminator()->getOperands());
  }

  Vals op(mlir::Operation *original, ArrayRef<Val> operands) {
    if (auto loop = dyn_cast<WhileOp>(original))
      return whileLoop(
          operands, [&](ArrayRef<Val> args) { return block(loop.getCondition().front(), args)[0]; },
          [&](ArrayRef<Val> args) { return block(loop.getBody().front(), args); },
          changing[original]);
    if (auto choice = dyn_cast<IfOp>(original))
      return ifElse(
          operands.front(), [&] { return block(choice.getWhenTrue().front(), {}); },
          [&] { return block(choice.getWhenFalse().front(), {}); });

    // A parsed constant may repeat one element any number of times.
    if (auto fixed = dyn_cast<ConstantOp>(original))
      if (auto repeated = dyn_cast<mlir::SplatElementsAttr>(fixed.getValue());
          repeated && !isSpelledOut(Val(fixed.getResult()).dtype(), repeated.getType().getShape()))
        return constant(toTensor(repeated));

    Emitter &emitter = Emitter::current();
    mlir::OperationState state(emitter.location, original->getName());
    state.operands.append(operands.begin(), operands.end());
    state.addTypes(original->getResultTypes());
    state.addAttributes(original->getAttrs());
    if (isa<Computation>(original))
      return emitter.finish(state);
    // The copy is another value, so it must not share the original's symbols.
    for (mlir::Type &type : state.types) {
      Spec spec = Spec::of(type);
      type = Spec::of(spec.dtype, spec.sizes()).toType(emitter.context());
    }
    return mlir::ValueRange(emitter.builder.create(state)->getResults());
  }

private:
  Vals lookUp(mlir::ValueRange values) const {
    Vals found;
    for (mlir::Value value : values) {
      mlir::Value own = inside.lookupOrNull(value);
      found.push_back(own ? own : outside.lookupOrDefault(value));
    }
    return found;
  }

  const mlir::IRMapping &outside;
  mlir::IRMapping inside;
  std::map<mlir::Operation *, ChangingSizes> changing;
};

} // namespace

Vals reemit(mlir::Operation *op, ArrayRef<Val> operands, const mlir::IRMapping &mapping) {
  return Reemitter(mapping).op(op, operands);
}

Vals reemit(mlir::Block &block, ArrayRef<Val> arguments, const mlir::IRMapping &mapping) {
  return Reemitter(mapping).block(block, arguments);
}

Replacement reemit(mlir::Operation *op, ArrayRef<Val> data, const AxisMap &map) {
  if (op->hasTrait<Pointwise>())
    return reemit(op, data);
  auto computation = dyn_cast<Computation>(op);
  return computation ? computation.rearranged(data, map) : Replacement();
}

} // namespace lathe
