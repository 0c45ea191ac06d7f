// The functions of a streamed model, and their ports.
#include "passes/stream/Stream.h"

#include "formulas/Spoiling.h"
#include "ir/dialect/TensorName.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/boundary/FixInput.h"
#include "passes/stream/Step.h"
#include "support/Names.h"

namespace lathe::stream {
namespace {

Function onlyFunction(mlir::ModuleOp program) {
  if (!llvm::hasSingleElement(program.getOps<Function>()))
    throw UsageError("--stream takes one signature");
  return *program.getOps<Function>().begin();
}

std::vector<std::optional<int64_t>> axesOf(Function function, const StreamOptions &options) {
  std::vector<Port> ports = inputsOf(function);
  std::vector<std::optional<int64_t>> axes(ports.size());
  for (const auto &[name, axis] : options.inputs) {
    auto port =
        llvm::find_if(ports, [&](const Port &one) { return isSameTensorName(name, one.name); });
    if (port == ports.end())
      refuseUnknownName("input", name,
                        llvm::map_to_vector(ports, [](const Port &one) { return one.name; }));
    LATHE_REQUIRE(axis < port->spec.rank() && axis >= -port->spec.rank(),
                  "the input {0} is {1}, which has no axis {2}", quoted(name), typeText(port->spec),
                  axis);
    axes[port - ports.begin()] = normalizeAxis(axis, port->spec.rank());
  }
  return axes;
}

class Deriver {
public:
  Deriver(mlir::ModuleOp program, const StreamOptions &options, const Style &style, bool isProved)
      : program(program), source(onlyFunction(program)), options(options), plan({style, isProved}) {
    LATHE_REQUIRE(program.getOps<VariableOp>().empty(),
                  "the model cannot be streamed, since it has state of its own");
    outcome.inputAxes = axesOf(source, options);
    for (auto [port, axis] : llvm::zip(inputsOf(source), outcome.inputAxes)) {
      LATHE_REQUIRE(port.spec.isStatic(),
                    "--stream needs static shapes, and the input {0} is {1}\nnote: fix them with "
                    "--input, or give the longest sequence with --room",
                    quoted(port.name), typeText(port.spec));
      int64_t length = axis ? port.spec.dim(*axis).value() : outcome.length;
      LATHE_REQUIRE(length == outcome.length || outcome.length == 0,
                    "the streamed inputs have {0} and {1} rows", outcome.length, length);
      outcome.length = length;
    }
    LATHE_REQUIRE(outcome.length > 1,
                  "--stream needs a model over several rows, and this one takes {0}",
                  outcome.length);
    LATHE_REQUIRE(!options.forLiteRtLm ||
                      (source.getNumArguments() == 1 && source.getNumResults() == 1 &&
                       outcome.inputAxes[0] == 1 &&
                       Val(source.getArgument(0)).shape() == IntsRef{1, outcome.length}),
                  "LiteRT-LM needs a model from one row of tokens to their logits, and no more");
    plan.length = outcome.length;
    plan.mostRows = *llvm::max_element(join(options.steps, options.promptSteps));
    LATHE_REQUIRE(plan.mostRows <= plan.length,
                  "a step of {0} rows is longer than the model's sequence, which has {1}",
                  plan.mostRows, plan.length);
  }

  Outcome run() {
    prepareLoops(source);
    for (int64_t rows : options.steps)
      add(options.forLiteRtLm        ? "decode"
          : plan.style.hasSignatures ? format("step_{0}", rows)
                                     : source.getName().str(),
          rows, true);
    for (int64_t rows : options.promptSteps)
      add(format("{0}_{1}", options.forLiteRtLm ? "prefill" : "prompt", rows), rows, false);
    source.erase();
    outcome.room = plan.room;
    countRows(program, Ints(ArrayRef<int64_t>(join(options.steps, options.promptSteps))));
    if (plan.style.hasSignatures && !options.forLiteRtLm)
      addReset();
    inferShapes(program);
    return outcome;
  }

private:
  void add(const std::string &key, int64_t rows, bool hasOutputs) {
    Function function = source.clone();
    function.setName(key);
    program.push_back(function);
    std::vector<Port> ports = inputsOf(source);
    for (auto [port, axis] : llvm::zip(ports, outcome.inputAxes))
      if (axis)
        port.spec.shape[*axis] = rows;
    if (options.forLiteRtLm)
      ports = {{"tokens", Spec::of(DType::I32, {1, rows})},
               {"input_pos", Spec::of(DType::I32, rows)}};
    Vals inputs = addInputs(function, ports);
    Emitter atEnd(function.front().getTerminator());
    llvm::DenseMap<mlir::Value, Flow> flows;
    for (auto [old, x, axis] : llvm::zip(function.getArguments(), inputs, outcome.inputAxes))
      if (axis)
        flows[old] = {{{{*axis}, plan.length, rows}}, cast(x, Val(old).dtype())};
      else
        old.replaceAllUsesWith(x);
    Memory memory(function, plan.style.hasIntegerState ? DType::I32 : DType::F32,
                  options.forLiteRtLm ? inputs[1] : Val());
    Step step(function, plan, memory, rows, std::move(flows));
    step.derive();

    std::vector<std::string> names;
    Vals outputs;
    outcome.outputs.assign(source.getNumResults(), std::nullopt);
    for (auto [port, x, along] : llvm::zip(
             outputsOf(source), function.front().getTerminator()->getOperands(), outcome.outputs)) {
      Val y = step.output(x, port.name, along);
      if (!hasOutputs)
        continue;
      names.push_back(options.forLiteRtLm ? "logits" : port.name);
      outputs.push_back(y);
    }
    if (plan.room)
      for (auto [y, name] : llvm::zip(outputs, names))
        y = spoiled(y, greater(memory.place(), *plan.room - rows), name);
    if (!hasOutputs && !options.forLiteRtLm) {
      names.emplace_back("rows");
      outputs.push_back(memory.place() + rows);
    }
    for (const auto &[name, x] : memory.outputs) {
      names.push_back(name);
      outputs.push_back(x);
    }
    setOutputs(function, names, outputs);
    eraseDeadOps(function);
    llvm::BitVector old(function.getNumArguments());
    old.set(0, source.getNumArguments());
    LATHE_REQUIRE(llvm::all_of(old.set_bits(),
                               [&](unsigned at) { return function.getArgument(at).use_empty(); }) &&
                      llvm::succeeded(function.eraseArguments(old)),
                  "the model cannot be streamed, since an op needs all of its input");
    outcome.steps.push_back(hasOutputs ? rows : -rows);
  }

  void addReset() {
    Function function = addFunction(program, "reset", {});
    Emitter inside(&function.front(), function.getLoc());
    for (VariableOp variable : program.getOps<VariableOp>()) {
      Tensor initial = toTensor(variable.getInitial());
      assignVariable(variable.getSymName(),
                     broadcast(constant(initial.withoutRepeats()), initial.shape()));
    }
    setOutputs(function, {"room"}, scalarOf(DType::I32, plan.room.value_or(INT32_MAX)));
    outcome.steps.push_back(0);
  }

  mlir::ModuleOp program;
  Function source;
  const StreamOptions &options;
  Plan plan;
  Outcome outcome;
};

} // namespace

void check(const StreamOptions &options, const Style &style) {
  auto require = [](bool holds, StringRef message) {
    if (!holds)
      throw UsageError(message.str());
  };
  require(!options.inputs.empty(),
          "--steps, --prompt-steps, --room and --litert-lm require --stream");
  for (const std::vector<int64_t> &steps : {options.steps, options.promptSteps})
    require(std::set(steps.begin(), steps.end()).size() == steps.size() &&
                llvm::all_of(steps, [](int64_t rows) { return rows > 0; }),
            "the rows of steps must be positive, and differ");
  require(!options.steps.empty(), "--steps needs a number of rows");
  require(options.room.value_or(1) > 0 && options.room.value_or(1) < kMostRows,
          "--room is out of range");
  require(
      style.hasSignatures ||
          (options.steps.size() == 1 && options.promptSteps.empty() && !options.forLiteRtLm),
      "only a TFLite file for the CPU holds several kinds of step\nnote: give --steps one number");
  require(!options.forLiteRtLm ||
              (options.steps == std::vector<int64_t>{1} && !options.promptSteps.empty()),
          "--litert-lm takes steps of one row, and --prompt-steps");
}

void fixSizes(mlir::ModuleOp program, const StreamOptions &options) {
  Function function = onlyFunction(program);
  for (auto [input, axis] : llvm::zip(function.getArguments(), axesOf(function, options))) {
    Spec spec = Spec::of(input);
    if (!axis || !options.room)
      continue;
    Dim &length = spec.shape[*axis];
    LATHE_REQUIRE(!length.isStatic() || length == *options.room,
                  "the model's sequence has {0} rows, which --room cannot change", length.value());
    length = *options.room;
    input.setType(spec.toType(function.getContext()));
  }
  fixBatch(function);
}

Outcome derive(mlir::ModuleOp program, const StreamOptions &options, const Style &style,
               bool isProved) {
  return Deriver(program, options, style, isProved).run();
}

} // namespace lathe::stream
