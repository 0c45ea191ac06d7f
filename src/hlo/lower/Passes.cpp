#include "hlo/form/Dialects.h"
#include "hlo/form/Normalize.h"
#include "hlo/lower/Lower.h"
#include "hlo/lower/RandomMarkers.h"
#include "ir/Dialect.h"
#include "mlir/Pass/Pass.h"
#include "support/Refusal.h"

namespace lathe::hlo {
namespace {

/// A pass that calls a function on a module of StableHLO.
class ModuleRewrite : public mlir::PassWrapper<ModuleRewrite, mlir::OperationPass<mlir::ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ModuleRewrite)
  using Rewrite = void (*)(mlir::ModuleOp);

  ModuleRewrite(StringRef flag, StringRef summary, Rewrite rewrite)
      : flag(flag), summary(summary), rewrite(rewrite) {}

  StringRef getArgument() const override { return flag; }
  StringRef getDescription() const override { return summary; }

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    addDialects(registry);
    registry.insert<LatheDialect, mlir::func::FuncDialect>();
  }

  void runOnOperation() override {
    try {
      normalize(getOperation());
      rewrite(getOperation());
    } catch (const std::exception &error) {
      mlir::emitError(getOperation().getLoc(), error.what());
      signalPassFailure();
    }
  }

private:
  StringRef flag, summary;
  Rewrite rewrite;
};

void replaceWithProgram(mlir::ModuleOp module) {
  Program program = lowerToLathe(module, {});
  module.getBodyRegion().takeBody(program->getBodyRegion());
  module->setAttrs((*program)->getAttrDictionary());
}

} // namespace

void registerLoweringPasses() {
  auto add = [](StringRef flag, StringRef summary, ModuleRewrite::Rewrite rewrite) {
    mlir::registerPass([=] { return std::make_unique<ModuleRewrite>(flag, summary, rewrite); });
  };
  add("legalize-jax-random", "Give JAX's marked random functions the runtime's generator",
      legalizeRandomMarkers);
  add("hlo-to-lathe", "Lower a module of StableHLO to the lathe dialect", replaceWithProgram);
}

} // namespace lathe::hlo
