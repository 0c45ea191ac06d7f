#include "formats/hlo/lower/Lower.h"

#include "formats/hlo/lower/Lowerer.h"
#include "formats/hlo/lower/RandomMarkers.h"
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

/// The y of "result['y']", which older versions of JAX spell "['y']".
std::string resultName(Function main, unsigned index) {
  auto info = main.getResultAttrOfType<mlir::StringAttr>(index, "jax.result_info");
  StringRef name = info ? info.getValue() : "";
  name.consume_front("result");
  return name.consume_front("['") && name.consume_back("']") && !name.contains("']") ? name.str()
                                                                                     : "";
}

/// A name for each tensor in `types`: its own if it has one to itself, or else one by position.
std::vector<std::string> portNames(mlir::TypeRange types, StringRef stem,
                                   function_ref<std::string(unsigned)> ownName) {
  std::vector<std::string> names;
  names.reserve(tensorsIn(types).size());
  llvm::StringMap<int64_t> uses;
  for (auto [index, type] : llvm::enumerate(types))
    if (tensorsIn(type).size() == 1)
      ++uses[names.emplace_back(ownName(index))];
    else
      names.resize(names.size() + tensorsIn(type).size());
  for (auto [index, name] : llvm::enumerate(names)) {
    if (!name.empty() && uses[name] == 1)
      continue;
    name = stem.str() + std::to_string(index);
    while (uses.contains(name))
      name += '_';
  }
  return names;
}

int64_t placeOf(StringRef kind, StringRef name, ArrayRef<std::string> names) {
  const std::string *found = llvm::find(names, name);
  if (found == names.end())
    found = llvm::find(names, name.ends_with(":0") ? name.drop_back(2) : name);
  if (found == names.end())
    refuseUnknownName(kind, name, names);
  return found - names.begin();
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

std::vector<Port> chooseInputs(Function main, const Selection &selection) {
  std::vector<std::string> names = portNames(main.getArgumentTypes(), "arg", [&](unsigned index) {
    return argumentName(main.getArgument(index));
  });
  for (const InputChoice &choice : selection.inputs)
    placeOf("input", choice.name, names);
  std::vector<Port> inputs;
  for (auto [name, type] : llvm::zip(names, tensorsIn(main.getArgumentTypes()))) {
    auto declared = type.hasRank() ? std::optional(type.getShape()) : std::nullopt;
    inputs.push_back({name, Spec::of(storedType(type), selection.input(name).resolve(declared))});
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
  selection.chooseSignatures({kDefaultSignature.str()});
  Function main = mainOf(module);
  Lowerer lowerer(module, selection.allowCustomOps);
  std::vector<Port> ports = chooseInputs(main, selection);
  std::vector<std::string> names = portNames(
      main.getResultTypes(), "result", [&](unsigned index) { return resultName(main, index); });
  legalizeRandomMarkers(module);

  Program program = createProgram(module.getContext());
  Function function = addFunction(*program, kDefaultSignature, ports);
  Emitter emitter(&function.front(), main.getLoc());
  Vals inputs(function.getArguments());
  tieSizes(main, inputs);
  Vals results = emitBody(lowerer, main, inputs);

  Ints chosen = selection.outputs.empty() ? range(names.size()) : Ints();
  auto choose = [&](StringRef name) {
    if (int64_t place = placeOf("output", name, names); !llvm::is_contained(chosen, place))
      chosen.push_back(place);
  };
  llvm::for_each(selection.outputs, choose);
  for (const StateEdge &edge : selection.state)
    choose(edge.output);
  setOutputs(function, pick(names, chosen), pick(results, chosen));
  lowerer.failures.refuseNeeded(function);
  eraseDeadOps(function);
  return program;
}

Vals emitMain(mlir::ModuleOp module, ArrayRef<Val> operands) {
  legalizeRandomMarkers(module);
  Lowerer lowerer(module, false);
  Vals results = emitBody(lowerer, mainOf(module), operands);
  lowerer.failures.refuseAll();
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
