#include "ir/analysis/InferShapes.h"

#include "ir/dialect/Ops.h"
#include "ir/dialect/Program.h"
#include "ir/rewrite/Rewrite.h"
#include "support/Names.h"

namespace lathe {

Spec eitherOf(const Spec &a, const Spec &b, StringRef what) {
  LATHE_REQUIRE(a.dtype == b.dtype && a.rank() == b.rank(),
                "{0} must have one element type and rank, not {1} and {2}", what, typeText(a),
                typeText(b));
  Spec either(a.dtype, a.shape);
  for (auto [dim, other] : llvm::zip(either.shape, b.shape))
    dim = dim == other ? dim : Dim();
  return either;
}

CarriedTypes::CarriedTypes(ArrayRef<Spec> inits, ChangingSizes &changing) : changing(changing) {
  for (const Spec &init : inits)
    specs.emplace_back(init.dtype, init.shape);
  if (changing.values != specs.size())
    changing = {specs.size()};
  for (auto [index, axis] : changing.places)
    if (axis < specs[index].shape.size())
      specs[index].shape[axis] = Dim();
}

void CarriedTypes::applyTo(mlir::Block &block) const {
  for (auto [argument, spec] : llvm::zip(block.getArguments(), specs))
    argument.setType(spec.toType(argument.getContext()));
}

bool CarriedTypes::widen(mlir::Block &body) {
  mlir::ValueRange yielded = body.getTerminator()->getOperands();
  LATHE_REQUIRE(yielded.size() == specs.size(), "a loop over {0} values has a body that gives {1}",
                specs.size(), yielded.size());
  // Each round goes through the whole body, and may find just one more size.
  constexpr int kMaxRounds = 256;
  LATHE_REQUIRE(++rounds <= kMaxRounds, "a loop's sizes still change after {0} iterations",
                kMaxRounds);
  size_t before = changing.places.size();
  for (auto [index, spec, value] : llvm::enumerate(specs, yielded)) {
    Spec either = eitherOf(spec, Spec::of(value.getType()), "a loop's value and its next one");
    for (auto [axis, dim, next] : llvm::enumerate(spec.shape, either.shape))
      if (next.isUnknown() && !dim.isUnknown())
        changing.places.emplace_back(index, axis);
    spec = either;
  }
  return changing.places.size() > before;
}

/// Gives `value` the type `inferred`, but keeps what the old type knew better.
static void improveType(mlir::Value value, const Spec &inferred) {
  if (auto type = llvm::cast<mlir::RankedTensorType>(value.getType());
      !type.getEncoding() && inferred.values.empty() &&
      toDType(type.getElementType()) == inferred.dtype &&
      llvm::equal(type.getShape(), inferred.shape,
                  [](int64_t size, const Dim &dim) { return dim == size; }))
    return;
  Spec old = Spec::of(value.getType());
  LATHE_REQUIRE(old.fits(inferred), "a value of type {0} turns out to be {1}", typeText(old),
                typeText(inferred));
  Spec better = inferred;
  for (auto [dim, known] : llvm::zip(better.shape, old.shape))
    if (!dim.isStatic() && (known.isStatic() || dim.isUnknown()))
      dim = known;
  value.setType(better.toType(value.getContext()));
}

static Spec yieldedSpec(mlir::Region &region, unsigned index) {
  return Spec::of(region.front().getTerminator()->getOperand(index).getType());
}

void refreshTypes(mlir::Operation *op) {
  if (auto computation = dyn_cast<Computation>(op)) {
    for (auto [result, spec] : llvm::zip(op->getResults(), inferSpecs(computation)))
      improveType(result, spec);
  } else if (auto choice = dyn_cast<IfOp>(op)) {
    for (mlir::OpResult result : op->getResults()) {
      unsigned index = result.getResultNumber();
      improveType(result, eitherOf(yieldedSpec(choice.getWhenTrue(), index),
                                   yieldedSpec(choice.getWhenFalse(), index), "both branches"));
    }
  } else {
    for (Val result : op->getResults())
      if (!isa<ConstantOp>(op) || !result.isStatic())
        improveType(result, Spec::of(result.getType()));
  }
}

using Loops = std::map<mlir::Operation *, ChangingSizes>;

static void inferBlock(mlir::Block &block, Loops &loops);

static void inferLoop(WhileOp loop, Loops &loops) {
  mlir::Block &body = loop.getBody().front(), &condition = loop.getCondition().front();
  SmallVector<Spec> inits;
  for (auto [init, argument] : llvm::zip(loop.getInits(), body.getArguments())) {
    Spec &spec = inits.emplace_back(Spec::of(init.getType()));
    for (auto [dim, declared] : llvm::zip(spec.shape, Val(argument).shape()))
      dim = declared == kUnknown ? dim : Dim(declared);
  }
  // What is inferred from a guess that fails must not stay behind.
  SmallVector<std::pair<mlir::Value, mlir::Type>> before;
  body.walk([&](mlir::Block *block) {
    for (mlir::Value value : block->getArguments())
      before.emplace_back(value, value.getType());
    for (mlir::Operation &op : *block)
      for (mlir::Value value : op.getResults())
        before.emplace_back(value, value.getType());
  });
  CarriedTypes carried(inits, loops[loop]);
  do {
    for (auto [value, type] : before)
      value.setType(type);
    carried.applyTo(body);
    inferBlock(body, loops);
  } while (carried.widen(body));
  carried.applyTo(condition);
  inferBlock(condition, loops);
  for (mlir::OpResult result : loop->getResults())
    improveType(result, Spec::of(carried.resultType(result.getResultNumber(), loop.getContext())));
}

static void inferBlock(mlir::Block &block, Loops &loops) {
  for (mlir::Operation &op : block) {
    if (auto loop = dyn_cast<WhileOp>(op)) {
      inferLoop(loop, loops);
      continue;
    }
    for (mlir::Region &region : op.getRegions())
      inferBlock(region.front(), loops);
    try {
      refreshTypes(&op);
    } catch (const Refusal &refusal) {
      refuse("{0} {1}: {2}", kindOf(&op), quoted(sourceName(op.getLoc())), refusal.what());
    }
  }
}

void inferShapes(mlir::Operation *root) {
  forgetSymbols(root);
  root->walk<mlir::WalkOrder::PreOrder>([](Function function) {
    for (mlir::Value argument : function.getArguments())
      improveType(argument, Spec::of(argument.getType()));
    Loops loops;
    inferBlock(function.front(), loops);
    updateType(function);
    return mlir::WalkResult::skip();
  });
}

void forgetSymbols(mlir::Operation *root) {
  auto forget = [](mlir::ValueRange values) {
    for (mlir::Value value : values)
      if (auto type = llvm::cast<mlir::RankedTensorType>(value.getType()); type.getEncoding())
        value.setType(type.dropEncoding());
  };
  root->walk([&](mlir::Operation *op) {
    // The symbols of a function's arguments are given, not derived.
    if (auto function = dyn_cast<Function>(op))
      return updateType(function);
    forget(op->getResults());
    for (mlir::Region &region : op->getRegions())
      forget(region.getArguments());
  });
}

} // namespace lathe
