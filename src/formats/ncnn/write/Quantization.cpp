#include "formats/ncnn/write/Quantization.h"

#include "formats/ncnn/Rounding.h"
#include "formats/ncnn/write/Int8Layers.h"
#include "formats/ncnn/write/Prepare.h"
#include "ir/rewrite/Rewrite.h"
#include "quantize/activations/LeastError.h"
#include "quantize/condition/Condition.h"
#include "quantize/weights/Weights.h"

namespace lathe::ncnn {
namespace {

bool isAtTop(mlir::Operation *op) { return isa<Function>(op->getParentOp()); }

/// For layers that have one scale for each group of output channels.
void quantizeInGroups(mlir::OpOperand &operand, int64_t groups) {
  Val weights = operand.get();
  Tensor values = weights.constant().dense();
  int64_t length = values.size() / groups, rows = groups == 1 ? 1 : values.dim(0);
  std::vector<float> steps;
  for (int64_t group : range(groups)) {
    auto [low, high] = std::ranges::minmax(values.values<float>().slice(group * length, length));
    steps.insert(steps.end(), rows / groups,
                 static_cast<float>(std::max<double>(std::max(-low, high) / INT8_MAX, kLeastStep)));
  }
  Val step = constant(Tensor::of<float>(steps, join(Ints{rows}, Ints(values.rank() - 1, 1))));
  operand.set(roundToSteps(weights, step));
}

void quantizeOp(mlir::Operation *op, const quant::Statistics &seen) {
  Emitter before(op);
  if (isa<GatherOp>(op))
    return quantizeInGroups(weightsOperand(op), 1);
  if (!seen.hasRange())
    return;
  auto conv = dyn_cast<ConvOp>(op);
  if (conv && conv.getGroups() > 1 && conv.getGroups() != Val(conv.getFilter()).shape().front())
    quantizeInGroups(weightsOperand(op), conv.getGroups());
  else
    quant::quantizeLayer(op, seen.means(), std::nullopt);
  Val x = op->getOperand(0);
  quant::Grid grid = quant::leastErrorGrid(seen, DType::I8);
  double peak =
      std::min<double>(std::max(-grid.low(), grid.high()), std::max(-seen.low, seen.high));
  op->setOperand(0, roundToSteps(x, roundsByRow(op) ? rowSteps(x)
                                                    : scalarOf(DType::F32, std::max(peak / INT8_MAX,
                                                                                    kLeastStep))));
}

/// Each layer rounds its own input, and gives floats.
class LayerScheme : public quant::Scheme {
public:
  void condition(mlir::ModuleOp program, const quant::Calibration &calibration,
                 bool) const override {
    quant::equalize(program, calibration, /*mayClip=*/false);
  }

  quant::Layers findLayers(mlir::ModuleOp program,
                           const quant::Calibration &calibration) const override {
    quant::Layers layers;
    program.walk([&](mlir::Operation *op) {
      if (!hasInt8Form(op) || !isAtTop(op))
        return;
      if (Tensor weights = Val(weightsOperand(op).get()).constant();
          weights && weights.size() > 0 &&
          (calibration.finite.contains(op) || quant::isAllFinite(weights)))
        layers.push_back(op);
    });
    return layers;
  }

  Program apply(mlir::ModuleOp program, const quant::Layers &chosen,
                const quant::Calibration &calibration, const quant::Ports &) const override {
    mlir::IRMapping copies;
    Program result = llvm::cast<mlir::ModuleOp>(program->clone(copies));
    for (mlir::Operation *op : chosen)
      quantizeOp(copies.lookup(op), calibration.of(op->getOperand(0)));
    eraseDeadOps(*result);
    return result;
  }
};

/// Gives convolutions, dense layers and lookups the form in which they will be written.
void expandForQuantization(mlir::ModuleOp program) {
  withOneSample(program);
  Ranges ranges;
  // What has no route is reported when the quantized program is legalized. Loops are left whole,
  // so that their cells can still become recurrent layers.
  legalize(program, [&](mlir::Operation *op) {
    if (!isAtTop(op) || !isa<ConvOp, DenseOp, DequantizeOp, CastOp, TransposeOp, ReshapeOp>(op))
      return Verdict::legal();
    if (!isa<ConvOp, DenseOp>(op))
      return llvm::all_of(op->getOperands(), [](Val x) { return bool(x.constant()); })
                 ? judge(op, ranges)
                 : Verdict::legal();
    // Convolution1D has no int8 form, so it gets a height of 1.
    return isa<ConvOp>(op) && Val(op->getOperand(0)).rank() == 3 ? Verdict::decompose()
                                                                 : judge(op, ranges);
  });
}

} // namespace

void checkQuantization(const quant::Options &options) {
  if (options.mode != quant::Mode::Int8 && options.mode != quant::Mode::Float16)
    throw UsageError("ncnn takes --quantize float16 or int8; the other modes are for TFLite");
  if (options.inputType() != quant::Io::Float || options.outputType() != quant::Io::Float ||
      options.isAllInteger)
    throw UsageError("--io is for TFLite; ncnn's int8 layers take and give floats");
  if (options.perTensor != quant::PerTensor::None)
    throw UsageError("--per-tensor is for TFLite; ncnn has a scale for each channel");
  if (options.mode == quant::Mode::Float16 && options.hasSamples())
    throw UsageError("for ncnn, --calibration goes with --quantize int8, and float16 needs none");
}

quant::Outcome quantizeToInt8(mlir::ModuleOp program, const quant::Options &options) {
  LATHE_REQUIRE(options.hasSamples(),
                "int8 layers need the ranges of their inputs\n"
                "note: give samples with --calibration, or use --quantize float16");
  expandForQuantization(program);
  quant::Outcome outcome = quant::quantizeProgram(program, options, LayerScheme());
  if (!options.maxError && llvm::none_of((*outcome.program->getOps<Function>().begin()).front(),
                                         llvm::IsaPred<DequantizeOp>))
    outcome.warnings.emplace_back("no layer is int8; ncnn has int8 only for convolutions, dense "
                                  "layers and lookups outside of loops");
  return outcome;
}

} // namespace lathe::ncnn
