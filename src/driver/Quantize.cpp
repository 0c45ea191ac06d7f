#include "driver/Quantize.h"

#include "driver/Optimize.h"
#include "ir/analysis/Contains.h"
#include "ir/dialect/Ops.h"
#include "support/Counts.h"
#include "support/Names.h"
#include "tensor/Arrays.h"
#include "verify/Inputs.h"
#include "verify/Pairing.h"
#include "verify/Verify.h"

#include <random>

namespace lathe {
namespace {

/// `real` as the levels that `input` takes, if it is quantized.
Tensor asLevels(Val input, const Tensor &real) {
  if (input.dtype() == real.dtype())
    return real;
  std::optional<quant::Grid> grid =
      input.use_empty() ? std::nullopt : quant::Grid::of(*input.user_begin());
  return grid ? levelsOf(real, *grid, input.dtype()) : Tensor::zeros(input.dtype(), real.shape());
}

/// `errors` has "NAME", or "KEY/NAME" if there are several signatures, and lacks random outputs.
void reportErrors(ArrayRef<std::pair<std::string, double>> errors, Report &report) {
  for (SignatureInfo &signature : report.signatures)
    for (TensorInfo &output : signature.outputs) {
      // The steps of a streamed model have the names of its one signature.
      for (const auto &[name, error] : errors)
        if (name == output.name || name == signature.key + "/" + output.name)
          output.error = error;
    }
}

/// One level that differs spreads through a deep network, as it does between a runtime's kernels.
constexpr double kMostNoise = 0.25;

/// Seeded inputs in the order `draw`. Those that saturate are pushed to the ends of their grids.
std::vector<Array> trialInputs(Function function, bool saturates, unsigned draw) {
  constexpr double kGain = 256;
  constexpr int64_t kExtent = 32;
  std::vector<Port> ports = inputsOf(function);
  std::vector<Array> arrays;
  for (auto [port, x] : llvm::zip(ports, seededInputs(ports, 1, kExtent))) {
    DType dtype = x.dtype();
    auto values = x.toVector<double>();
    llvm::shuffle(values.begin(), values.end(), std::minstd_rand(draw));
    if (saturates && isFloat(dtype)) {
      for (double &value : values)
        value *= kGain;
    } else if (saturates && isInteger(dtype) && bitWidth(dtype) <= 16) {
      double low = Tensor::lowest(dtype).toVector<double>()[0],
             high = Tensor::highest(dtype).toVector<double>()[0];
      for (double &value : values)
        value = 2 * value < low + high ? low : high;
    }
    arrays.push_back(toArray(port.name, Tensor::of<double>(values, x.shape()).cast(dtype)));
  }
  return arrays;
}

/// Whether the outputs are seen to stay near the source's on a target's grids.
bool bearsMove(mlir::ModuleOp source, mlir::ModuleOp moved) {
  auto staysNear = [&](bool saturates, unsigned draw) {
    Inputs inputs = trialInputs(*moved.getOps<Function>().begin(), saturates, draw);
    return llvm::all_of(measureNoise(source, moved, {.inputs = std::move(inputs)}),
                        [](const auto &output) { return output.second <= kMostNoise; });
  };
  // Noise may leave a classifier between two classes, so two more draws can outvote the first.
  auto holds = [&](bool saturates) {
    return staysNear(saturates, 1) || (staysNear(saturates, 2) && staysNear(saturates, 3));
  };
  try {
    return holds(false) && holds(true);
  } catch (const Refusal &) {
    return false;
  }
}

} // namespace

Quantization::Quantization(const ConvertOptions &options, const Target &target)
    : options(options), target(target), wanted(options.quantization) {
  wanted.measuresLayers = !options.page.empty() && wanted.hasSamples();
  quant::Options checked = wanted;
  // The GPU has its own use for samples.
  if (options.device == DeviceKind::Gpu && !wanted.mode) {
    checked.calibration = {};
    checked.nextSample = nullptr;
  }
  quant::check(checked);
}

bool Quantization::apply(Program &program) {
  if (quantize(program))
    return true;
  if (options.stream || options.quantization.mode || !contains<DequantizeOp>(*program))
    return false;
  Program moved = program->clone();
  if (!target.regrid(*moved))
    return false;
  if (!bearsMove(*program, *moved)) {
    assume(*program,
           format("the quantized layers stay in floats, as {0}'s int8 could ruin an output",
                  target.name()));
    return false;
  }
  std::swap(program, moved);
  if (options.verify) {
    optimized = std::move(moved);
    verifyGrids(*program, *options.verify);
  }
  return true;
}

void Quantization::verifyGrids(mlir::ModuleOp moved, const VerifyOptions &checks) {
  outcome.errors = measureNoise(*optimized, moved, checks);
  for (const auto &[name, error] : outcome.errors)
    LATHE_REQUIRE(error <= std::max(kMostNoise, checks.tolerance),
                  "on the grids of {0}'s int8 layers, the error of the output {1} is {2}\n"
                  "note: --quantize float16 writes float layers, which round as the source does\n"
                  "note: --inputs gives real inputs to judge by, and --tolerance allows more",
                  target.name(), quoted(name), quant::errorText(error));
}

bool Quantization::quantize(Program &program) {
  if (wanted.followsTraining && contains<QuantizeOp>(*program))
    wanted.mode = quant::Mode::Int8;
  bool hasIntegers = wanted.mode && quant::hasIntegerActivations(*wanted.mode);
  bool receivesIntegers = !hasIntegers && wanted.inputType() != quant::Io::Float;
  if (!wanted.mode && !receivesIntegers)
    return false;
  if (options.verify)
    optimized = program->clone();
  if (hasIntegers)
    quant::simplifyFakeQuantization(*program);
  if (wanted.mode) {
    quant::Options inner = wanted;
    inner.inputIo = receivesIntegers ? quant::Io::Float : wanted.inputType();
    std::optional<quant::Outcome> found = target.quantize(*program, inner);
    if (!found) {
      wanted.mode.reset();
      return false;
    }
    outcome = std::move(*found);
    if (!options.page.empty())
      conditioned = std::move(program);
    program = std::move(outcome.program);
  }
  if (receivesIntegers)
    quant::receiveIntegers(*program, wanted);
  examples = outcome.examples;
  for (auto [function, inputs] : llvm::zip(program->getOps<Function>(), examples))
    for (auto [argument, input] : llvm::zip(function.getArguments(), inputs))
      input = asLevels(argument, input);
  return true;
}

void Quantization::verifyOptimizer(mlir::ModuleOp original) const {
  VerifyOptions checks = options.verify.value_or(VerifyOptions());
  // The given inputs are then levels, which the float model does not take.
  if (wanted.inputType() != quant::Io::Float)
    checks.inputs = {};
  verify(original,
         {.program = *optimized,
          .format = "the float model",
          .examples = outcome.examples,
          .optimize = optimizerOf(target, options)},
         checks);
}

void Quantization::describe(OutputFiles &files, Report &report) {
  reportErrors(outcome.errors, report);
  if (!wanted.mode)
    return;
  if (!outcome.errors.empty())
    report.notes.push_back(format("the error is measured on {0}, and new inputs may give far more",
                                  counted(outcome.trialSamples, "calibration sample")));
  if (quant::hasIntegerActivations(*wanted.mode)) {
    Unsupported floats = target.findFloatOperators(files);
    floats.notes.push_back(
        format("without {0}, such operations stay in float",
               wanted.io == quant::Io::Float ? "the demand for integers only" : "--io"));
    if (wanted.forbidsFloat())
      floats.refuseIfAny(wanted.mode == quant::Mode::Int8 ? "int8 form" : "int16 form");
    for (const UnsupportedOp &op : floats.entries)
      report.floatOps.push_back({op.kind, op.name});
  }
  std::vector<OpName> kept;
  for (const quant::LayerCost &layer : outcome.layers)
    if (layer.staysFloat)
      kept.push_back({layer.kind, layer.name});
  if (wanted.maxError || wanted.extraBytes || !kept.empty())
    report.keptInFloat = std::move(kept);
  llvm::append_range(report.warnings, outcome.warnings);
}

} // namespace lathe
