#include "format/read/CutFunction.h"

#include "format/read/Pruning.h"
#include "ir/dialect/Ops.h"

namespace lathe {
namespace {

constexpr StringRef kPortName = "lathe.name";

Links linksOf(mlir::Operation &op, InnerTensors &tensors) {
  Links links;
  for (mlir::Value result : op.getResults())
    links.results.push_back(tensors.numberOf(result));
  op.walk([&](mlir::Operation *user) {
    for (mlir::Value operand : user->getOperands())
      links.operands.push_back(tensors.numberOf(operand));
    links.readsState |= isa<ReadOp>(user);
    links.writesState |= isa<AssignOp>(user);
  });
  return links;
}

/// Drops the unused inputs from `boundary`, and gives the ops to erase, in their order. Only the
/// reader of a dialect can tell which of its ops have effects, so those stay while they can run.
SmallVector<mlir::Operation *> unneededOps(mlir::Block &body, Boundary &boundary,
                                           InnerTensors &tensors) {
  std::vector<Links> nodes;
  for (mlir::Operation &op : body.without_terminator())
    nodes.push_back(linksOf(op, tensors));
  llvm::DenseSet<int64_t> gone(llvm::from_range, tensorsOf(boundary.inputs));
  Ints needed = prune(nodes, boundary);
  const llvm::DenseSet<int64_t> fed(llvm::from_range, tensorsOf(boundary.inputs));
  auto isGone = [&](int64_t tensor) { return gone.contains(tensor) && !fed.contains(tensor); };
  SmallVector<mlir::Operation *> unneeded;
  for (auto [index, op, links] : llvm::enumerate(body.without_terminator(), nodes))
    if (llvm::isa_and_present<LatheDialect>(op.getDialect())
            ? !llvm::binary_search(needed, index)
            : llvm::any_of(links.operands, isGone)) {
      gone.insert_range(links.results);
      unneeded.push_back(&op);
    }
  return unneeded;
}

mlir::Type typeOf(const Terminal &input, mlir::Type type) {
  auto tensor = dyn_cast<mlir::TensorType>(type);
  Port port =
      inputPort(input, tensor ? toDType(tensor.getElementType()) : std::nullopt,
                tensor && tensor.hasRank() ? std::optional(tensor.getShape()) : std::nullopt,
                format("{0}", type));
  return mlir::RankedTensorType::get(port.spec.sizes(), tensor.getElementType());
}

bool holdsNumbers(mlir::Type type) {
  auto tensor = dyn_cast<mlir::TensorType>(type);
  return tensor && toDType(tensor.getElementType());
}

void cut(Function function, Boundary &boundary, InnerTensors &tensors, bool keepsOthers) {
  mlir::Block &body = function.front();
  SmallVector<mlir::Operation *> unneeded;
  if (boundary.isCut)
    unneeded = unneededOps(body, boundary, tensors);
  body.back().setOperands(llvm::map_to_vector(
      boundary.outputs, [&](const Terminal &output) { return tensors.valueOf(output.tensor); }));
  unsigned former = body.getNumArguments();
  for (const Terminal &input : boundary.inputs) {
    mlir::Value value = tensors.valueOf(input.tensor);
    mlir::Type type = value.getType();
    if (!keepsOthers || input.choice || holdsNumbers(type))
      type = typeOf(input, type);
    value.replaceAllUsesWith(body.addArgument(type, value.getLoc()));
  }
  for (mlir::Operation *op : llvm::reverse(unneeded))
    op->erase();
  body.eraseArguments(0, former);
  updateType(function);
  namePorts(function, namesOf(boundary.inputs), namesOf(boundary.outputs));
}

} // namespace

bool takesOtherThanNumbers(Function function) {
  return !llvm::all_of(function.getArgumentTypes(), holdsNumbers);
}

void namePorts(Function function, ArrayRef<std::string> inputs, ArrayRef<std::string> outputs) {
  mlir::Builder builder(function);
  auto attributesOf = [&](const std::string &name) {
    return builder.getDictionaryAttr(builder.getNamedAttr(kPortName, builder.getStringAttr(name)));
  };
  function.setAllArgAttrs(llvm::map_to_vector(inputs, attributesOf));
  function.setAllResultAttrs(llvm::map_to_vector(outputs, attributesOf));
}

Boundary portsOf(Function function) {
  auto add = [](Terminals &ports, StringRef stem, mlir::Attribute name) {
    auto text = llvm::dyn_cast_if_present<mlir::StringAttr>(name);
    int64_t place = std::ssize(ports);
    ports.push_back({text ? text.str() : format("{0}{1}", stem, place), place});
  };
  Boundary ports{function.getName().str()};
  for (unsigned index : llvm::seq(function.getNumArguments()))
    add(ports.inputs, "arg", function.getArgAttr(index, kPortName));
  for (unsigned index : llvm::seq(function.getNumResults()))
    add(ports.outputs, "result", function.getResultAttr(index, kPortName));
  return ports;
}

void cutFunctions(ArrayRef<Function> functions, const Selection &selection,
                  const CalleeOf &calleeOf, ArrayRef<std::string> otherNames,
                  function_ref<void(const Boundary &, InnerTensors &)> onOthers) {
  auto boundaries = llvm::map_to_vector<1>(functions, portsOf);
  auto arePorts = [&](ArrayRef<std::string> names, Terminals Boundary::*side) {
    return llvm::all_of(names, [&](StringRef name) {
      return llvm::any_of(boundaries, [&](Boundary &own) { return findTerminal(own.*side, name); });
    });
  };
  bool looksInside = !arePorts(chosenInputs(selection), &Boundary::inputs) ||
                     !arePorts(chosenOutputs(selection), &Boundary::outputs);
  auto hasOthers = [](Function function) {
    return takesOtherThanNumbers(function) ||
           !llvm::all_of(function.getResultTypes(), holdsNumbers);
  };
  std::deque<InnerTensors> tensors;
  SmallVector<TensorNames *> graphs;
  for (auto [index, boundary] : llvm::enumerate(boundaries)) {
    Function function = functions[index];
    InnerTensors &inner = tensors.emplace_back(function, calleeOf);
    graphs.push_back(&inner);
    // Inlining replaces the values that are returned, so it comes before they are numbered.
    if (looksInside || (onOthers && hasOthers(function)))
      inner.inlineCalls();
    for (Terminal &input : boundary.inputs)
      input.tensor = inner.numberOf(function.getArgument(input.tensor));
    for (Terminal &output : boundary.outputs)
      output.tensor = inner.numberOf(function.front().back().getOperand(output.tensor));
  }
  applySelection(boundaries, graphs, selection, otherNames);
  for (auto [function, boundary, inner] : llvm::zip(functions, boundaries, tensors)) {
    if (onOthers && hasOthers(function))
      onOthers(boundary, inner);
    cut(function, boundary, inner, static_cast<bool>(onOthers));
  }
}

} // namespace lathe
