#include "passes/ProgramPass.h"

#include "ir/dialect/Dialect.h"
#include "ir/rewrite/RewriteSettled.h"
#include "passes/MergeEqualOps.h"
#include "support/Refusal.h"

namespace lathe {
namespace {

/// Marks a program in which nothing folds, simplifies or merges. As an analysis, it is gone after
/// any pass that does not say otherwise.
struct Settled {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Settled)
  explicit Settled(mlir::Operation *) {}
};

/// It is told whether the program is settled, and says whether it has left it so.
using Run = std::function<bool(mlir::Operation *, bool)>;

class ProgramPass : public mlir::PassWrapper<ProgramPass, mlir::OperationPass<mlir::ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ProgramPass)

  ProgramPass(StringRef flag, StringRef description, Run run)
      : flag(flag), description(description), run(std::move(run)) {}

  StringRef getName() const override { return flag; }
  StringRef getArgument() const override { return flag; }
  StringRef getDescription() const override { return description; }
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    registry.insert<LatheDialect>();
  }

  void runOnOperation() override {
    try {
      if (run(getOperation(), getCachedAnalysis<Settled>().has_value())) {
        getAnalysis<Settled>();
        markAnalysesPreserved<Settled>();
      }
    } catch (const Refusal &refusal) {
      fail(refusal.what());
    } catch (const std::exception &fault) {
      fail(format("internal error in {0}: {1}", flag, fault.what()));
    }
  }

private:
  void fail(StringRef message) {
    mlir::emitError(mlir::UnknownLoc::get(&getContext()), message);
    signalPassFailure();
  }

  StringRef flag, description;
  Run run;
};

bool rewriteUntilSettled(mlir::Operation *root, const RulePass &pass, bool isSettled) {
  // A sweep follows a change through the whole program, so few are needed, and stopping is safe.
  constexpr int kMaxSweeps = 8;
  if (!isSettled)
    mergeEqualOps(root);
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    if ((isSettled && sweep == 0 ? rewriteSettled : rewriteTyped)(root, pass.rule))
      mergeEqualOpsAfterSweep(root);
    else if (pass.overAll && pass.overAll(root))
      mergeEqualOps(root);
    else
      return true;
  }
  return false;
}

} // namespace

std::unique_ptr<mlir::Pass> createProgramPass(StringRef flag, StringRef description,
                                              std::function<void(mlir::Operation *)> run) {
  return std::make_unique<ProgramPass>(flag, description,
                                       [run = std::move(run)](mlir::Operation *root, bool) {
                                         run(root);
                                         return false;
                                       });
}

std::unique_ptr<mlir::Pass> createReportingPass(StringRef flag, StringRef description,
                                                bool (*run)(mlir::Operation *)) {
  return std::make_unique<ProgramPass>(
      flag, description,
      [=](mlir::Operation *root, bool isSettled) { return !run(root) && isSettled; });
}

std::unique_ptr<mlir::Pass> RulePass::create() const {
  return std::make_unique<ProgramPass>(flag, description,
                                       [this](mlir::Operation *root, bool isSettled) {
                                         return rewriteUntilSettled(root, *this, isSettled);
                                       });
}

void RulePass::makeKnown() const {
  mlir::registerPass([this] { return create(); });
}

} // namespace lathe
