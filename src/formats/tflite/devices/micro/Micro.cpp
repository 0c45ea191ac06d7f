#include "formats/tflite/devices/micro/Micro.h"

#include "formats/tflite/devices/micro/Fit.h"
#include "formats/tflite/devices/micro/Kernels.h"
#include "formats/tflite/devices/micro/Loops.h"
#include "formats/tflite/devices/micro/Operators.h"
#include "formats/tflite/devices/micro/Routes.h"
#include "ir/dialect/CompositeOps.h"
#include "passes/ProgramPass.h"
#include "passes/legalize/types/SplitComplex.h"
#include "quantize/Options.h"

namespace lathe::tflite::writer::micro {

void Microcontroller::checkOptions() const {
  if (std::optional<quant::Mode> mode = options.quantization.mode;
      mode && !quant::hasIntegerActivations(*mode))
    throw UsageError(lathe::format("{0} has no kernels for small weights beside float activations\n"
                                   "note: use --quantize int8 or int16",
                                   profile().name));
}

void Microcontroller::adaptPorts(mlir::ModuleOp program) const {
  LATHE_REQUIRE(llvm::hasSingleElement(program.getOps<Function>()),
                "TFLite Micro runs one signature\nnote: choose it with --signature");
}

std::optional<bool> Microcontroller::keepsWhole(mlir::Operation *op) const {
  return isa<DetectOp>(op);
}

/// The quantizer keeps only the grids of its own type.
void Microcontroller::addPasses(mlir::OpPassManager &passes) const {
  if (options.quantization.mode)
    passes.addPass(createProgramPass("sign-bytes", "Makes int8 of quantized uint8", signBytes));
}

void Microcontroller::prepare(mlir::ModuleOp program) const {
  program->removeAttr(kDynamicRange);
  splitComplex(program, [](mlir::Operation *) { return false; });
  narrowInt64(program);
  signBytes(program);
}

void Microcontroller::rewrite(Graph &graph) const {
  for (Subgraph &subgraph : graph.subgraphs)
    mendOperators(subgraph);
}

namespace {

class Micro : public Microcontroller {
public:
  using Microcontroller::Microcontroller;

  const Profile &profile() const override { return kMicro; }

  std::optional<bool> keepsWhole(mlir::Operation *op) const override {
    auto layer = dyn_cast<RecurrentOp>(op);
    return layer ? fusesLstms() && hasKernel(layer, options.quantization.mode.has_value())
                 : Microcontroller::keepsWhole(op);
  }

  bool replacesOptimizer(mlir::OpPassManager &passes) const override {
    buildOptimizerForMemory(passes, options.quantization.mode.has_value(), fusesLstms());
    return true;
  }

  Route route(mlir::Operation *op) const override {
    if (auto foreign = dyn_cast<CustomOp>(op); foreign && !builtinCodeOf(op))
      return Verdict::refuse("what a custom kernel needs of the arena is not known");
    if (!isa<Computation>(op) || op->hasTrait<Composite>() || op->getNumOperands() == 0)
      return std::nullopt;
    Route found;
    for (auto *family : {routeEmpty, routeIntegers, routeMath})
      found = found ? found : family(op);
    return found;
  }

  void rewrite(Graph &graph) const override {
    Microcontroller::rewrite(graph);
    Unsupported found;
    for (const Subgraph &subgraph : graph.subgraphs)
      for (const Operator &op : subgraph.operators)
        for (Id id : op.outputs)
          if (llvm::is_contained(subgraph[id].shape, 0))
            found.add({.kind = schema::EnumNameBuiltinOperator(op.code),
                       .name = subgraph[id].name,
                       .reason = "its result has no elements"});
    found.refuseIfAny("TFLite Micro kernel");
  }

  std::optional<int64_t> planMemory(Graph &graph) const override {
    return fitArena(graph, options.memory, options.optimize);
  }

private:
  bool fusesLstms() const {
    return options.optimize && options.quantization.mode != quant::Mode::Int16;
  }
};

} // namespace
} // namespace lathe::tflite::writer::micro

namespace lathe::tflite::writer {

std::unique_ptr<Device> createMicro(const ConvertOptions &options) {
  return std::make_unique<micro::Micro>(options);
}

} // namespace lathe::tflite::writer
