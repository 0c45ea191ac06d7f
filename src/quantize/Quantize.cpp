#include "quantize/Quantize.h"

#include "ir/Ops.h"
#include "ir/Rewrite.h"
#include "quantize/Apply.h"
#include "quantize/Condition.h"
#include "quantize/FourBits.h"
#include "quantize/Roles.h"
#include "quantize/Trial.h"
#include "support/Names.h"

namespace lathe::quant {
namespace {

/// How many samples an error is measured on: to tell or to rank, and to hold a budget.
constexpr int64_t kFewSamples = 4, kBudgetSamples = 32;

int64_t storedBytes(mlir::Operation *op, Mode mode, bool staysFloat) {
  int64_t bytes = 0;
  for (Val x : isa<ConstantOp>(op) ? Vals(op->getResults()) : Vals(op->getOperands()))
    if (Tensor tensor = x.dtype() == DType::F32 ? weightsOf(x) : Tensor()) {
      bool isWeighted = roleOf(op, DType::I8) == Role::Weighted;
      bool isBias = isWeighted && x != op->getOperand(1);
      bool isWide = mode == Mode::Float16 || (mode == Mode::Int16 && !isWeighted);
      int64_t biasWidth = mode == Mode::Int16 ? 8 : 4;
      int64_t plain = tensor.size() * (staysFloat ? 4 : isBias ? biasWidth : isWide ? 2 : 1);
      bool isInBlocks = mode == Mode::Weights4 && takesBlocks(op) && !staysFloat && !isBias;
      bytes += isInBlocks ? plain / 2 + plain / kBlockSize * 2 : plain;
    }
  return bytes;
}

/// A line for each concatenation whose one scale leaves a part of it only a few levels.
std::vector<std::string> findCrushedParts(const Layers &layers, const Calibration &calibration) {
  constexpr double kFewLevels = 8;
  std::vector<std::string> warnings;
  for (mlir::Operation *op : layers) {
    if (!isa<ConcatOp>(op) || !calibration.of(op->getResult(0)).hasRange())
      continue;
    const Statistics &whole = calibration.of(op->getResult(0));
    for (Val x : op->getOperands()) {
      const Statistics &part = calibration.of(x);
      double levels = (part.high - part.low) / whole.fullGrid(DType::I8).scale;
      if (!part.hasRange() || levels == 0 || levels >= kFewLevels)
        continue;
      warnings.push_back(format("{0} has one scale for {1:F2} to {2:F2}, which leaves its part {3} "
                                "{4:F0} of 256 levels; --max-error can keep it in float",
                                quoted(sourceName(op->getLoc())), whole.low, whole.high,
                                quoted(sourceName(x.getLoc())), std::floor(levels) + 1));
      break;
    }
  }
  return warnings;
}

class Quantizer {
public:
  Quantizer(mlir::ModuleOp program, Mode mode, const Options &options)
      : program(program), mode(mode), options(options),
        function(*program.getOps<Function>().begin()) {}

  Outcome run() {
    if (hasIntegerActivations(mode))
      for (Function each : program.getOps<Function>())
        preferIntegerKernels(each);
    if (options.calibration.empty()) {
      takeGivenRanges();
      return {build(findLayers(program, mode), options.io)};
    }
    LATHE_REQUIRE(llvm::hasSingleElement(program.getOps<Function>()),
                  "samples fit one signature, and the model has several\n"
                  "note: choose one with --signature");
    Samples samples(options.calibration, inputsOf(function));
    if (hasIntegerActivations(mode)) {
      calibration = calibrate(function, samples, Detail::Values);
      shrinkMasks(function, calibration);
      if (mode == Mode::Int8)
        equalize(function, calibration);
      eraseDeadOps(program);
    }
    if (mode != Mode::Float16)
      calibration = calibrate(function, samples,
                              mode == Mode::Weights4 ? Detail::Products : Detail::Saturated);
    return measure(samples);
  }

private:
  void takeGivenRanges() {
    if (options.defaultRange)
      std::tie(calibration.fallback.low, calibration.fallback.high) = *options.defaultRange;
    LATHE_REQUIRE(options.inputGrids.empty() ||
                      options.inputGrids.size() == function.getNumArguments(),
                  "there are scales for {0} inputs, and the model has {1}",
                  options.inputGrids.size(), function.getNumArguments());
    DType stored = options.io == Io::Uint8 ? DType::U8 : DType::I8;
    for (auto [input, grid] : llvm::zip(function.getArguments(), options.inputGrids))
      calibration.given[input] = Grid{stored, grid.first, grid.second}.as(DType::I8);
    bool isTrained =
        program->walk([](QuantizeOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted();
    LATHE_REQUIRE(!hasIntegerActivations(mode) ||
                      ((isTrained || options.defaultRange) && mode == Mode::Int8),
                  "integer activations need ranges, and the model has none from training\n"
                  "note: give samples with --calibration, or use --quantize dynamic");
  }

  Program build(const Layers &chosen, Io io = Io::Float) const {
    return apply(program, chosen, calibration, mode, io);
  }

  Layers without(ArrayRef<mlir::Operation *> kept) const {
    llvm::DenseSet<mlir::Operation *> excluded(kept.begin(), kept.end());
    Layers rest = layers;
    llvm::erase_if(rest, [&](mlir::Operation *op) { return excluded.contains(op); });
    return rest;
  }

  /// The layers by what each alone does to the outputs, the worst first.
  Layers rank(const Trial &trial) {
    llvm::DenseMap<mlir::Operation *, size_t> positions;
    for (mlir::Operation *op : layers) {
      harm[op] = trial.worstErrorOf(*build({op}));
      positions[op] = harm.size();
      showProgress("measuring layers", std::ssize(harm), std::ssize(layers));
    }
    Layers ranked = layers;
    llvm::sort(ranked, [&](auto *a, auto *b) {
      return std::pair(harm[a], positions[b]) > std::pair(harm[b], positions[a]);
    });
    return ranked;
  }

  /// The shortest start of `ranked` that meets the budget in float, less those that it can spare.
  Layers chooseFloatLayers(const Layers &ranked, const Trial &trial, double budget) const {
    auto suffices = [&](ArrayRef<mlir::Operation *> kept) {
      return trial.worstErrorOf(*build(without(kept))) <= budget;
    };
    Ints counts = range(std::ssize(ranked));
    auto count = llvm::partition_point(
                     counts, [&](int64_t n) { return !suffices(ArrayRef(ranked).take_front(n)); }) -
                 counts.begin();
    Layers kept(ranked.begin(), ranked.begin() + count);
    while (count-- > 0) {
      Layers fewer = kept;
      fewer.erase(fewer.begin() + count);
      if (suffices(fewer))
        kept = fewer;
    }
    return kept;
  }

  Outcome measure(Samples &samples) {
    layers = findLayers(program, mode);
    Trial trial(program, samples.spread(options.maxError ? kBudgetSamples : kFewSamples));
    Outcome outcome{build(layers)};
    std::vector<double> errors = trial.errorsOf(*outcome.program);
    double budget = options.maxError.value_or(kInfinity);
    bool isOver = llvm::any_of(errors, [&](double error) { return error > budget; });
    Layers ranked, kept;
    if (isOver || options.measuresLayers)
      ranked = rank(Trial(program, samples.spread(kFewSamples)));
    if (isOver) {
      kept = chooseFloatLayers(ranked, trial, budget);
      outcome.program = build(without(kept));
      errors = trial.errorsOf(*outcome.program);
      LATHE_REQUIRE(*llvm::max_element(errors) <= budget,
                    "the model misses --max-error even in float, as its outputs are random");
    }
    if (options.io != Io::Float)
      outcome.program = build(layers, options.io);
    for (auto [port, error] : llvm::zip(outputsOf(function), errors))
      outcome.errors.emplace_back(port.name, error);
    for (mlir::Operation *op : ranked) {
      bool staysFloat = llvm::is_contained(kept, op);
      outcome.layers.push_back({sourceName(op->getLoc()), kindOf(op), harm.lookup(op),
                                storedBytes(op, mode, staysFloat), staysFloat});
    }
    if (mode == Mode::Int8 && !options.maxError)
      outcome.warnings = findCrushedParts(layers, calibration);
    return outcome;
  }

  mlir::ModuleOp program;
  Mode mode;
  const Options &options;
  Function function;
  Calibration calibration;
  Layers layers;
  llvm::DenseMap<mlir::Operation *, double> harm;
};

} // namespace

void check(const Options &options) {
  bool hasSamples = !options.calibration.empty(), hasIo = options.io != Io::Float;
  const std::pair<bool, const char *> faults[] = {
      {!options.mode && (hasSamples || options.maxError || options.measuresLayers),
       "--calibration, --max-error and an HTML report need --quantize"},
      {hasIo && options.mode != Mode::Int8, "--io needs --quantize int8"},
      {!hasSamples && (options.maxError || options.measuresLayers),
       "--max-error and an HTML report need samples, from --calibration"},
      {hasIo && options.maxError, "--max-error keeps ops in float, which --io forbids"},
      {options.maxError && !(*options.maxError >= 0), "--max-error cannot be below 0"},
  };
  for (auto [holds, message] : faults)
    if (holds)
      throw UsageError(message);
}

Outcome quantizeProgram(mlir::ModuleOp program, const Options &options) {
  return Quantizer(program, options.mode.value(), options).run();
}

} // namespace lathe::quant
