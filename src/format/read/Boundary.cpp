#include "format/read/Boundary.h"

#include "ir/dialect/TensorName.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe {
namespace {

using Names = std::vector<std::string>;
using Side = Terminals Boundary::*;

void addName(Names &names, const std::string &name) {
  if (llvm::none_of(names, [&](StringRef each) { return isSameTensorName(each, name); }))
    names.push_back(name);
}

std::optional<Terminal> findInside(TensorNames &graph, StringRef name) {
  if (std::optional<int64_t> tensor = graph.find(name))
    return Terminal{name.str(), *tensor};
  bool hadPort = name.consume_back(":0");
  std::optional<int64_t> tensor = graph.find(hadPort ? name.str() : name.str() + ":0");
  return tensor ? std::optional(Terminal{name.str(), *tensor}) : std::nullopt;
}

/// The tensor called `name` that is no port on the side that asks for it.
std::optional<Terminal> findElsewhere(const Boundary &own, TensorNames &graph, StringRef name) {
  if (const Terminal *input = findTerminal(own.inputs, name))
    return Terminal{name.str(), input->tensor};
  if (std::optional<Terminal> inner = findInside(graph, name))
    return inner;
  const Terminal *output = findTerminal(own.outputs, name);
  return output ? std::optional(*output) : std::nullopt;
}

void feed(Boundary &boundary, const Terminal &found, const InputChoice &choice) {
  auto input = std::ranges::find(boundary.inputs, found.tensor, &Terminal::tensor);
  if (input == boundary.inputs.end()) {
    boundary.isCut = true;
    input = boundary.inputs.insert(input, found);
  }
  if (!input->choice || choice.shape)
    input->choice = choice;
}

} // namespace

Ints tensorsOf(ArrayRef<Terminal> terminals) {
  return llvm::map_to_vector<6>(terminals, std::mem_fn(&Terminal::tensor));
}

Names namesOf(ArrayRef<Terminal> terminals) {
  auto names = llvm::map_range(terminals, std::mem_fn(&Terminal::name));
  return {names.begin(), names.end()};
}

const Terminal *findTerminal(ArrayRef<Terminal> terminals, StringRef name) {
  const Terminal *found = std::ranges::find(terminals, name, &Terminal::name);
  if (found == terminals.end())
    found = llvm::find_if(terminals, [&](auto &each) { return isSameTensorName(each.name, name); });
  return found == terminals.end() ? nullptr : found;
}

Port inputPort(const Terminal &input, std::optional<DType> dtype, std::optional<IntsRef> shape,
               StringRef text) {
  LATHE_REQUIRE(dtype,
                "the input {0} is {1}, and only numbers can be converted\n"
                "note: to start after it, pass --input with the name and shape of a later tensor",
                quoted(input.name), text);
  if (!input.choice || !input.choice->shape) {
    LATHE_REQUIRE(shape,
                  "the input {0} has no shape in the model\n"
                  "note: give one, as in --input {1}=1x224x224x3",
                  quoted(input.name), printable(input.name));
    return {input.name, Spec::of(*dtype, *shape)};
  }
  Ints sizes(input.choice->shape->begin(), input.choice->shape->end());
  LATHE_REQUIRE(!shape || Spec::of(*dtype, sizes).fits(Spec::of(*dtype, *shape)),
                "the shape {0} does not fit the input {1}, which is {2}", shapeText(sizes),
                quoted(input.name), shapeText(*shape));
  for (auto [size, own] : llvm::zip(sizes, shape.value_or(IntsRef())))
    size = size == kUnknown ? own : size;
  return {input.name, Spec::of(*dtype, sizes)};
}

void Boundary::dropUnusedInputs(function_ref<bool(const Terminal &)> isUsed) {
  if (isCut)
    std::erase_if(inputs, [&](const Terminal &input) { return !input.choice && !isUsed(input); });
}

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

void applySelection(MutableArrayRef<Boundary> boundaries, ArrayRef<TensorNames *> graphs,
                    const Selection &selection, ArrayRef<std::string> otherNames) {
  const std::vector<Boundary> originals = boundaries.vec();
  auto locate = [&](StringRef kind, Side side, StringRef name, auto take) {
    auto portOf = [&](const Boundary &own) { return findTerminal(own.*side, name); };
    bool isPort = llvm::any_of(originals, portOf), isFound = isPort;
    for (auto [boundary, own, graph] : llvm::zip(boundaries, originals, graphs))
      if (const Terminal *port = portOf(own)) {
        take(boundary, *port);
      } else if (auto other = isPort ? std::nullopt : findElsewhere(own, *graph, name)) {
        isFound = true;
        boundary.isCut |= !llvm::is_contained(tensorsOf(own.*side), other->tensor);
        take(boundary, *other);
      }
    if (isFound)
      return;
    for (auto [boundary, own] : llvm::zip(boundaries, originals))
      for (const Terminal &port : own.*side)
        if (isLeafOf(name, port.name)) {
          isFound = true;
          take(boundary, port);
        }
    if (isFound)
      return;
    Names known;
    for (auto [own, graph] : llvm::zip(originals, graphs))
      for (const Names &names : {namesOf(own.inputs), namesOf(own.outputs), graph->names()})
        llvm::append_range(known, names);
    llvm::append_range(known, otherNames);
    llvm::StringSet<> seen;
    std::erase_if(known, [&](StringRef each) { return !seen.insert(each).second; });
    refuseUnknownName(kind, name, known);
  };

  for (const std::string &name : chosenInputs(selection))
    locate("input", &Boundary::inputs, name, [&](Boundary &boundary, const Terminal &found) {
      feed(boundary, found, choiceOf(selection, name));
    });
  if (!selection.outputs.empty())
    for (Boundary &boundary : boundaries)
      boundary.outputs.clear();
  for (const std::string &name : chosenOutputs(selection))
    locate("output", &Boundary::outputs, name, [](Boundary &boundary, const Terminal &found) {
      if (!findTerminal(boundary.outputs, found.name))
        boundary.outputs.push_back(found);
    });
  for (Boundary &boundary : boundaries) {
    LATHE_REQUIRE(selection.outputs.empty() || !boundary.outputs.empty(),
                  "the signature {0} has none of the chosen outputs", quoted(boundary.signature));
    boundary.isWhole = !boundary.isCut && selection.outputs.empty();
  }
}

} // namespace lathe
