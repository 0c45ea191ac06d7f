#include "formats/tf/read/Ports.h"

#include "formats/tf/dialect/Dialect.h"
#include "formats/tf/read/InnerTensors.h"
#include "ir/dialect/TensorName.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::tf {
namespace {

using Names = std::vector<std::string>;

std::optional<size_t> positionOf(ArrayRef<std::string> names, StringRef name) {
  const auto *found =
      llvm::find_if(names, [&](StringRef each) { return isSameTensorName(each, name); });
  return found == names.end() ? std::nullopt : std::optional(found - names.begin());
}

void addName(Names &names, const std::string &name) {
  if (!positionOf(names, name))
    names.push_back(name);
}

Names namesIn(mlir::ArrayAttr ports) {
  Names names;
  for (mlir::Attribute port : ports ? ports.getValue() : ArrayRef<mlir::Attribute>())
    names.push_back(
        llvm::cast<mlir::DictionaryAttr>(port).getAs<mlir::StringAttr>(kPortName).str());
  return names;
}

/// One public function, while its inputs and outputs change.
class Entry {
public:
  explicit Entry(Function function)
      : inputs(namesIn(function.getArgAttrsAttr())), outputs(namesIn(function.getResAttrsAttr())),
        function(function), body(function.front()) {}

  /// Makes an inner tensor an input, and says whether there is one of that name.
  bool cut(const std::string &name) {
    mlir::Value value = inner().find(name);
    if (!value)
      return false;
    mlir::Value argument = body.addArgument(value.getType(), value.getLoc());
    value.replaceAllUsesWith(argument);
    inputs.push_back(name);
    return isCut = true;
  }

  /// Adds an input or an inner tensor to the outputs, and says whether there is one of that name.
  bool expose(const std::string &name) {
    std::optional<size_t> input = positionOf(inputs, name);
    mlir::Value value = input ? body.getArgument(*input) : inner().find(name);
    if (!value)
      return false;
    body.back().insertOperands(outputs.size(), value);
    outputs.push_back(name);
    return isCut = true;
  }

  Names knownNames() {
    Names names = inputs;
    llvm::append_range(names, outputs);
    llvm::append_range(names, inner().names());
    return names;
  }

  void finish(const Selection &selection) {
    if (!selection.outputs.empty())
      keepOutputs(chosenOutputs(selection));
    if (isCut)
      dropUnneededInputs(selection);
    for (auto [name, argument] : llvm::zip(inputs, body.getArguments()))
      argument.setType(resolve(selection.input(name), argument.getType()));
    function.setFunctionType(mlir::FunctionType::get(function.getContext(), body.getArgumentTypes(),
                                                     body.back().getOperandTypes()));
    namePorts(function, inputs, outputs);
  }

  Names inputs, outputs;

private:
  const InnerTensors &inner() { return tensors ? *tensors : tensors.emplace(function); }

  static mlir::Type resolve(const InputChoice &choice, mlir::Type type) {
    auto tensor = dyn_cast<mlir::TensorType>(type);
    LATHE_REQUIRE(tensor && toDType(tensor.getElementType()),
                  "the input {0} is {1}, and only numbers can be converted\n"
                  "note: to start after it, pass --input with the name and shape of a later tensor",
                  quoted(choice.name), type);
    auto declared = tensor.hasRank() ? std::optional(tensor.getShape()) : std::nullopt;
    return mlir::RankedTensorType::get(choice.resolve(declared), tensor.getElementType());
  }

  void keepOutputs(ArrayRef<std::string> chosen) {
    Names names;
    SmallVector<mlir::Value> values;
    for (const std::string &name : chosen)
      if (std::optional<size_t> position = positionOf(outputs, name)) {
        names.push_back(outputs[*position]);
        values.push_back(body.back().getOperand(*position));
      }
    LATHE_REQUIRE(!names.empty(), "the signature {0} has none of the chosen outputs",
                  quoted(function.getName()));
    outputs = names;
    body.back().setOperands(values);
  }

  /// Drops the inputs that no output needs and that are not named, and all that uses them.
  void dropUnneededInputs(const Selection &selection) {
    llvm::DenseSet<mlir::Value> needed, dropped;
    for (mlir::Operation &op : llvm::reverse(body))
      if (&op == &body.back() || llvm::any_of(op.getResults(), [&](mlir::Value result) {
            return needed.contains(result);
          }))
        op.walk([&](mlir::Operation *user) { needed.insert_range(user->getOperands()); });
    Names kept;
    for (auto [name, argument] : llvm::zip(inputs, body.getArguments()))
      if (needed.contains(argument) || isChosenInput(selection, name))
        kept.push_back(name);
      else
        dropped.insert(argument);
    inputs = kept;

    SmallVector<mlir::Operation *> users;
    for (mlir::Operation &op : body) {
      bool usesDropped = false;
      op.walk([&](mlir::Operation *user) {
        for (mlir::Value operand : user->getOperands())
          usesDropped |= dropped.contains(operand);
      });
      if (usesDropped) {
        dropped.insert_range(op.getResults());
        users.push_back(&op);
      }
    }
    for (mlir::Operation *user : llvm::reverse(users))
      user->erase();
    body.eraseArguments([&](mlir::BlockArgument argument) { return dropped.contains(argument); });
  }

  Function function;
  mlir::Block &body;
  std::optional<InnerTensors> tensors;
  bool isCut = false;
};

} // namespace

Names chosenInputs(const Selection &selection) {
  Names names;
  for (const InputChoice &input : selection.inputs)
    addName(names, input.name);
  for (const StateEdge &edge : selection.state)
    addName(names, edge.input);
  return names;
}

Names chosenOutputs(const Selection &selection) {
  Names names;
  for (const std::string &output : selection.outputs)
    addName(names, output);
  for (const StateEdge &edge : selection.state)
    addName(names, edge.output);
  return names;
}

bool isChosenInput(const Selection &selection, StringRef name) {
  return positionOf(chosenInputs(selection), name).has_value();
}

void namePorts(Function function, ArrayRef<std::string> inputs, ArrayRef<std::string> outputs) {
  mlir::Builder builder(function);
  auto attributesOf = [&](const std::string &name) {
    return builder.getDictionaryAttr(builder.getNamedAttr(kPortName, builder.getStringAttr(name)));
  };
  function.setAllArgAttrs(llvm::map_to_vector(inputs, attributesOf));
  function.setAllResultAttrs(llvm::map_to_vector(outputs, attributesOf));
}

void applySelection(mlir::ModuleOp module, const Selection &selection,
                    function_ref<Names()> otherNames) {
  std::deque<Entry> entries;
  for (Function function : module.getOps<Function>())
    if (function.isPublic())
      entries.emplace_back(function);

  // With several signatures, a name need only be in one of them.
  auto provide = [&](StringRef kind, const std::string &name, Names Entry::*ports,
                     bool (Entry::*add)(const std::string &)) {
    if (llvm::any_of(entries, [&](Entry &entry) { return positionOf(entry.*ports, name); }) ||
        llvm::count_if(entries, [&](Entry &entry) { return (entry.*add)(name); }) > 0)
      return;
    llvm::SetVector<std::string, Names, std::set<std::string>> known;
    for (Entry &entry : entries)
      known.insert_range(entry.knownNames());
    if (otherNames)
      known.insert_range(otherNames());
    refuseUnknownName(kind, name, known.getArrayRef());
  };
  for (const std::string &name : chosenInputs(selection))
    provide("input", name, &Entry::inputs, &Entry::cut);
  for (const std::string &name : chosenOutputs(selection))
    provide("output", name, &Entry::outputs, &Entry::expose);
  for (Entry &entry : entries)
    entry.finish(selection);
}

} // namespace lathe::tf
