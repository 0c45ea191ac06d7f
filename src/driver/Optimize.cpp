#include "driver/Optimize.h"

#include "driver/Formats.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/dialect/Diagnostics.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"
#include "passes/Passes.h"
#include "passes/ProgramPass.h"

namespace lathe {

void registerAllPasses() {
  registerPasses();
  for (const Format *format : formats())
    if (format->registerPasses)
      format->registerPasses();
  mlir::registerCanonicalizer();
  mlir::registerCSE();
  mlir::registerSymbolDCE();
  mlir::registerStripDebugInfo();
  mlir::registerPass([] {
    return createProgramPass(
        "expand-composites",
        "Spells out the operators that would be written as the source has them",
        [](mlir::Operation *program) { expandComposites(program); });
  });
}

void optimize(mlir::ModuleOp program, const Target &target, const ConvertOptions &options,
              std::unique_ptr<mlir::PassInstrumentation> watcher) {
  mlir::PassManager passes(program->getName(), mlir::PassManager::Nesting::Implicit);
  // Emitting checks each op, and verifying would infer all types again after each pass.
  passes.enableVerifier(false);
  expandComposites(program, [&](mlir::Operation *op) { return target.keepsWhole(op); });
  if (options.optimize)
    target.addPasses(passes, program);
  if (!options.passes.empty()) {
    static std::once_flag once;
    std::call_once(once, registerAllPasses);
    std::string errors;
    llvm::raw_string_ostream out(errors);
    if (llvm::failed(mlir::parsePassPipeline(options.passes, passes, out)))
      throw UsageError(format("--passes is malformed: {0}", StringRef(errors).trim()));
  }
  if (watcher)
    passes.addInstrumentation(std::move(watcher));
  refuseOnFailure(program.getContext(), [&] { return passes.run(program); });
}

} // namespace lathe
