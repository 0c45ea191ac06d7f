#include "verify/Verify.h"

#include "ir/analysis/Reach.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/rewrite/Rewrite.h"
#include "run/Interpreter.h"
#include "support/Names.h"
#include "tensor/Arrays.h"
#include "verify/Errors.h"
#include "verify/Inputs.h"
#include "verify/Roundings.h"

namespace lathe {

SmallVector<bool> findRandomOutputs(Function function) {
  return findReachedOutputs(function, llvm::IsaPred<RandomOp>);
}

namespace {

/// A program at some point of the conversion.
struct Stage {
  /// What made it, as in "the pass 'cse'".
  std::string cause;
  Program program;
  ArrayRef<NamedTensor> state;
  /// Only for one device's program.
  const spmd::Plan *plan = nullptr;
  /// Loads a signature into a real runtime, which takes the interpreter's place.
  std::function<RuntimeCall(const std::string &)> load;
  /// Its name, if the package has found it.
  std::string runtime;
  bool roundsApart = false;
};

/// The results of `function`, from a real runtime.
Tensors callRuntime(const RuntimeCall &call, Function function, ArrayRef<Tensor> arguments) {
  std::vector<Array> inputs;
  for (auto [port, argument] : llvm::zip(inputsOf(function), arguments))
    inputs.push_back(toArray(port.name, argument));
  std::vector<Array> outputs = call(inputs);
  Tensors results;
  for (const Port &port : outputsOf(function)) {
    auto found = std::ranges::find(outputs, port.name, &Array::name);
    LATHE_REQUIRE(found != outputs.end(), "the runtime gives no output {0}", quoted(port.name));
    results.push_back(toTensor(*found));
  }
  return results;
}

/// Keeps a copy of the program after each pass.
struct Recorder : mlir::PassInstrumentation {
  Recorder(mlir::ModuleOp program, std::vector<Stage> &stages) : program(program), stages(stages) {}

  void runAfterPass(mlir::Pass *pass, mlir::Operation *) override {
    StringRef name = pass->getArgument().empty() ? pass->getName() : pass->getArgument();
    stages.push_back({"the pass " + quoted(name), program.clone()});
  }

  mlir::ModuleOp program;
  std::vector<Stage> &stages;
};

/// The last value that was computed under each name, and when.
using Trace = std::map<std::string, std::pair<int64_t, Tensor>>;
using Observer = std::function<void(mlir::Value, const Tensor &)>;

Observer tracer(Trace &trace) {
  return [&trace, time = int64_t{0}](mlir::Value value, const Tensor &tensor) mutable {
    if (!Val(value).constant())
      trace[sourceName(value.getLoc())] = {time++, tensor};
  };
}

struct Findings {
  bool agrees = true;
  std::vector<Comparison> outputs;
  /// For a refusal.
  std::string lines;
};

/// One signature, its inputs, and what the original makes of them.
class Trial {
public:
  Trial(const Stage &original, const Stage &written, size_t position, const VerifyOptions &options,
        ArrayRef<Tensors> examples)
      : position(position), tolerance(options.tolerance),
        calls(mlir::ModuleOp(*original.program).getOps<VariableOp>().empty() ? 1 : 2),
        ports(outputsOf(functionIn(original))), isRandom(findRandomOutputs(functionIn(original))) {
    std::vector<Port> wanted = inputsOf(functionIn(original));
    if (isGiven(options.inputs) || !examples.empty()) {
      inputs = isGiven(options.inputs) ? readInputs(options.inputs, functionIn(original))
                                       : examples[position];
      expect(original);
      return;
    }
    // A target may have fixed a size, as ncnn does the batch. On a mesh, sizes are one device's.
    if (!written.plan)
      for (auto [port, fixed] : llvm::zip(wanted, inputsOf(functionIn(written))))
        for (auto [size, known] : llvm::zip(port.spec.shape, fixed.spec.shape))
          if (!size.isStatic() && known.isStatic())
            size = known;
    std::optional<std::string> reason = tryOpenSizes([&](int64_t batch, int64_t extent) {
      inputs = seededInputs(wanted, batch, extent);
      expect(original);
    });
    LATHE_REQUIRE(!reason,
                  "--verify cannot run the model on seeded inputs: {0}\n"
                  "note: give real ones with --inputs",
                  *reason);
  }

  Findings compare(const Stage &stage) const {
    Roundings settled = roundings;
    Tensors got = results(stage, nullptr, &settled);
    Findings found;
    for (auto [index, port] : llvm::enumerate(ports)) {
      std::optional<double> error;
      for (size_t i = index; i < got.size() && !isRandom[index]; i += ports.size())
        error = std::max(error.value_or(0), errorOf(got[i], expected[i]));
      bool isClose = !error || *error <= toleranceFor(port.spec.dtype, tolerance) ||
                     (stage.roundsApart && std::isfinite(*error));
      found.lines +=
          comparisonLine(found.outputs.emplace_back(port.name, error, stage.runtime), isClose);
      found.agrees &= isClose;
    }
    if (std::optional<std::string> hidden = found.agrees ? settled.firstMismatch() : std::nullopt) {
      found.lines += format("  differs {0}  it has other levels, though the outputs hide it\n",
                            printable(*hidden));
      found.agrees = false;
    }
    return found;
  }

  std::vector<std::pair<std::string, double>> noiseIn(const Stage &stage) const {
    Tensors got = results(stage, nullptr, nullptr);
    std::vector<std::pair<std::string, double>> errors;
    for (auto [index, port] : llvm::enumerate(ports))
      if (!isRandom[index])
        errors.emplace_back(port.name, noiseOf(got[index], expected[index]));
    return errors;
  }

  /// The name of the first tensor of one shape that has other values, or nothing.
  std::string firstChange(const Stage &before, const Stage &after) const {
    Trace old, changed;
    Roundings settled = roundings;
    results(before, tracer(old), &settled);
    settled = roundings;
    results(after, tracer(changed), &settled);
    if (std::optional<std::string> name = settled.firstMismatch())
      return *name;
    std::map<int64_t, std::string> differing;
    for (const auto &[name, entry] : old) {
      const auto &[time, want] = entry;
      auto got = changed.find(name);
      if (got != changed.end() && got->second.second.shape() == want.shape() &&
          errorOf(got->second.second, want) > toleranceFor(want.dtype(), tolerance))
        differing[time] = name;
    }
    return differing.empty() ? "" : differing.begin()->second;
  }

private:
  Function functionIn(const Stage &stage) const { return functionIn(*stage.program); }
  Function functionIn(mlir::ModuleOp program) const {
    return *std::next(program.getOps<Function>().begin(), position);
  }

  void expect(const Stage &original) {
    roundings = {};
    expected = results(original, std::bind_front(&Roundings::record, &roundings), nullptr);
  }

  /// The outputs of all calls. A second call shows whether state is kept.
  Tensors results(const Stage &stage, Observer observer, Roundings *settled) const {
    Program program = mlir::ModuleOp(*stage.program).clone();
    expandComposites(*program);
    if (settled)
      Roundings::prepare(*program);
    Function function = functionIn(*program);
    Interpreter interpreter(*program);
    interpreter.observer = std::move(observer);
    if (settled)
      interpreter.runOther = std::bind_front(&Roundings::settle, settled);
    Tensors arguments = inputs, all;
    for (const NamedTensor &initial : stage.state)
      arguments.push_back(initial.tensor.resident());
    size_t weights = stage.plan ? stage.plan->weights.size() : 0;
    LATHE_REQUIRE(arguments.size() + weights == function.getNumArguments() &&
                      ports.size() + stage.state.size() == function.getNumResults(),
                  "it has other inputs or outputs than the model");
    RuntimeCall runtime = stage.load ? stage.load(function.getName().str()) : nullptr;
    for (int call = 0; call < calls; ++call) {
      // A target may have narrowed a type that it lacks.
      for (auto [argument, port] : llvm::zip(arguments, inputsOf(function)))
        argument = argument.cast(port.spec.dtype);
      Tensors outputs = stage.plan ? spmd::simulate(*stage.program, *stage.plan, arguments)
                        : runtime  ? callRuntime(runtime, function, arguments)
                                   : interpreter.call(function, arguments);
      llvm::append_range(all, ArrayRef(outputs).take_front(ports.size()));
      llvm::copy(ArrayRef(outputs).drop_front(ports.size()), arguments.begin() + inputs.size());
    }
    return all;
  }

  size_t position;
  double tolerance;
  int calls;
  std::vector<Port> ports;
  SmallVector<bool> isRandom;
  Tensors inputs, expected;
  Roundings roundings;
};

/// Optimizes again, step by step, to find the first that changes the results.
std::string blame(const Trial &trial, const Stage &original, const Stage &written,
                  const Written &made) {
  std::vector<Stage> stages;
  Program program = mlir::ModuleOp(*original.program).clone();
  if (made.optimize)
    made.optimize(*program, std::make_unique<Recorder>(*program, stages));
  auto wrong = llvm::partition_point(
      stages, [&](const Stage &stage) { return trial.compare(stage).agrees; });
  const Stage &after = wrong == stages.end() ? written : *wrong;
  std::string tensor = trial.firstChange(wrong == stages.begin() ? original : wrong[-1], after);
  return tensor.empty()
             ? format("{0} changes the results", after.cause)
             : format("{0} changes the results, and the first tensor that differs is {1}",
                      after.cause, quoted(tensor));
}

} // namespace

std::string comparisonLine(const Comparison &comparison, bool isClose) {
  std::string name = printable(comparison.output);
  if (!comparison.error)
    return format("  skipped {0}  it depends on random numbers\n", name);
  return format("  {0} {1}  {2}{3}\n", isClose ? "matches" : "differs", name,
                std::isfinite(*comparison.error) ? format("error {0:e1}", *comparison.error)
                                                 : kIncomparable,
                comparison.runtime.empty() ? "" : " on " + comparison.runtime);
}

std::vector<std::pair<std::string, double>>
measureNoise(mlir::ModuleOp original, mlir::ModuleOp program, const VerifyOptions &options) {
  const Stage first = {.program = original.clone()}, last = {.program = program.clone()};
  return Trial(first, last, 0, options, {}).noiseIn(last);
}

std::vector<Comparison> verify(mlir::ModuleOp original, const Written &written,
                               const VerifyOptions &options) {
  const Stage first = {"reading", original.clone()};
  Stage last = {format("writing {0}", written.format), mlir::ModuleOp(written.program).clone(),
                written.state, written.plan};
  if (!written.path.empty()) {
    last.cause += " or running it";
    last.load = std::bind_front(options.runtime, written.path);
  }
  if (written.plan)
    spmd::joinDevices(*first.program);
  eraseDeadOps(*first.program);
  eraseDeadOps(*last.program);
  std::vector<Comparison> comparisons;
  std::string lines;
  for (size_t position : range(llvm::range_size(original.getOps<Function>()))) {
    Trial trial(first, last, position, options, written.examples);
    Findings found;
    try {
      found = trial.compare(last);
    } catch (const Refusal &refusal) {
      refuse("--verify cannot run what was written: {0}", refusal.what());
    }
    lines += found.lines;
    llvm::append_range(comparisons, found.outputs);
    LATHE_REQUIRE(found.agrees, "the converted model differs from the original\n{0}note: {1}",
                  lines, blame(trial, first, last, written));
    if (!written.runtime)
      continue;
    found = trial.compare({.program = mlir::ModuleOp(*first.program).clone(),
                           .load = written.runtime->load,
                           .runtime = written.runtime->name,
                           .roundsApart = written.roundsApart});
    lines += found.lines;
    llvm::copy_if(found.outputs, std::back_inserter(comparisons),
                  [](const Comparison &one) { return one.error.has_value(); });
    LATHE_REQUIRE(found.agrees, "the converted model differs from the original on {0}\n{1}",
                  written.runtime->name, StringRef(lines).rtrim());
  }
  return comparisons;
}

} // namespace lathe
