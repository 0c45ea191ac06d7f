#include "formats/tflite/read/Subgraph.h"

#include "formats/tflite/read/Node.h"
#include "support/Names.h"

namespace lathe::tflite::reading {

using Code = schema::BuiltinOperator;

Ints calledSubgraphs(const ModelFile &file, const schema::Operator &op) {
  switch (file.codeOf(op)) {
  case Code::WHILE: {
    const auto &loop = optionsOf<schema::WhileOptions>(op);
    return {loop.cond_subgraph_index(), loop.body_subgraph_index()};
  }
  case Code::IF: {
    const auto &choice = optionsOf<schema::IfOptions>(op);
    return {choice.then_subgraph_index(), choice.else_subgraph_index()};
  }
  case Code::CALL_ONCE:
    return {optionsOf<schema::CallOnceOptions>(op).init_subgraph_index()};
  case Code::STABLEHLO_COMPOSITE:
    return {optionsOf<schema::StableHLOCompositeOptions>(op).decomposition_subgraph_index()};
  case Code::STABLEHLO_CASE:
    return intsOf(optionsOf<schema::StablehloCaseOptions>(op).branch_subgraph_indices());
  default:
    return {};
  }
}

Subgraph::Subgraph(const Subgraphs &all, const schema::SubGraph &table) : table(table), all(all) {
  const ModelFile &file = all.file;
  for (int64_t index : range(lengthOf(table.tensors())))
    addTensor(TensorRef(table, index).name());
  for (int64_t index : intsOf(table.inputs()))
    own.inputs.push_back({TensorRef(table, index).name(), index});
  for (int64_t index : intsOf(table.outputs()))
    own.outputs.push_back({TensorRef(table, index).name(), index});
  for (const schema::Operator *op : listOf(table.operators())) {
    Code code = file.codeOf(*op);
    bool calls = !calledSubgraphs(file, *op).empty();
    bool mayUseState = calls && file.uses(Code::VAR_HANDLE);
    nodes.push_back({.operands = intsOf(op->inputs()),
                     .results = intsOf(op->outputs()),
                     .readsState = code == Code::READ_VARIABLE || mayUseState,
                     .writesState = code == Code::ASSIGN_VARIABLE || mayUseState,
                     .hasEffect = code == Code::CUSTOM || (calls && file.uses(Code::CUSTOM))});
  }
}

Declaration Subgraph::declared(int64_t index) const {
  TensorRef tensor(table, index);
  // Old files spell a scalar as new ones spell an unknown rank.
  return {tensor.heldType(), tensor.openShape(), tensor.heldType() ? "" : tensor.typeName(),
          !tensor->has_rank()};
}

std::string Subgraph::kindOf(int64_t node) const { return all.file.kindOf(op(node)); }

bool Subgraph::isCustom(int64_t node) const {
  return all.file.codeOf(op(node)) == Code::CUSTOM && !loweringFor(all.file, op(node));
}

std::string Subgraph::whyUnsupported(int64_t node) const {
  for (int64_t index : llvm::concat<const int64_t>(nodes[node].operands, nodes[node].results))
    if (index != kNoTensor)
      if (TensorRef tensor(table, index); !tensor.heldType() && !tensor.isHandle())
        return "it works on a type that is not supported";
  return loweringFor(all.file, op(node)) || isCustom(node) ? "" : "this builtin is not supported";
}

SmallVector<const FlatGraph *> Subgraph::subgraphsOf(int64_t node) const {
  SmallVector<const FlatGraph *> called;
  for (int64_t index : calledSubgraphs(all.file, op(node)))
    called.push_back(&all[index]);
  return called;
}

Subgraph &Subgraphs::operator[](int64_t index) const {
  return made.try_emplace(index, *this, file.subgraph(index)).first->second;
}

static std::string keyOf(const schema::SignatureDef *signature) {
  StringRef key = textOf(signature->signature_key());
  return (key.empty() ? kDefaultSignature : key).str();
}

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

/// `signature` is null if the file has none.
static Boundary portsOf(const std::string &key, const schema::SignatureDef *signature,
                        const Subgraph &subgraph) {
  Boundary boundary{key, {}, signature ? Terminals() : subgraph.own.outputs};
  if (signature) {
    for (const schema::TensorMap *port : listOf(signature->inputs()))
      boundary.inputs.push_back({textOf(port->name()).str(), port->tensor_index()});
    for (const schema::TensorMap *port : listOf(signature->outputs()))
      boundary.outputs.push_back({textOf(port->name()).str(), port->tensor_index()});
  }
  llvm::DenseSet<int64_t> fed(llvm::from_range, tensorsOf(boundary.inputs));
  LATHE_REQUIRE(fed.size() == boundary.inputs.size(),
                "the file is damaged: two inputs of the signature {0} are one tensor", quoted(key));
  for (const Terminal &input : subgraph.own.inputs)
    if (fed.insert(input.tensor).second)
      boundary.inputs.push_back(input);

  // Tensors may share a name, and ports may not.
  for (Terminals *ports : {&boundary.inputs, &boundary.outputs}) {
    llvm::StringSet<> taken;
    for (Terminal &port : *ports)
      while (!taken.insert(port.name).second)
        port.name += format("_{0}", taken.size());
  }
  return boundary;
}

std::vector<GraphPart> Subgraphs::choose(const Selection &selection) const {
  LATHE_REQUIRE(selection.tags.empty(), "a TFLite file has no tags; only a SavedModel does");
  std::map<std::string, const schema::SignatureDef *> signatures;
  for (const schema::SignatureDef *signature : listOf(file.model().signature_defs()))
    signatures[keyOf(signature)] = signature;
  std::vector<Boundary> boundaries;
  SmallVector<TensorNames *> graphs;
  for (const std::string &key : chooseSignatures(selection, signatureKeys(file))) {
    Subgraph &subgraph = (*this)[signatures[key] ? signatures[key]->subgraph_index() : 0];
    boundaries.push_back(portsOf(key, signatures[key], subgraph));
    graphs.push_back(&subgraph);
  }
  applySelection(boundaries, graphs, selection);
  std::vector<GraphPart> parts;
  for (auto [graph, boundary] : llvm::zip(graphs, boundaries))
    parts.emplace_back(*static_cast<Subgraph *>(graph), boundary);
  return parts;
}

} // namespace lathe::tflite::reading
