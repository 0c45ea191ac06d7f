// LiteRT's GPU accelerator. It takes more than is listed here, and computes some of that wrongly.
#include "formats/tflite/devices/Device.h"
#include "formats/tflite/devices/gpu/Routes.h"
#include "ir/dialect/CompositeOps.h"
#include "passes/Passes.h"
#include "passes/legalize/types/NarrowIntegers.h"
#include "passes/legalize/types/SplitComplex.h"
#include "passes/loops/Loops.h"
#include "passes/speed/Speed.h"
#include "quantize/Options.h"
#include "support/Names.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

Profile makeProfile() {
  Profile profile{.name = "LiteRT GPU", .forAll = {.integers = kBytes, .maxRank = 4}};
  auto add = [&](TypeSet types, std::initializer_list<Code> codes) {
    for (Code code : codes) {
      profile.only.push_back(code);
      profile.forEach[code] = {.types = types};
    }
  };
  add({F32}, {ABS, ATAN2, CEIL, COS, ELU, EXP, FLOOR, GELU, HARD_SWISH, LEAKY_RELU, LOG, LOGISTIC});
  add({F32}, {POW, PRELU, RELU, RELU6, RELU_N1_TO_1, ROUND, RSQRT, SIN, SQRT, SQUARE, TANH});
  add({F32}, {AVERAGE_POOL_2D, BATCH_MATMUL, CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED});
  add({F32}, {MAX_POOL_2D, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, TRANSPOSE_CONV});
  add({F32}, {DEPTH_TO_SPACE, MEAN, MIRROR_PAD, PAD, SOFTMAX, SPACE_TO_DEPTH});
  add({F32}, {QUANTIZE, SQUARED_DIFFERENCE});
  add({F32, I32}, {ADD, DIV, MAXIMUM, MINIMUM, MUL, NEG, SIGN, SUB, TILE});
  add({F32, I32}, {GREATER, GREATER_EQUAL, LESS, LESS_EQUAL});
  add({F32, I32}, {REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, SUM});
  add({I32}, {FLOOR_DIV, FLOOR_MOD, RIGHT_SHIFT});
  add({Bool}, {LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR, REDUCE_ALL, REDUCE_ANY});
  add({F32, I32, Bool}, {CONCATENATION, DYNAMIC_UPDATE_SLICE, EQUAL, NOT_EQUAL, SELECT_V2, SLICE});
  add({F32, I32, Bool}, {GATHER, STRIDED_SLICE, TRANSPOSE});
  add({F32, F16, I32, Bool, I8, U8, I16, U16}, {CAST, DEQUANTIZE, RESHAPE});
  return profile;
}

void requirePortsFit(Function function) {
  auto require = [](StringRef role, const Port &port) {
    const Spec &spec = port.spec;
    StringRef lack = spec.rank() > 4                       ? "tensors of more than four axes"
                     : llvm::is_contained(spec.sizes(), 0) ? "tensors without elements"
                     : TypeSet{F32, F16, I32, I8, U8, Bool}.has(spec.dtype) ? ""
                                                                            : "ports of that type";
    LATHE_REQUIRE(lack.empty(), "the {0} {1} is {2}, and the GPU accelerator has no {3}{4}", role,
                  quoted(port.name), typeText(spec), lack,
                  spec.dtype == I64 ? "\nnote: to make it int32, pass --allow-narrowing" : "");
  };
  for (const Port &port : inputsOf(function))
    require("input", port);
  for (const Port &port : outputsOf(function))
    require("output", port);
}

class Gpu : public Device {
public:
  using Device::Device;

  const Profile &profile() const override {
    static const Profile kProfile = makeProfile();
    return kProfile;
  }

  /// Only a hybrid layer keeps its weights small here, but a CPU rounds its input.
  void checkOptions() const override {
    if (options.quantization.mode == quant::Mode::Weights8)
      throw UsageError(
          "--quantize weights8 is not for --device gpu, where int8 weights need layers that round "
          "their inputs on a CPU\nnote: --quantize dynamic accepts that, and --quantize float16 "
          "keeps the inputs exact");
  }

  void adaptPorts(mlir::ModuleOp program) const override {
    if (options.allowNarrowing)
      llvm::for_each(program.getOps<Function>(), narrowPorts);
  }

  std::optional<bool> keepsWhole(mlir::Operation *) const override { return false; }

  void addPasses(mlir::OpPassManager &passes) const override {
    buildWorkSaver(passes, !options.quantization.mode);
  }

  void prepare(mlir::ModuleOp program) const override {
    llvm::for_each(program.getOps<Function>(), requirePortsFit);
    program.walk([](AssignOp op) {
      refuse("the model changes its variable {0}, and the GPU accelerator keeps no state",
             quoted(op.getVariable()));
    });
    unrollAllLoops(program);
    flattenBranches(program);
    splitComplex(program, [](mlir::Operation *) { return false; });
    narrowIntegers(program, options.allowNarrowing);
    gpu::gatherLevels(program);
    const quant::Options &wanted = options.quantization;
    if (!wanted.hasSamples() || (wanted.mode && quant::hasIntegerActivations(*wanted.mode)))
      return;
    if (wanted.mode && wanted.nextSample)
      throw UsageError("--quantize and the GPU each read the samples, so these must be in a file");
    gpu::rescaleForHalf(program, wanted);
  }

  Route route(mlir::Operation *op) const override {
    if (isa<WhileOp>(op))
      return Verdict::refuse("the accelerator has no loops, and this one has no fixed count");
    if (isa<RandomOp>(op))
      return Verdict::refuse("the accelerator has no random numbers");
    if (isa<IfOp, ReadOp>(op) || (isa<CustomOp>(op) && !builtinCodeOf(op)))
      return Verdict::refuse("the accelerator has no kernel for it");
    if (!isa<Computation>(op) ||
        !llvm::all_of(op->getResults(), [](Val y) { return y.isStatic(); }))
      return std::nullopt;
    Route route;
    for (auto *family : {routeEmpty, gpu::routeElements, gpu::routeMovement, gpu::routeLayer})
      route = route ? route : family(op);
    return route;
  }

  void rewrite(Graph &graph) const override {
    for (Subgraph &subgraph : graph.subgraphs) {
      gpu::chooseForms(subgraph);
      gpu::clearSpareLanes(subgraph);
    }
  }
};

} // namespace

std::unique_ptr<Device> createGpu(const ConvertOptions &options) {
  return std::make_unique<Gpu>(options);
}

} // namespace lathe::tflite::writer
