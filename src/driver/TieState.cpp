#include "driver/TieState.h"

#include "ir/Build.h"
#include "ir/TensorName.h"
#include "support/Names.h"

namespace lathe {

namespace {

std::optional<size_t> positionOf(ArrayRef<Port> ports, StringRef name) {
  const Port *found =
      llvm::find_if(ports, [&](const Port &port) { return isSameTensorName(port.name, name); });
  return found == ports.end() ? std::nullopt : std::optional(found - ports.begin());
}

/// Returns false if `function` lacks an end of the edge.
bool tie(Function function, const StateEdge &edge) {
  std::optional<size_t> input = positionOf(inputsOf(function), edge.input);
  std::optional<size_t> output = positionOf(outputsOf(function), edge.output);
  if (!input || !output)
    return false;
  mlir::Operation *end = function.front().getTerminator();
  Val current = mlir::Value(function.getArgument(*input));
  Spec type = Spec::of(current.getType()), next = Spec::of(end->getOperand(*output).getType());
  LATHE_REQUIRE(type.isStatic(),
                "the state {0} is {1}, so its first value is unclear\n"
                "note: give its shape with --input",
                quoted(edge.input), typeText(type));
  LATHE_REQUIRE(type.fits(next), "the state {0} is {1}, but its next value {2} is {3}",
                quoted(edge.input), typeText(type), quoted(edge.output), typeText(next));

  auto program = function->getParentOfType<mlir::ModuleOp>();
  std::string name = edge.input;
  while (program.lookupSymbol(name))
    name += "_";
  addVariable(program, name, type, Tensor::zeros(type.dtype, {}).broadcast(type.sizes()));
  {
    Emitter first(&function.front().front());
    Emitter named(current.getLoc());
    current.replaceAllUsesWith(readVariable(name, type));
  }
  Emitter last(end);
  assignVariable(name, reshape(end->getOperand(*output), type.sizes()));
  (void)function.eraseArgument(*input);
  return true;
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
  llvm::SetVector<mlir::Operation *> tied;
  for (const StateEdge &edge : selection.state) {
    bool isFound = false;
    for (Function function : llvm::to_vector(program.getOps<Function>())) {
      if (tie(function, edge)) {
        tied.insert(function);
        isFound = true;
      }
    }
    LATHE_REQUIRE(isFound, "no signature has both the input {0} and the output {1} of --state",
                  quoted(edge.input), quoted(edge.output));
  }
  for (mlir::Operation *function : tied)
    dropStateOutputs(llvm::cast<Function>(function), selection);
}

} // namespace lathe
