#include "quantize/Quantize.h"

#include "ir/analysis/Contains.h"
#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"
#include "quantize/LayerChoices.h"
#include "quantize/activations/Boundaries.h"
#include "quantize/calibrate/Effort.h"
#include "quantize/condition/Condition.h"
#include "quantize/condition/Rotation.h"
#include "quantize/measure/Warnings.h"
#include "quantize/weights/DynamicRange.h"
#include "support/Names.h"

namespace lathe::quant {
namespace {

/// Each input of `program` with the grid that `options` gives it.
SmallVector<std::pair<mlir::BlockArgument, Grid>> givenGrids(mlir::ModuleOp program,
                                                             const Options &options) {
  SmallVector<std::pair<mlir::BlockArgument, Grid>> grids;
  if (options.inputGrids.empty())
    return grids;
  Io io = options.inputType() == Io::Float ? options.outputType() : options.inputType();
  DType stored = io == Io::Float ? DType::I8 : storedType(io);
  for (Function function : program.getOps<Function>()) {
    LATHE_REQUIRE(options.inputGrids.size() == function.getNumArguments(),
                  "there are scales for {0} inputs, and the model has {1}",
                  options.inputGrids.size(), function.getNumArguments());
    for (auto [input, grid] : llvm::zip(function.getArguments(), options.inputGrids))
      if (Val(input).dtype() == DType::F32)
        grids.emplace_back(input, Grid{stored, grid.first, grid.second});
  }
  return grids;
}

class Quantizer {
public:
  Quantizer(mlir::ModuleOp program, Mode mode, const Options &options, const Scheme &scheme,
            bool mayCondition = true)
      : program(program), mode(mode), options(options), scheme(scheme), mayCondition(mayCondition) {
  }

  Outcome run() {
    bool needsRanges = !options.hasSamples() || !maySpareOps() || scheme.needsRanges(program);
    if (needsRanges)
      scheme.prepare(program);
    if (!options.hasSamples()) {
      requireRanges();
      findChoices();
      return {choices.allBut({}, /*staysReal=*/false)};
    }
    Samples samples(program, options);
    Effort effort(program, samples);
    // Calibration computes the outputs that the trials need, so they are kept.
    for (int64_t index : join(samples.spread(effort.samplesToTell()),
                              samples.spread(hasBudget() ? Effort::kSamplesToHold : 0)))
      expected.try_emplace(index);
    constexpr int64_t kMostToMatch = 16;
    Ints few = samples.spread(effort.samplesToCondition());
    Ints toMatch = mode == Mode::Int8 && needsRanges
                       ? samples.spread(std::min(effort.samplesToCondition(), kMostToMatch))
                       : Ints();
    if (needsRanges)
      findRanges(samples, few, toMatch);
    else
      calibration = calibrate(program, samples, few, Detail::Inputs, expected);
    if (hasIntegerActivations(mode) && options.maxError != kInfinity)
      refuseIdleInputs(program, calibration);
    findChoices();
    Layers dynamic = choices.layers();
    llvm::erase_if(dynamic, [&](mlir::Operation *op) { return !calibration.dynamic.contains(op); });
    if (balanceInputs(dynamic, calibration, mode))
      eraseDeadOps(program);
    if (!toMatch.empty())
      findBiasShifts(samples, toMatch);
    return measure(samples, effort);
  }

private:
  /// Integer ports are for devices that may have no floats.
  bool maySpareOps() const {
    return !options.forbidsFloat() && options.inputType() == Io::Float &&
           options.outputType() == Io::Float;
  }

  bool hasBudget() const { return options.maxError.value_or(kInfinity) < kInfinity; }

  /// Conditions the program by a `few` samples, and then runs all.
  void findRanges(Samples &samples, IntsRef few, IntsRef toMatch) {
    bool mayHaveMasks = contains<SoftmaxOp>(program);
    if (mayCondition && (mode == Mode::Int8 || (mode == Mode::Int16 && mayHaveMasks))) {
      calibration = calibrate(program, samples, few, Detail::Values, expected);
      unconditioned = program.clone();
      scheme.condition(program, calibration, !hasBudget() || options.forbidsFloat());
      eraseDeadOps(program);
      calibration = Calibration();
    }
    if (mode == Mode::Dynamic || mode == Mode::Weights4)
      rotateInputs(samples, few);
    // What the trials go by must be exact, and conditioning has computed it.
    Expected none;
    if (mode != Mode::Float16)
      calibration =
          calibrate(program, samples, range(samples.size()),
                    hasIntegerActivations(mode) ? Detail::Saturated : Detail::Products,
                    unconditioned ? none : expected, toMatch, /*isRough=*/bool(unconditioned));
  }

  /// Weights are fitted to the products of their inputs, so those must be rotated before.
  void rotateInputs(Samples &samples, IntsRef few) {
    Layers layers = scheme.findLayers(program, calibration);
    if (llvm::none_of(layers, [](mlir::Operation *op) {
          return isa<DenseOp>(op) && mayRotate(Val(op->getOperand(1)).shape().back());
        }))
      return;
    Calibration first = calibrate(program, samples, few, Detail::Inputs, expected);
    if (balanceInputs(layers, first, mode))
      eraseDeadOps(program);
  }

  void findBiasShifts(Samples &samples, IntsRef some) {
    for (auto [signature, function] : llvm::enumerate(program.getOps<Function>())) {
      std::map<int64_t, Tensors> inputs;
      for (int64_t index : some)
        if (samples.signatureOf(index) == signature)
          inputs[index] = samples.at(index);
      BiasShifts own = scheme.matchMeans(function, choices.layers(), calibration, inputs);
      calibration.biasShifts.insert(own.begin(), own.end());
    }
  }

  void requireRanges() const {
    bool isTrained = contains<QuantizeOp>(program);
    LATHE_REQUIRE(!hasIntegerActivations(mode) ||
                      ((isTrained || options.defaultRange) && mode == Mode::Int8),
                  "integer activations need ranges, and the model has none from training\n"
                  "note: give samples with --calibration, or use --quantize dynamic");
  }

  void findChoices() {
    calibration.perTensor = options.perTensor;
    if (options.defaultRange)
      std::tie(calibration.fallback.low, calibration.fallback.high) = *options.defaultRange;
    if (mode == Mode::Int8)
      for (auto [input, grid] : givenGrids(program, options))
        calibration.given[input] = grid.as(DType::I8);
    choices.find(options.hasSamples() && maySpareOps());
  }

  std::vector<double> errorsOf(mlir::ModuleOp quantized, const Trial &trial) const {
    if (mode != Mode::Dynamic && mode != Mode::Weights4 && calibration.dynamic.empty())
      return trial.errorsOf(quantized);
    return trial.errorsOf(*withRoundingInsideLayers(quantized));
  }

  static double worstOf(ArrayRef<double> errors) {
    return errors.empty() ? 0 : *llvm::max_element(errors);
  }

  double errorWithout(IntsRef spared, const Trial &trial) const {
    return worstOf(errorsOf(*choices.allBut(spared), trial));
  }

  /// Searches with the few samples of `rough`, for the share of the budget that matches what they
  /// show of `error`. Only the result has to hold on all the samples of `full`.
  Ints spareWithin(double budget, IntsRef ranked, const Trial &rough, const Trial &full,
                   double error, int64_t trials) const {
    constexpr int kRetries = 2;
    constexpr double kMargin = 0.98;
    double target = budget;
    auto seemsToHold = [&](IntsRef spared) { return errorWithout(spared, rough) <= target; };
    auto aimFrom = [&](IntsRef spared) {
      if (double share = errorWithout(spared, rough) / error; std::isnormal(share))
        target = budget * kMargin * std::clamp(share, 0.5, 2.0);
    };
    if (&rough != &full)
      aimFrom({});
    Ints spared = prune(extend({}, ranked, seemsToHold), trials, seemsToHold);
    for (int retry = 0; &rough != &full && (error = errorWithout(spared, full)) > budget; ++retry) {
      if (retry == kRetries)
        return extend(spared, ranked,
                      [&](IntsRef more) { return errorWithout(more, full) <= budget; });
      aimFrom(spared);
      spared = extend(spared, ranked, seemsToHold);
    }
    return spared;
  }

  /// With the ways out, for an error that no choice of layers mends.
  [[noreturn]] void refuseError(const Trial &trial, ArrayRef<double> errors, double budget) const {
    const double *worst = llvm::max_element(errors);
    bool hasPorts = options.inputType() != Io::Float || options.outputType() != Io::Float;
    refuse("quantizing leaves {0} with an error of {1}, which is over {2}\n"
           "note: {3}\nnote: to accept it, pass --max-error inf",
           quoted(trial.nameOf(worst - errors.begin())), errorText(*worst), errorText(budget),
           hasPorts || options.forbidsFloat()
               ? "with float inputs, outputs and layers allowed, those that lose it stay in float; "
                 "or try --quantize int16"
               : "it is as far off with all layers in float, as random outputs are");
  }

  /// Fixed grids run on any device, so they go only if they lose much, and dynamic layers far less.
  void tryDynamic(Program &quantized, std::vector<double> &errors, const Trial &trial) {
    constexpr double kMuch = 0.03;
    if (mode != Mode::Int8 || !maySpareOps() || !calibration.dynamic.empty() ||
        worstOf(errors) <= options.maxError.value_or(kMuch))
      return;
    choices.find(true, /*insistsOnDynamic=*/true);
    BiasShifts shifts = std::exchange(calibration.biasShifts, BiasShifts());
    if (!calibration.dynamic.empty()) {
      Program other = choices.allBut({});
      if (std::vector<double> own = errorsOf(*other, trial); 2 * worstOf(own) < worstOf(errors)) {
        quantized = std::move(other);
        errors = own;
        return;
      }
    }
    choices.find(true);
    calibration.biasShifts = std::move(shifts);
  }

  Outcome measure(Samples &samples, const Effort &effort) {
    constexpr double kRuined = 0.25, kUsable = 0.2;
    mlir::ModuleOp source = unconditioned ? *unconditioned : program;
    auto trialOf = [&](int64_t count, bool isSteady) {
      return Trial(source, samples, samples.spread(count), expected, isSteady);
    };
    int64_t count = hasBudget() ? Effort::kSamplesToHold : effort.samplesToTell();
    Trial full = trialOf(count, false);
    Outcome outcome{
        .program = choices.allBut({}), .samples = samples.size(), .trialSamples = full.size()};
    std::vector<double> errors = errorsOf(*outcome.program, full);
    tryDynamic(outcome.program, errors, full);
    std::vector<double> judged = errors;
    // Without a budget, a class or a box that tips is no proof of ruin.
    std::optional<Trial> steady;
    if (!options.maxError && worstOf(errors) > kRuined)
      judged = errorsOf(*outcome.program, steady.emplace(trialOf(count, true)));
    const Trial &judge = steady ? *steady : full;
    double budget = options.maxError.value_or(kRuined);
    bool isOver = worstOf(judged) > budget;
    // No op in float would bring back what a smaller mask has changed.
    if (isOver && unconditioned && worstOf(judge.errorsOf(program)) > budget / 2)
      return Quantizer(*unconditioned, mode, options, scheme, false).run();
    Ints everything = range(choices.size());
    choices.sparesToEightBits = mode == Mode::Weights4;
    if (isOver && !options.extraBytes) {
      if (choices.sparesToEightBits)
        choices.sparesToEightBits =
            errorWithout(everything, judge) <= options.maxError.value_or(kUsable);
      double floor = options.forbidsFloat() ? kInfinity : errorWithout(everything, judge);
      if (floor > budget)
        refuseError(judge, judged, budget);
      if (!options.maxError) {
        budget = floor < kUsable ? kUsable : kRuined;
        outcome.warnings.push_back(
            format("quantizing all layers gives an error of {0}, so some {1} until it "
                   "is under {2:P0}; --max-error sets another budget",
                   errorText(worstOf(judged)),
                   choices.sparesToEightBits ? "have 8 bits" : "stay in float", budget));
      }
    } else if (mode == Mode::Int8 && !hasBudget()) {
      outcome.warnings = findCrushedParts(choices.layers(), calibration);
    }
    Ints spared;
    if (isOver || options.extraBytes || options.measuresLayers) {
      BiasShifts shifts = std::exchange(calibration.biasShifts, BiasShifts());
      for (Rounding &rounding : llvm::make_second_range(calibration.roundings))
        rounding.levels = rounding.levels ? rounding.levels.resident() : Tensor();
      bool isThorough = options.measuresLayers || options.extraBytes;
      Trial few =
          trialOf(isThorough ? effort.samplesToTell() : effort.samplesToRank(), steady.has_value());
      std::vector<Harm> harms =
          measureHarm(choices.size(), effort.trials(few.size(), isThorough),
                      [&](IntsRef some) { return worstOf(errorsOf(*choices.only(some), few)); });
      if (options.extraBytes) {
        spared = bestBuys(harms, choices.prices(), *options.extraBytes);
      } else if (isOver) {
        const Trial &rough = steady || effort.isCheap(16 * full.size()) ? judge : few;
        spared = spareWithin(budget, worstFirst(harms), rough, judge, worstOf(judged),
                             effort.trials(rough.size()) / 2);
      }
      if (!spared.empty()) {
        Program wider = choices.allBut(spared);
        std::vector<double> own = errorsOf(*wider, full);
        // Bytes that gain less than the lost mean matching are better kept.
        if (!isOver && worstOf(own) >= worstOf(errors)) {
          spared.clear();
        } else {
          outcome.program = std::move(wider);
          errors = own;
          judged = steady && worstOf(own) > kRuined ? errorsOf(*outcome.program, judge) : own;
        }
      }
      if (spared.empty())
        calibration.biasShifts = std::move(shifts);
      if (options.extraBytes)
        LATHE_REQUIRE(worstOf(judged) <= budget,
                      "with {0} extra bytes the error is still {1}\n"
                      "note: allow more, or to accept it, pass --max-error inf",
                      *options.extraBytes, errorText(worstOf(judged)));
      outcome.layers = choices.describe(harms, spared);
    }
    if (options.inputType() != Io::Float || options.outputType() != Io::Float)
      outcome.program = choices.allBut(spared, /*staysReal=*/false);

    for (auto [output, error] : llvm::enumerate(errors)) {
      const std::string &name = full.nameOf(output);
      if (!steady || error <= kRuined) {
        outcome.errors.emplace_back(name, error);
      } else if (steady->judges(name)) {
        outcome.errors.emplace_back(name, worstOf(judged));
        outcome.warnings.push_back(format(
            "{0} depends on close choices or random numbers, which come out otherwise; its error "
            "is that of the scores and values when they are the float model's",
            quoted(name)));
      } else {
        outcome.warnings.push_back(format("{0} is random, so its error is unknown", quoted(name)));
      }
    }
    outcome.examples.resize(llvm::range_size(program.getOps<Function>()));
    for (int64_t index : samples.spread(1))
      outcome.examples[samples.signatureOf(index)] = samples.at(index);
    return outcome;
  }

  mlir::ModuleOp program;
  Mode mode;
  const Options &options;
  const Scheme &scheme;
  bool mayCondition;
  /// Masks and equalization may change the results, so errors are measured against this.
  Program unconditioned;
  Calibration calibration;
  Expected expected;
  LayerChoices choices{program, options, scheme, calibration};
};

} // namespace

Outcome quantizeProgram(mlir::ModuleOp program, const Options &options, const Scheme &scheme) {
  return Quantizer(program, options.mode.value(), options, scheme).run();
}

std::string errorText(double error) {
  if (!std::isfinite(error))
    return "infinite";
  return format(error >= 10 || error == 0 ? "{0:P0}" : error >= 1e-3 ? "{0:P2}" : "{0:P4}", error);
}

void receiveIntegers(mlir::ModuleOp program, const Options &options) {
  for (auto [input, grid] : givenGrids(program, options))
    receiveStored(input, grid);
  inferShapes(program);
}

} // namespace lathe::quant
