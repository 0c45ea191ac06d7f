#include "format/Format.h"
#include "formats/hlo/Encode.h"
#include "formats/hlo/Format.h"
#include "formats/hlo/lower/Lower.h"
#include "formats/hlo/write/Routes.h"
#include "formats/hlo/write/UnknownSizes.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/Passes.h"
#include "passes/loops/Loops.h"
#include "support/Counts.h"

namespace lathe::hlo {
namespace {

Function onlyFunction(mlir::ModuleOp program) {
  LATHE_REQUIRE(llvm::hasSingleElement(program.getOps<Function>()),
                "a program for XLA has one entry point\n"
                "note: convert each signature on its own, with one --signature");
  return *program.getOps<Function>().begin();
}

/// Names are kept where JAX keeps them: in arguments' locations, and in `jax.result_info`.
void writeMain(Function source, mlir::ModuleOp module) {
  mlir::MLIRContext *context = module.getContext();
  auto builder = mlir::OpBuilder::atBlockEnd(module.getBody());
  auto main = Function::create(builder, source.getLoc(), "main", builder.getFunctionType({}, {}));
  mlir::Block *body = main.addEntryBlock();
  for (const Port &input : inputsOf(source))
    body->addArgument(input.spec.toPlainType(context), nameLocation(context, input.name));
  Vals results = Writer(body, source.getLoc())
                     .translate(source.front(), Vals(mlir::ValueRange(body->getArguments())));
  builder.setInsertionPointToEnd(body);
  mlir::func::ReturnOp::create(builder, source.getLoc(), results.values());
  updateType(main);
  main.setAllResultAttrs(llvm::map_to_vector(outputsOf(source), [&](const Port &output) {
    mlir::StringAttr info = builder.getStringAttr(format("result['{0}']", output.name));
    return builder.getDictionaryAttr(builder.getNamedAttr("jax.result_info", info));
  }));
  // The constants that held sizes have become attributes.
  main.walk([](mlir::Operation *op) {
    if (op->getName().getStringRef() == "stablehlo.constant" && op->use_empty())
      op->erase();
  });
}

int64_t countOperations(mlir::ModuleOp module) {
  int64_t count = 0;
  module.walk(
      [&](mlir::Operation *op) { count += op->getNumResults() > 0 && op->getNumOperands() > 0; });
  return count;
}

class XlaTarget : public Target {
public:
  using Encode = void (*)(mlir::ModuleOp, Opener);
  XlaTarget(const ConvertOptions &options, StringRef title, Encode encode)
      : Target(options), title(title), encode(encode) {}

  std::string name() const override { return title.str(); }
  stream::Style streamStyle() const override {
    return {.hasBranches = true, .hasIntegerState = true};
  }

  void checkOptions() const override {
    forbidQuantization();
    forbidCustomRandom();
    forbidOnnxOptions();
  }

  /// The partitioner has placed each op of a mesh's program.
  void addPasses(mlir::OpPassManager &passes, mlir::ModuleOp program) const override {
    if (!options.mesh.empty())
      return buildOptimizer(passes);
    Target::addPasses(passes, program);
    passes.addPass(createBatchLoopStepsPass());
  }

  Unsupported legalize(mlir::ModuleOp program) override {
    eraseDeadOps(program);
    inferShapes(program);
    if (Unsupported unknown = settleUnknownSizes(onlyFunction(program), options.mesh.empty());
        !unknown.empty())
      return unknown;
    return lathe::legalize(program, [](mlir::Operation *op) { return Routes::all().judge(op); });
  }

  void write(mlir::ModuleOp program, StringRef path, OutputFiles &files, Report &report) override {
    mlir::OwningOpRef<mlir::ModuleOp> module = createModule(program.getContext());
    writeMain(onlyFunction(program), *module);
    encode(*module, [&]() -> llvm::raw_ostream & { return files.create(path); });
    report.contents = counted(countOperations(*module), "operation");
  }

private:
  StringRef title;
  Encode encode;
};

std::unique_ptr<Target> createStablehlo(const ConvertOptions &options) {
  return StringRef(options.output).ends_with_insensitive(".mlirbc")
             ? std::make_unique<XlaTarget>(options, "StableHLO artifact", encodeBytecode)
             : std::make_unique<XlaTarget>(options, "StableHLO", encodeText);
}

std::unique_ptr<Target> createHlo(const ConvertOptions &options) {
  return std::make_unique<XlaTarget>(options, "HLO", encodeProto);
}

constexpr TargetKind kTargets[] = {{"stablehlo", {".mlir", ".mlirbc"}, createStablehlo},
                                   {"hlo", {".hlo.pb"}, createHlo}};

} // namespace
} // namespace lathe::hlo

namespace lathe {
extern const Format hloFormat = {.open = hlo::open,
                                 .suffixes = {".jax"},
                                 .targets = hlo::kTargets,
                                 .key = "stablehlo",
                                 .title = "StableHLO, CHLO and MHLO",
                                 .supportedOps = hlo::supportedOps,
                                 .registerDialects = hlo::registerDialects,
                                 .registerPasses = hlo::registerPasses};
} // namespace lathe
