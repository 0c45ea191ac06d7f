#include "formats/tf/read/Importer.h"

#include "format/read/CutFunction.h"
#include "formats/tf/dialect/KnownOps.h"
#include "formats/tf/dialect/Tables.h"
#include "formats/tf/lower/Lower.h"
#include "formats/tf/read/Sources.h"
#include "mlir/IR/Verifier.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::tf {
namespace {

/// Up to this version of GraphDef, a placeholder of unknown rank was written like a scalar.
constexpr int kLastAmbiguousProducer = 21;

/// Gives what `action` gives, and names `node` in what it refuses.
template <typename Action> auto atNode(const GraphNode &node, Action action) {
  LATHE_REQUIRE(!node.kind.empty(),
                "the graph uses a node {0} that it does not have\n"
                "note: the file may be truncated",
                quoted(node.name));
  try {
    return action();
  } catch (const Refusal &refusal) {
    refuse("{0} {1}: {2}", printable(node.kind), quoted(node.name), refusal.what());
  }
}

std::optional<Ints> recordedShape(const proto::Node &node, int port) {
  const auto &recorded = attributeOf(node, "_output_shapes").list().shape();
  return port < recorded.size() ? decodeShape(recorded[port]) : std::nullopt;
}

bool holdsText(mlir::Type type) { return isa<StringType>(plainElementType(type)); }

/// Lowering infers shapes. Those that the file records are for ops that may not be lowered.
std::optional<Ints> resultShape(const proto::Node &node, int port, bool mayFail) {
  if (node.op() == "Const")
    return decodeShape(attributeOf(node, "value").tensor().tensor_shape());
  return mayFail || !isSupported(node.op()) ? recordedShape(node, port) : std::nullopt;
}

Edge edgeOf(const Terminal &terminal) {
  return {static_cast<int>(terminal.tensor >> 32), static_cast<int>(terminal.tensor)};
}

/// The model's own outputs, or those that are chosen. A name that lies inside a function is found
/// only after inlining, for which all of the model's own must be there.
void chooseOutputs(Boundary &boundary, const NodeGraph &top, const Selection &selection) {
  Terminals &own = boundary.outputs, chosen;
  bool keepsOwn = selection.outputs.empty();
  for (const std::string &name : chosenOutputs(selection))
    if (const Terminal *terminal = findTerminal(own, name)) {
      chosen.push_back(*terminal);
    } else if (Edge edge = top.find(name)) {
      chosen.push_back({name, numberOf(edge)});
      boundary.isCut = true;
    } else {
      keepsOwn = true;
    }
  if (!keepsOwn)
    own.clear();
  for (const Terminal &terminal : chosen)
    if (!findTerminal(own, terminal.name))
      own.push_back(terminal);
}

/// A tensor of the graph that is named takes the place of an input that has another name for it.
void chooseInputs(Boundary &boundary, const NodeGraph &top, const Selection &selection) {
  Terminals &inputs = boundary.inputs;
  for (const std::string &name : chosenInputs(selection)) {
    if (Edge edge = top.find(name); edge && !findTerminal(inputs, name)) {
      std::erase_if(inputs, [&](const Terminal &own) { return edgeOf(own) == edge; });
      inputs.push_back({name, numberOf(edge)});
      boundary.isCut = true;
    }
    if (const Terminal *input = findTerminal(inputs, name))
      inputs[input - inputs.data()].choice = choiceOf(selection, name);
  }
}

} // namespace

Importer::Importer(const proto::Graph &source, const NodeGraph &top, const Library &library,
                   Variables *variables, mlir::MLIRContext *context)
    : top(top), library(library), variables(variables), producer(source.versions().producer()),
      decoder{context, library.file},
      module(mlir::ModuleOp::create(mlir::UnknownLoc::get(context))) {
  context->loadDialect<TfDialect, LatheDialect, mlir::func::FuncDialect>();
}

mlir::Type Importer::inputType(const Terminal &input, const Interface &interface) const {
  auto [node, port] = edgeOf(input);
  const proto::Node &source = top.source(node);
  SmallVector<StringRef> types = top.resultTypes(node);
  LATHE_REQUIRE(port < types.size(), "it has no result number {0}", port);
  bool isGiven = input.choice && input.choice->shape;
  std::optional<Ints> shape;
  if (interface.shapes.contains(input.name))
    shape = interface.shapes.at(input.name);
  if (const proto::Attribute &declared = attributeOf(source, "shape");
      !shape && StringRef(source.op()).starts_with("Placeholder") && declared.has_shape())
    shape = decodeShape(declared.shape());
  if (shape && shape->empty() && producer <= kLastAmbiguousProducer && isGiven)
    shape.reset();
  if (!shape && !isGiven)
    shape = recordedShape(source, port);
  return tensorType(shape, elementTypeNamed(types[port], decoder.context));
}

void Importer::addSignature(Interface interface, const Selection &selection) {
  chooseOutputs(interface, top, selection);
  chooseInputs(interface, top, selection);
  Terminals &inputs = interface.inputs;
  Flow flow(top.graph, llvm::map_to_vector(inputs, edgeOf),
            llvm::map_to_vector(interface.outputs, edgeOf));
  std::vector<int> needed = flow.order;
  llvm::sort(needed);
  llvm::StringMap<int> feeds;
  for (auto [index, input] : llvm::enumerate(inputs))
    feeds[input.name] = flow.feedNode(index);
  interface.dropUnusedInputs(
      [&](const Terminal &input) { return llvm::binary_search(needed, feeds[input.name]); });
  llvm::DenseMap<int, int> argumentOfNode;
  for (auto [index, input] : llvm::enumerate(inputs))
    argumentOfNode[feeds[input.name]] = index;
  for (int node : needed)
    if (node < top.graph.size() && isPlaceholder(top.graph[node].kind)) {
      argumentOfNode[node] = inputs.size();
      inputs.push_back({top.graph[node].name.str(), numberOf({node, 0})});
    }

  auto types = llvm::map_to_vector(inputs, [&](const Terminal &input) {
    return atNode(top.graph[edgeOf(input).node], [&] { return inputType(input, interface); });
  });
  takesText |= llvm::any_of(types, holdsText);
  namePorts(addBody(interface.signature, types, top, flow, argumentOfNode), namesOf(inputs),
            namesOf(interface.outputs));
}

Function Importer::addBody(StringRef name, mlir::TypeRange inputs, const NodeGraph &nodes,
                           const Flow &flow, const llvm::DenseMap<int, int> &argumentOfNode) {
  auto builder = mlir::OpBuilder::atBlockEnd(module->getBody());
  mlir::Location location = nameLocation(decoder.context, name);
  auto function = Function::create(builder, location, name, builder.getFunctionType(inputs, {}));
  builder.setInsertionPointToEnd(function.addEntryBlock());
  auto argumentOf = [&](int node) -> mlir::Value {
    auto found = argumentOfNode.find(node);
    return found == argumentOfNode.end() ? nullptr : function.getArgument(found->second);
  };
  auto feeds = llvm::map_to_vector(llvm::seq<int>(flow.feedNode(0), flow.steps.size()), argumentOf);
  Values results =
      emitFlow(flow, feeds, builder, [&](int node, mlir::ValueRange operands, mlir::OpBuilder &at) {
        if (mlir::Value argument = argumentOf(node))
          return Values{argument};
        return atNode(nodes.graph[node], [&] { return emitNode(nodes, node, operands, at); });
      });
  mlir::func::ReturnOp::create(builder, location, results);
  function.setType(builder.getFunctionType(inputs, mlir::ValueRange(results).getTypes()));
  return function;
}

void Importer::addCallee(const proto::Function &source) {
  StringRef name = source.signature().name();
  SmallVector<mlir::Type> inputs;
  llvm::DenseMap<int, int> argumentOfNode;
  for (const auto &[index, argument] : llvm::enumerate(source.signature().input_arg())) {
    LATHE_REQUIRE(argument.type() != proto::DT_INVALID && argument.number_attr().empty(),
                  "the function {0} is generic in its argument {1}, which is not supported",
                  quoted(name), quoted(argument.name()));
    inputs.push_back(mlir::UnrankedTensorType::get(decoder.element(argument.type())));
    argumentOfNode[index] = index;
  }
  NodeGraph nodes(source, library);
  addBody(name, inputs, nodes, Flow(nodes.graph, {}, nodes.results), argumentOfNode).setPrivate();
}

void Importer::noteCallees(mlir::Attribute attribute) {
  if (auto list = dyn_cast<mlir::ArrayAttr>(attribute))
    for (mlir::Attribute item : list)
      noteCallees(item);
  mlir::FlatSymbolRefAttr name = calleeOf(attribute);
  if (!name || name.getValue().empty())
    return;
  const proto::Function *callee = library.function(name.getValue());
  LATHE_REQUIRE(callee, "it calls the function {0}, which the file does not have",
                quoted(name.getValue()));
  callees.insert(callee);
}

void Importer::bindVariable(const proto::Node &source, mlir::OperationState &state) {
  std::string name = sharedName(source);
  state.attributes.set("shared_name", mlir::StringAttr::get(decoder.context, name));
  int dtype = attributeOf(source, "dtype").type();
  std::optional<Ints> shape = decodeShape(attributeOf(source, "shape").shape());
  if (source.op() == "VarHandleOp")
    state.types = {mlir::RankedTensorType::get(
        {}, ResourceType::get(decoder.context, tensorType(shape, decoder.element(dtype))))};
  Tensor value = variables && storageType(dtype) ? variables->valueOf(name) : Tensor();
  if (!value)
    return;
  // The first kind of variable wrote an unknown rank like a scalar.
  Ints declared = shape && source.op() != "Variable" ? *shape : Ints(value.shape());
  Spec wanted = Spec::of(*storageType(dtype), declared);
  LATHE_REQUIRE(wanted.fits(Spec::of(value)),
                "it is {0}, but its saved value is {1}\n"
                "note: the variables folder may belong to another model",
                typeText(wanted), typeText(value));
  mlir::Attribute &initial = initialValues[name];
  if (!initial)
    initial = toAttribute(value, decoder.context);
  state.attributes.set(kInitialValue, initial);
}

/// What goes wrong matters only if an output needs the table.
void Importer::loadTable(const proto::Node &source, mlir::Operation *table,
                         mlir::OpBuilder &builder) {
  auto constant = [&](const Tensor &value) -> mlir::Value {
    mlir::OperationState state(table->getLoc(), "tf.Const");
    state.addAttribute("value", toAttribute(value, decoder.context));
    state.addTypes(Spec::of(value).toPlainType(decoder.context));
    return builder.create(state)->getResult(0);
  };
  auto copy = [&](const NodeGraph &nodes, int node, mlir::ValueRange operands) {
    LATHE_REQUIRE(!llvm::is_contained(kTableKinds, nodes.graph[node].kind),
                  "its contents come from a table");
    return atNode(nodes.graph[node], [&] { return emitNode(nodes, node, operands, builder); });
  };
  Variables &loader = variables      ? *variables
                      : initializers ? *initializers
                                     : initializers.emplace(top, library);
  try {
    if (!std::exchange(knowsTables, true)) {
      if (!variables)
        loader.run("init_all_tables");
      loader.findInitializers();
    }
    Values contents = loader.contentsOf(source, {constant, copy});
    if (contents.empty())
      return;
    mlir::OperationState state(
        table->getLoc(),
        opNamed(source.op() == "HashTable" ? "LookupTableImport" : "LookupTableImportV2",
                decoder.context));
    state.addOperands({table->getResult(0), contents[0], contents[1]});
    state.addAttribute(kLoadsTable, builder.getUnitAttr());
    builder.create(state);
  } catch (const Refusal &refusal) {
    table->setAttr(kLoadFailure, builder.getStringAttr(refusal.what()));
  }
}

Values Importer::emitNode(const NodeGraph &nodes, int node, mlir::ValueRange operands,
                          mlir::OpBuilder &builder) {
  const proto::Node &source = nodes.source(node);
  StringRef kind = source.op();
  LATHE_REQUIRE(llvm::all_of(kind, llvm::isPrint), "that is not the name of an op");
  mlir::NamedAttrList attributes = decoder.decode(source.attr());
  if (library.function(kind)) {
    attributes.set("f", mlir::FlatSymbolRefAttr::get(decoder.context, kind));
    kind = "LegacyCall";
  }
  for (mlir::NamedAttribute attribute : attributes)
    if (!attribute.getName().strref().starts_with("_"))
      noteCallees(attribute.getValue());

  mlir::OperationState state(nameLocation(decoder.context, source.name()),
                             opNamed(kind == "Variable" ? "VariableV2" : kind, decoder.context),
                             operands, {}, attributes);
  LATHE_REQUIRE(!state.name.isRegistered() || knownSignatures().contains(kind),
                "that op cannot be in a GraphDef");
  bool mayFail = takesText || llvm::any_of(operands.getTypes(), holdsText);
  for (auto [port, type] : llvm::enumerate(nodes.resultTypes(node)))
    state.types.push_back(
        tensorType(resultShape(source, port, mayFail), elementTypeNamed(type, decoder.context)));
  if (isVariable(kind))
    bindVariable(source, state);
  mlir::Operation *op = builder.create(state);
  if (llvm::is_contained(kTableKinds, kind) && isTableOfNumbers(op))
    loadTable(source, op, builder);
  return op->getResults();
}

Program Importer::finish(const Selection &selection) {
  for (size_t next = 0; next < callees.size();)
    addCallee(*callees[next++]);
  refuseOnError(decoder.context, "the graph is not valid", [&] { return mlir::verify(*module); });
  bool namesPorts = !chosenInputs(selection).empty() || !selection.outputs.empty();
  return cutAndLower(*module, selection, library.file,
                     namesPorts ? top.names() : std::vector<std::string>());
}

} // namespace lathe::tf
