#include "format/TieState.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "ir/dialect/TensorName.h"
#include "support/Names.h"

namespace lathe {

namespace {

/// A function's ports, by their bare names.
struct Signature {
  explicit Signature(Function function) : function(function), tied(function.getNumArguments()) {
    for (auto [place, port] : llvm::enumerate(inputsOf(function)))
      inputs.insert({bareTensorName(port.name).str(), place});
    for (auto [place, port] : llvm::enumerate(outputsOf(function)))
      outputs.try_emplace(bareTensorName(port.name), place);
  }

  Function function;
  llvm::MapVector<std::string, size_t, llvm::StringMap<unsigned>> inputs;
  llvm::StringMap<size_t> outputs;
  llvm::BitVector tied;
  llvm::StringSet<> assigned;
};

struct Variable {
  std::string symbol;
  Spec type;
  bool isDeclared = false;
};

/// Gives all signatures that have the input `name` one variable in its place.
Variable replaceInput(MutableArrayRef<Signature> signatures, const std::string &name,
                      llvm::StringSet<> &symbols) {
  Variable variable = {name};
  while (!symbols.insert(variable.symbol).second)
    variable.symbol += "_";
  for (Signature &signature : signatures) {
    auto *input = signature.inputs.find(bareTensorName(name).str());
    if (input == signature.inputs.end())
      continue;
    Function function = signature.function;
    Val current = mlir::Value(function.getArgument(input->second));
    Spec type = Spec::of(current.getType());
    LATHE_REQUIRE(type.isStatic(),
                  "the state {0} is {1}, so its first value is unclear\n"
                  "note: give its shape with --input",
                  quoted(name), typeText(type));
    if (!std::exchange(variable.isDeclared, true)) {
      variable.type = type;
      addVariable(function->getParentOfType<mlir::ModuleOp>(), variable.symbol, type,
                  Tensor::zeros(type.dtype, {}).broadcast(type.sizes()));
    }
    LATHE_REQUIRE(variable.type.fits(type),
                  "the state {0} is {1} in the signature {2}, and {3} before", quoted(name),
                  typeText(type), quoted(function.getName()), typeText(variable.type));
    Emitter first(&function.front().front());
    Emitter named(current.getLoc());
    current.replaceAllUsesWith(readVariable(variable.symbol, type));
    signature.tied.set(input->second);
  }
  LATHE_REQUIRE(variable.isDeclared, "no signature has the input {0} of --state", quoted(name));
  return variable;
}

/// Returns whether the signature has the edge's output.
bool assignAtEnd(Signature &signature, const Variable &variable, const StateEdge &edge) {
  auto output = signature.outputs.find(bareTensorName(edge.output));
  if (output == signature.outputs.end())
    return false;
  std::string where = quoted(signature.function.getName());
  LATHE_REQUIRE(signature.assigned.insert(variable.symbol).second,
                "--state gives {0} two next values in {1}", quoted(edge.input), where);
  mlir::Operation *end = signature.function.front().getTerminator();
  Val next = end->getOperand(output->second);
  LATHE_REQUIRE(variable.type.fits(Spec::of(next.getType())),
                "the state {0} is {1}, but its next value {2} is {3} in {4}", quoted(edge.input),
                typeText(variable.type), quoted(edge.output), typeText(next.spec()), where);
  Emitter last(end);
  assignVariable(variable.symbol, reshape(next, variable.type.sizes()));
  return true;
}

void dropStateOutputs(Function function, const Selection &selection, const llvm::StringSet<> &fed) {
  std::vector<Port> ports = outputsOf(function);
  Ints kept = range(ports.size());
  llvm::erase_if(kept, [&](int64_t place) {
    StringRef own = ports[place].name;
    auto isChosen = [&](StringRef name) {
      return isSameTensorName(name, own) || isLeafOf(name, own);
    };
    return llvm::none_of(selection.outputs, isChosen) && fed.contains(bareTensorName(own));
  });
  kept = kept.empty() ? range(ports.size()) : kept;
  std::vector<std::string> names;
  for (const Port &port : pick(ports, kept)) {
    // The state keeps the paths of its tree.
    auto isState = [&](const StateEdge &edge) { return isLeafOf(edge.input, port.name); };
    bool clashes = fed.contains(port.name) && llvm::any_of(selection.state, isState);
    names.push_back((clashes ? "next_" : "") + port.name);
  }
  setOutputs(function, names, pick(Vals(function.front().getTerminator()->getOperands()), kept));
}

/// An edge between two trees stands for one between each pair of their leaves.
std::vector<StateEdge> edgesOfLeaves(ArrayRef<Signature> signatures, const StateEdge &edge) {
  std::vector<StateEdge> edges;
  llvm::StringSet<> seen;
  for (const Signature &signature : signatures) {
    if (signature.inputs.contains(bareTensorName(edge.input).str()))
      return {edge};
    for (const std::string &name : llvm::make_first_range(signature.inputs))
      if (isLeafOf(edge.input, name) && seen.insert(name).second)
        edges.push_back({name, edge.output + name.substr(edge.input.size())});
  }
  return edges.empty() ? std::vector{edge} : edges;
}

} // namespace

void tieState(mlir::ModuleOp program, const Selection &selection) {
  if (selection.state.empty())
    return;
  auto signatures = llvm::to_vector_of<Signature, 0>(program.getOps<Function>());
  llvm::StringSet<> symbols, fed;
  for (auto symbol : program.getOps<mlir::SymbolOpInterface>())
    symbols.insert(symbol.getName());
  llvm::StringMap<Variable> variables;
  for (const StateEdge &trees : selection.state)
    for (const StateEdge &edge : edgesOfLeaves(signatures, trees)) {
      Variable &variable = variables[bareTensorName(edge.input)];
      if (!variable.isDeclared)
        variable = replaceInput(signatures, edge.input, symbols);
      bool isFound = false;
      for (Signature &signature : signatures)
        isFound |= assignAtEnd(signature, variable, edge);
      LATHE_REQUIRE(isFound, "no signature has the output {0} of --state", quoted(edge.output));
      fed.insert(bareTensorName(edge.output));
    }
  for (Signature &signature : signatures) {
    (void)signature.function.eraseArguments(signature.tied);
    dropStateOutputs(signature.function, selection, fed);
  }
}

} // namespace lathe
