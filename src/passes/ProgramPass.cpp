#include "passes/ProgramPass.h"

#include "ir/Dialect.h"
#include "passes/Passes.h"
#include "support/Refusal.h"

namespace lathe {
namespace {

class ProgramPass : public mlir::PassWrapper<ProgramPass, mlir::OperationPass<mlir::ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ProgramPass)

  ProgramPass(StringRef flag, StringRef description, std::function<void(mlir::Operation *)> run)
      : flag(flag), description(description), run(std::move(run)) {}

  StringRef getName() const override { return flag; }
  StringRef getArgument() const override { return flag; }
  StringRef getDescription() const override { return description; }
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    registry.insert<LatheDialect>();
  }

  void runOnOperation() override {
    try {
      run(getOperation());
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
  std::function<void(mlir::Operation *)> run;
};

} // namespace

std::unique_ptr<mlir::Pass> createProgramPass(StringRef flag, StringRef description,
                                              std::function<void(mlir::Operation *)> run) {
  return std::make_unique<ProgramPass>(flag, description, std::move(run));
}

void rewriteUntilSettled(mlir::Operation *root, Rule rule) {
  // A sweep follows a change through the whole program, so few are needed, and stopping is safe.
  constexpr int kMaxSweeps = 8;
  mergeEqualOps(root);
  for (int sweep = 0; sweep < kMaxSweeps && rewrite(root, rule); ++sweep)
    mergeEqualOps(root);
}

std::unique_ptr<mlir::Pass> RulePass::create() const {
  return createProgramPass(flag, description,
                           [this](mlir::Operation *root) { rewriteUntilSettled(root, rule); });
}

void RulePass::makeKnown() const {
  mlir::registerPass([this] { return create(); });
}

} // namespace lathe
