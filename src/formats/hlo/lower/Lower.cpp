#include "formats/hlo/lower/Lower.h"

#include "format/read/InnerTensors.h"
#include "formats/hlo/lower/Lowerer.h"
#include "formats/hlo/lower/QuantizedTypes.h"
#include "formats/hlo/lower/RandomMarkers.h"
#include "formulas/Merge.h"
#include "ir/dialect/MeshOps.h"
#include "ir/rewrite/Rewrite.h"
#include "support/Names.h"

namespace lathe::hlo {
namespace {

Function mainOf(mlir::ModuleOp module) {
  SmallVector<Function> visible;
  for (Function function : module.getOps<Function>()) {
    if (function.getSymName() == "main")
      return function;
    if (function.isPublic())
      visible.push_back(function);
  }
  LATHE_REQUIRE(visible.size() == 1,
                "the module has no function 'main', and {0} public functions; name one 'main'",
                visible.size());
  return visible[0];
}

/// The argument's name. With symbolic shapes, only the function that main wraps has it.
std::string argumentName(mlir::BlockArgument argument) {
  if (auto named = dyn_cast<mlir::NameLoc>(argument.getLoc()))
    return named.getName().str();
  for (mlir::OpOperand &use : argument.getUses()) {
    auto call = dyn_cast<mlir::func::CallOp>(use.getOwner());
    if (!call || call.getCallee() != "_wrapped_jax_export_main")
      continue;
    auto wrapped = call->getParentOfType<mlir::ModuleOp>().lookupSymbol<Function>(call.getCallee());
    if (!wrapped || use.getOperandNumber() >= wrapped.getNumArguments())
      continue;
    if (auto named = dyn_cast<mlir::NameLoc>(wrapped.getArgument(use.getOperandNumber()).getLoc()))
      return named.getName().str();
  }
  return "";
}

/// A result's path, in which a first key stands alone: "result['params']['w']" is params['w'], and
/// "result[0].mu" is result0.mu. Older versions of JAX leave out the word "result".
std::string resultName(Function main, unsigned index) {
  auto info = main.getResultAttrOfType<mlir::StringAttr>(index, "jax.result_info");
  StringRef path = info ? info.getValue() : "";
  path.consume_front("result");
  bool isKey = path.consume_front("['");
  if (!isKey && !path.consume_front("["))
    return path.consume_front(".") ? path.str() : "";
  auto [first, rest] = path.split(isKey ? "']" : "]");
  return ((isKey ? "" : "result") + first + rest).str();
}

/// A port for each tensor in `types`, numbered from `first`. It has its own name if it has one to
/// itself, or else one by position.
Terminals terminalsOf(mlir::TypeRange types, StringRef stem, int64_t first,
                      function_ref<std::string(unsigned)> ownName) {
  std::vector<std::string> names;
  names.reserve(tensorsIn(types).size());
  llvm::StringMap<int64_t> uses;
  for (auto [index, type] : llvm::enumerate(types))
    if (tensorsIn(type).size() == 1)
      ++uses[names.emplace_back(ownName(index))];
    else
      names.resize(names.size() + tensorsIn(type).size());
  Terminals ports;
  for (auto [index, name] : llvm::enumerate(names)) {
    if (name.empty() || uses[name] > 1)
      for (name = stem.str() + std::to_string(index); uses.contains(name);)
        name += '_';
    ports.push_back({name, first++});
  }
  return ports;
}

/// Applies `selection`. A tensor that becomes a port is added to the arguments or results of
/// `main`. Then a port's number is its place among their tensors.
Boundary cutMain(Function main, Lowerer &lowerer, const Selection &selection) {
  Boundary boundary;
  chooseSignatures(selection, boundary.signature);
  boundary.inputs = terminalsOf(main.getArgumentTypes(), "arg", 0, [&](unsigned index) {
    return argumentName(main.getArgument(index));
  });
  int64_t inputs = std::ssize(boundary.inputs);
  boundary.outputs = terminalsOf(main.getResultTypes(), "result", inputs,
                                 [&](unsigned index) { return resultName(main, index); });
  int64_t outputs = std::ssize(boundary.outputs), ports = inputs + outputs, first = inputs;
  legalizeRandomMarkers(lowerer.module);
  InnerTensors inner(main, [&](mlir::Operation *op) { return lowerer.calleeOf(op); }, ports);
  applySelection(boundary, {&inner}, selection);

  mlir::Operation *end = &main.front().back();
  auto valueOf = [&](const Terminal &port) {
    mlir::ValueRange own = port.tensor < first ? mlir::ValueRange(main.getArguments())
                                               : mlir::ValueRange(end->getOperands());
    size_t place = port.tensor < first ? port.tensor : port.tensor - first;
    bool isInner = port.tensor >= ports;
    LATHE_REQUIRE(isInner ? isa<mlir::TensorType>(inner.valueOf(port.tensor).getType())
                          : llvm::all_of(own.getTypes(), llvm::IsaPred<mlir::TensorType>),
                  "the model cannot be cut at {0}, because of a tuple or a token",
                  quoted(port.name));
    return isInner ? inner.valueOf(port.tensor) : own[place];
  };
  for (Terminal &output : boundary.outputs) {
    if (output.tensor >= first && output.tensor < ports) {
      output.tensor -= first;
      continue;
    }
    end->insertOperands(end->getNumOperands(), valueOf(output));
    (void)main.insertResult(main.getNumResults(), end->getOperands().back().getType(), {});
    output.tensor = outputs++;
  }
  for (Terminal &input : llvm::drop_begin(boundary.inputs, first)) {
    mlir::Value value = valueOf(input);
    (void)main.insertArgument(main.getNumArguments(), value.getType(), {}, value.getLoc());
    value.replaceAllUsesWith(main.getArguments().back());
    input.tensor = inputs++;
  }
  return boundary;
}

/// An axis of an input.
struct Place {
  size_t input, axis;
};

/// The groups of axes that jax.export gave the same symbolic size.
std::map<std::string, SmallVector<Place>> sharedSizes(Function main) {
  std::map<std::string, SmallVector<Place>> groups;
  size_t input = 0;
  for (auto [index, type] : llvm::enumerate(main.getArgumentTypes())) {
    auto tensor = dyn_cast<mlir::RankedTensorType>(type);
    auto sizes = main.getArgAttrOfType<mlir::ArrayAttr>(index, "jax.shape");
    if (tensor && sizes && sizes.size() == tensor.getRank())
      for (auto [axis, size] : llvm::enumerate(sizes))
        if (auto text = dyn_cast<mlir::StringAttr>(size); text && tensor.isDynamicDim(axis))
          groups[text.str()].push_back({input, axis});
    input += tensorsIn(type).size();
  }
  return groups;
}

std::vector<Port> inputPorts(Function main, const Boundary &boundary, IntsRef lead) {
  std::vector<Port> inputs;
  for (auto [input, type] : llvm::zip(boundary.inputs, tensorsIn(main.getArgumentTypes()))) {
    Ints shape = join(lead, type.hasRank() ? type.getShape() : IntsRef());
    inputs.push_back(inputPort(input, storedType(type),
                               type.hasRank() ? std::optional<IntsRef>(shape) : std::nullopt, ""));
  }
  for (const auto &[symbol, places] : sharedSizes(main)) {
    Dim size;
    for (Place at : places)
      size = unify(size, inputs[at.input].spec.shape[at.axis], "the size " + quoted(symbol));
    for (Place at : places)
      inputs[at.input].spec.shape[at.axis] = size;
  }
  return inputs;
}

/// Reshapes inputs so that sizes with the same symbol are proved equal.
void tieSizes(Function main, Vals &inputs) {
  for (const auto &group : sharedSizes(main)) {
    Place first = group.second.front();
    for (Place at : llvm::drop_begin(group.second)) {
      Val &x = inputs[at.input];
      x = reshape(x, x.sizes().with(at.axis, inputs[first.input].size(first.axis)));
    }
  }
}

Vals emitBody(Lowerer &lowerer, Function main, ArrayRef<Val> operands) {
  size_t taken = tensorsIn(main.getArgumentTypes()).size();
  LATHE_REQUIRE(taken == operands.size(), "main takes {0} tensors, but is given {1}", taken,
                operands.size());
  Vals results = lowerer.emitBlock(main.front(), operands);
  llvm::for_each(tensorsIn(main.getResultTypes()), storedType);
  LATHE_REQUIRE(results.size() == tensorsIn(main.getResultTypes()).size(),
                "main does not return what it declares");
  return results;
}

} // namespace

Program lowerToLathe(mlir::ModuleOp module, const Selection &selection) {
  spellOutQuantizedTypes(module);
  Function main = mainOf(module);
  Lowerer lowerer(module, selection.allowCustomOps);
  Boundary boundary = cutMain(main, lowerer, selection);

  Program program = createProgram(module.getContext());
  Mesh line = {.sizes = Ints(lowerer.devices.isPerDevice, lowerer.devices.count())};
  Function function =
      addFunction(*program, kDefaultSignature, inputPorts(main, boundary, line.sizes));
  Emitter emitter(&function.front(), main.getLoc());
  Vals inputs(function.getArguments());
  tieSizes(main, inputs);
  auto byRows = [](Val x) { return join(Layout{{0}}, Layout(x.rank() - 1)); };
  if (lowerer.devices.isPerDevice)
    inputs = mapEach(inputs, [&](Val x) { return squeeze(toBlocks(x, line, byRows(x)), 0); });
  Vals results = emitBody(lowerer, main, inputs);
  for (Val &y :
       lowerer.devices.isPerDevice ? MutableArrayRef<Val>(results) : MutableArrayRef<Val>()) {
    y = expandAxes(y, 0);
    y = fromBlocks(y, line, byRows(y));
  }
  setOutputs(function, namesOf(boundary.outputs), pick(results, tensorsOf(boundary.outputs)));
  lowerer.placeholders.refuseNeeded(function);
  eraseDeadOps(function);

  boundary.dropUnusedInputs(
      [&](const Terminal &input) { return !function.getArgument(input.tensor).use_empty(); });
  llvm::BitVector dropped(function.getNumArguments(), true);
  for (const Terminal &input : boundary.inputs)
    dropped.reset(input.tensor);
  (void)function.eraseArguments(dropped);
  return program;
}

Vals emitMain(mlir::ModuleOp module, ArrayRef<Val> operands) {
  spellOutQuantizedTypes(module);
  legalizeRandomMarkers(module);
  Lowerer lowerer(module, false);
  Vals results = emitBody(lowerer, mainOf(module), operands);
  lowerer.placeholders.refuseAll();
  return results;
}

std::vector<std::string> supportedOps() {
  std::vector<std::string> names;
  for (StringRef name : lowerings().keys())
    names.push_back((name.starts_with("@") ? "stablehlo.custom_call " : "") + name.str());
  llvm::sort(names);
  return names;
}

} // namespace lathe::hlo
