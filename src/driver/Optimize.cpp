#include "driver/Optimize.h"

#include "driver/Targets.h"
#include "formats/hlo/Format.h"
#include "formats/tf/Format.h"
#include "formats/tflite/Format.h"
#include "formats/tflite/Speed.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/dialect/Diagnostics.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"
#include "passes/Passes.h"
#include "passes/ProgramPass.h"

namespace lathe {

namespace {

struct BreakSubtraction : mlir::PassWrapper<BreakSubtraction, mlir::OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(BreakSubtraction)

  StringRef getArgument() const override { return "test-break-subtraction"; }
  StringRef getDescription() const override {
    return "Turns x - y into y - x, which is wrong, to show that --verify catches it";
  }
  void runOnOperation() override {
    getOperation()->walk([](BinaryOp op) {
      if (op.getFunction() == Binary::Sub)
        op->setOperands({op.getRhs(), op.getLhs()});
    });
  }
};

} // namespace

void registerAllPasses() {
  registerPasses();
  tf::registerPasses();
  hlo::registerPasses();
  tflite::registerPasses();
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
  mlir::PassRegistration<BreakSubtraction>();
}

void optimize(mlir::ModuleOp program, const ConvertOptions &options,
              std::unique_ptr<mlir::PassInstrumentation> watcher) {
  mlir::PassManager passes(program->getName(), mlir::PassManager::Nesting::Implicit);
  // Emitting checks each op, and verifying would infer all types again after each pass.
  passes.enableVerifier(false);
  bool hasTarget = !options.output.empty() || !options.to.empty();
  StringRef target = hasTarget ? chooseTarget(options).name : "";
  // The quantizer works on the ops that spell out a recurrent layer or a source's operator.
  expandComposites(program, [&](mlir::Operation *op) {
    return (target == "tflite" || target == "mlir") &&
           !(isa<RecurrentOp, KeptOp>(op) && options.quantization.mode);
  });
  std::optional<quant::Mode> mode = options.quantization.mode;
  if (options.optimize && target == "tflite" && !mode && tflite::isFromTflite(program)) {
    buildOptimizerThatKeepsSize(passes);
  } else if (options.optimize && target == "tflite") {
    buildOptimizerForLiteRt(passes, mode.has_value());
    tflite::buildTuner(passes, !mode || mode == quant::Mode::Float16);
  } else if (options.optimize) {
    buildOptimizer(passes);
  }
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
