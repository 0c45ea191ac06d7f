#include "format/TieState.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "ir/dialect/TensorName.h"
#include "support/Names.h"

namespace lathe {

namespace {

std::optional<size_t> positionOf(ArrayRef<Port> ports, StringRef name) {
  const Port *found =
      llvm::find_if(ports, [&](const Port &port) { return isSameTensorName(port.name, name); });
  return found == ports.end() ? std::nullopt : std::optional(found - ports.begin());
}

/// Gives all signatures that have the input `name` one variable in its place, and returns that.
VariableOp replaceInput(mlir::ModuleOp program, const std::string &name) {
  std::string symbol = name;
  while (program.lookupSymbol(symbol))
    symbol += "_";
  std::optional<Spec> shared;
  for (Function function : llvm::to_vector(program.getOps<Function>())) {
    std::optional<size_t> input = positionOf(inputsOf(function), name);
    if (!input)
      continue;
    Val current = mlir::Value(function.getArgument(*input));
    Spec type = Spec::of(current.getType());
    LATHE_REQUIRE(type.isStatic(),
                  "the state {0} is {1}, so its first value is unclear\n"
                  "note: give its shape with --input",
                  quoted(name), typeText(type));
    if (!shared) {
      shared = type;
      addVariable(program, symbol, type, Tensor::zeros(type.dtype, {}).broadcast(type.sizes()));
    }
    LATHE_REQUIRE(shared->fits(type), "the state {0} is {1} in the signature {2}, and {3} before",
                  quoted(name), typeText(type), quoted(function.getName()), typeText(*shared));
    Emitter first(&function.front().front());
    Emitter named(current.getLoc());
    current.replaceAllUsesWith(readVariable(symbol, type));
    (void)function.eraseArgument(*input);
  }
  LATHE_REQUIRE(shared, "no signature has the input {0} of --state", quoted(name));
  return program.lookupSymbol<VariableOp>(symbol);
}

void assignAtEnd(Function function, size_t output, VariableOp variable, const StateEdge &edge) {
  mlir::Operation *end = function.front().getTerminator();
  Spec type = Spec::of(variable.getType()), next = Spec::of(end->getOperand(output).getType());
  LATHE_REQUIRE(type.fits(next), "the state {0} is {1}, but its next value {2} is {3} in {4}",
                quoted(edge.input), typeText(type), quoted(edge.output), typeText(next),
                quoted(function.getName()));
  Emitter last(end);
  assignVariable(variable.getSymName(), reshape(end->getOperand(output), type.sizes()));
}

void dropStateOutputs(Function function, const Selection &selection) {
  std::vector<std::string> names;
  Vals values;
  for (auto [port, value] :
       llvm::zip(outputsOf(function), function.front().getTerminator()->getOperands())) {
    auto isPort = [&](StringRef name) { return isSameTensorName(name, port.name); };
    if (llvm::any_of(selection.outputs, isPort) ||
        llvm::none_of(selection.state,
                      [&](const StateEdge &edge) { return isPort(edge.output); })) {
      names.push_back(port.name);
      values.push_back(value);
    }
  }
  if (!values.empty())
    setOutputs(function, names, values);
}

} // namespace

void tieState(mlir::ModuleOp program, const Selection &selection) {
  llvm::StringMap<VariableOp> variables;
  llvm::DenseSet<std::pair<mlir::Operation *, mlir::Operation *>> assigned;
  for (const StateEdge &edge : selection.state) {
    StringRef key = edge.input;
    key.consume_back(":0");
    VariableOp &variable = variables[key];
    if (!variable)
      variable = replaceInput(program, edge.input);
    size_t before = assigned.size();
    for (Function function : program.getOps<Function>())
      if (std::optional<size_t> output = positionOf(outputsOf(function), edge.output)) {
        LATHE_REQUIRE(assigned.insert({function, variable}).second,
                      "--state gives {0} two next values in {1}", quoted(edge.input),
                      quoted(function.getName()));
        assignAtEnd(function, *output, variable, edge);
      }
    LATHE_REQUIRE(assigned.size() > before, "no signature has the output {0} of --state",
                  quoted(edge.output));
  }
  if (!selection.state.empty())
    for (Function function : program.getOps<Function>())
      dropStateOutputs(function, selection);
}

} // namespace lathe
