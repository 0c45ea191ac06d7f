#include "ncnn/write/Prepare.h"

#include "ir/Rewrite.h"
#include "ncnn/write/Routes.h"
#include "passes/Passes.h"

namespace lathe::ncnn {

static bool fixBatch(Function function) {
  bool changed = false;
  for (Val input : function.getArguments()) {
    Spec spec = input.spec();
    if (spec.rank() == 0 || spec.dim(0).isStatic())
      continue;
    spec.shape.front() = 1;
    input.setType(spec.toType(function.getContext()));
    changed = true;
  }
  if (changed)
    inferShapes(function);
  return changed;
}

void optimizeAgain(mlir::ModuleOp program) {
  mlir::PassManager passes(program->getName(), mlir::PassManager::Nesting::Implicit);
  passes.enableVerifier(false);
  buildOptimizer(passes);
  LATHE_REQUIRE(succeeded(passes.run(program)),
                "the model does not work with a batch of 1\nnote: {0}", kFixShapes);
}

Function withOneSample(mlir::ModuleOp program) {
  LATHE_REQUIRE(llvm::hasSingleElement(program.getOps<Function>()),
                "an ncnn model has one signature\nnote: choose it with --signature");
  Function function = *program.getOps<Function>().begin();
  if (fixBatch(function)) {
    optimizeAgain(program);
    program->setAttr(kHadUnknownBatch, mlir::UnitAttr::get(program.getContext()));
  }
  return function;
}

/// What `ids` was made from, if that is the same wherever it lies in [0, `rows`). Otherwise null.
static Val unguarded(Val ids, int64_t rows) {
  if (auto choice = ids.getDefiningOp<SelectOp>()) {
    BinaryOp test = definedBy(choice.getCondition(), Binary::Less);
    bool wraps = test && Val(test.getRhs()).splat() == 0 && test.getLhs() == choice.getWhenFalse();
    return wraps ? choice.getWhenFalse() : Val();
  }
  if (auto limit = ids.getDefiningOp<BinaryOp>()) {
    std::optional<double> bound = Val(limit.getRhs()).splat();
    bool isIdle =
        bound && ((limit.getFunction() == Binary::Max && *bound <= 0) ||
                  (limit.getFunction() == Binary::Min && *bound + 1 >= static_cast<double>(rows)));
    return isIdle ? limit.getLhs() : Val();
  }
  auto move = ids.getDefiningOp<ReshapeOp>();
  return move ? move.getInput() : Val();
}

void trustIds(Function function) {
  rewrite(function, [](mlir::Operation *op) -> Replacement {
    auto lookup = dyn_cast<GatherOp>(op);
    if (!lookup || !Val(lookup.getInput()).constant() || lookup.getAxis() != 0)
      return {};
    Val table = lookup.getInput(), ids = lookup.getIndices(), source = ids;
    while (source && !integerInput(source))
      source = unguarded(source, table.shape().front());
    if (!source || integerInput(ids) || !(product(source.dims()) == product(ids.dims())))
      return {};
    assume(op, "token ids are in range; a negative one does not count from the end");
    return gather(table, reshape(source, ids.sizes()));
  });
}

void flattenBranches(Function function) {
  rewrite(function, [](mlir::Operation *op) -> Replacement {
    auto branch = dyn_cast<IfOp>(op);
    if (!branch || !llvm::all_of(op->getResults(), [](Val y) { return y.isStatic(); }))
      return {};
    Vals results = reemit(branch.getWhenTrue().front(), {});
    for (auto [result, other] : llvm::zip(results, reemit(branch.getWhenFalse().front(), {})))
      result = select(branch.getPredicate(), result, other);
    return results;
  });
}

} // namespace lathe::ncnn
