#include "formats/tflite/read/Boundary.h"

#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::tflite::reading {

namespace {

struct NamedIndex {
  std::string name;
  int64_t tensor;
};
using NamedIndices = std::vector<NamedIndex>;

std::set<int64_t> tensorsOf(const NamedIndices &ports) {
  std::set<int64_t> tensors;
  for (const NamedIndex &port : ports)
    tensors.insert(port.tensor);
  return tensors;
}

std::string keyOf(const schema::SignatureDef *signature) {
  StringRef key = textOf(signature->signature_key());
  return (key.empty() ? kDefaultSignature : key).str();
}

/// A subgraph, and the names by which its tensors can be asked for.
struct Signature {
  Signature(const ModelFile &file, StringRef key);

  std::optional<NamedIndex> find(const NamedIndices &ports, StringRef name) const;
  void appendNames(std::vector<std::string> &names) const;

  const schema::SubGraph *subgraph;
  NamedIndices inputs, outputs, tensors;
};

Signature::Signature(const ModelFile &file, StringRef key) {
  auto all = listOf(file.model().signature_defs());
  const auto *found = llvm::find_if(all, [&](const auto *entry) { return keyOf(entry) == key; });
  subgraph = &file.subgraph(found == all.end() ? 0 : (*found)->subgraph_index());
  for (int64_t index : range(lengthOf(subgraph->tensors())))
    tensors.push_back({TensorRef(*subgraph, index).name(), index});
  auto named = [&](int64_t index) { return NamedIndex{TensorRef(*subgraph, index).name(), index}; };

  if (found == all.end()) {
    llvm::transform(intsOf(subgraph->outputs()), std::back_inserter(outputs), named);
  } else {
    for (const schema::TensorMap *port : listOf((*found)->inputs()))
      inputs.push_back({textOf(port->name()).str(), port->tensor_index()});
    for (const schema::TensorMap *port : listOf((*found)->outputs()))
      outputs.push_back({textOf(port->name()).str(), port->tensor_index()});
  }
  std::set<int64_t> fed = tensorsOf(inputs);
  LATHE_REQUIRE(fed.size() == inputs.size(),
                "the file is damaged: two inputs of the signature {0} are one tensor", quoted(key));
  for (int64_t index : intsOf(subgraph->inputs()))
    if (fed.insert(index).second)
      inputs.push_back(named(index));

  // Tensors may share a name, and ports may not.
  for (NamedIndices *ports : {&inputs, &outputs}) {
    llvm::StringSet<> taken;
    for (NamedIndex &port : *ports)
      while (!taken.insert(port.name).second)
        port.name += format("_{0}", taken.size());
  }
}

/// The port of that name, or else the tensor. ":0" may be left out or added.
std::optional<NamedIndex> Signature::find(const NamedIndices &ports, StringRef name) const {
  for (const std::string &spelling : {name.str(), name.str() + ":0"})
    for (const NamedIndices *list : {&ports, &tensors, &inputs, &outputs})
      for (const NamedIndex &entry : *list)
        if (entry.name == spelling)
          return NamedIndex{name.str(), entry.tensor};
  return name.consume_back(":0") && !name.ends_with(":0") ? find(ports, name) : std::nullopt;
}

void Signature::appendNames(std::vector<std::string> &names) const {
  for (const NamedIndices *list : {&inputs, &outputs, &tensors})
    for (const NamedIndex &entry : *list)
      names.push_back(entry.name);
}

Port inputPort(const TensorRef &tensor, const InputChoice &choice) {
  Ints declared = tensor.openShape();
  // Old files spell a scalar as new ones spell an unknown rank.
  bool isOpen = choice.shape && declared.empty() && !tensor->has_rank();
  Ints shape = choice.resolve(isOpen ? std::nullopt : std::optional<IntsRef>(declared));
  return {choice.name, Spec::of(tensor.dtype(), shape)};
}

NamedIndices chooseOutputs(const Signature &signature, const Selection &selection) {
  NamedIndices outputs = selection.outputs.empty() ? signature.outputs : NamedIndices();
  std::vector<std::string> names = selection.outputs;
  for (const StateEdge &edge : selection.state)
    names.push_back(edge.output);
  for (const std::string &name : names) {
    std::optional<NamedIndex> found = signature.find(signature.outputs, name);
    if (found &&
        llvm::none_of(outputs, [&](const NamedIndex &port) { return port.name == found->name; }))
      outputs.push_back(*found);
  }
  return outputs;
}

/// The tensors that `part` reads.
std::set<int64_t> usedTensors(const ModelFile &file, const Part &part) {
  std::set<int64_t> used(part.outputs.begin(), part.outputs.end());
  for (const schema::Operator *op : neededOperators(file, part))
    for (int64_t tensor : intsOf(op->inputs()))
      used.insert(tensor);
  return used;
}

Boundary chooseBoundary(const ModelFile &file, const Signature &signature,
                        const Selection &selection, ArrayRef<InputChoice> choices) {
  NamedIndices inputs = signature.inputs;
  std::set<int64_t> fed = tensorsOf(inputs);
  std::map<int64_t, InputChoice> chosen;
  for (const InputChoice &choice : choices) {
    std::optional<NamedIndex> found = signature.find(signature.inputs, choice.name);
    if (found && chosen.emplace(found->tensor, choice).second && !fed.contains(found->tensor))
      inputs.push_back(*found);
  }
  bool isCut = inputs.size() > signature.inputs.size();

  Boundary boundary = {.part = {signature.subgraph}};
  Part &part = boundary.part;
  part.keepsEffects = !isCut && selection.outputs.empty();
  for (const NamedIndex &output : chooseOutputs(signature, selection)) {
    boundary.outputs.push_back(output.name);
    part.outputs.push_back(output.tensor);
  }
  if (isCut) {
    for (const NamedIndex &input : inputs)
      part.inputs.push_back(input.tensor);
    std::set<int64_t> used = usedTensors(file, part);
    std::erase_if(inputs, [&](const NamedIndex &input) {
      return !used.contains(input.tensor) && !chosen.contains(input.tensor);
    });
    part.inputs.clear();
  }
  for (const auto &[name, tensor] : inputs) {
    part.inputs.push_back(tensor);
    boundary.inputs.push_back(inputPort({*part.subgraph, tensor}, {name, chosen[tensor].shape}));
  }
  return boundary;
}

} // namespace

std::vector<std::string> signatureKeys(const ModelFile &file) {
  std::vector<std::string> keys;
  llvm::StringSet<> taken;
  auto all = listOf(file.model().signature_defs());
  std::ranges::sort(all, {},
                    [](auto *one) { return std::pair(one->subgraph_index(), keyOf(one)); });
  for (const schema::SignatureDef *signature : all)
    LATHE_REQUIRE(taken.insert(keys.emplace_back(keyOf(signature))).second,
                  "the file is damaged: two signatures are named {0}", quoted(keys.back()));
  if (keys.empty())
    keys.push_back(kDefaultSignature.str());
  return keys;
}

std::vector<Boundary> chooseBoundaries(const ModelFile &file, const Selection &selection) {
  LATHE_REQUIRE(selection.tags.empty(), "a TFLite file has no tags; only a SavedModel does");
  std::vector<std::string> keys = selection.chooseSignatures(signatureKeys(file));
  std::vector<Signature> signatures;
  for (const std::string &key : keys)
    signatures.emplace_back(file, key);

  std::vector<InputChoice> choices = selection.inputs;
  std::vector<std::string> asked = selection.outputs;
  for (const StateEdge &edge : selection.state) {
    choices.push_back({edge.input});
    asked.push_back(edge.output);
  }
  for (const InputChoice &choice : choices)
    asked.push_back(choice.name);
  for (const std::string &name : asked) {
    if (llvm::any_of(signatures, [&](const Signature &one) { return one.find({}, name); }))
      continue;
    std::vector<std::string> known;
    for (const Signature &signature : signatures)
      signature.appendNames(known);
    refuseUnknownName("tensor", name, known);
  }

  std::vector<Boundary> boundaries;
  for (auto [key, signature] : llvm::zip(keys, signatures)) {
    boundaries.push_back(chooseBoundary(file, signature, selection, choices));
    boundaries.back().signature = key;
  }
  return boundaries;
}

} // namespace lathe::tflite::reading
