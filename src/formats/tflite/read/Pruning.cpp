#include "formats/tflite/read/Pruning.h"

namespace lathe::tflite::reading {

using Code = schema::BuiltinOperator;

Part Part::whole(const schema::SubGraph &subgraph) {
  return {&subgraph, intsOf(subgraph.inputs()), intsOf(subgraph.outputs())};
}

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

static Operators sweep(const Part &part, function_ref<bool(const schema::Operator *)> hasEffect) {
  std::set<int64_t> wanted(part.outputs.begin(), part.outputs.end());
  std::set<int64_t> given(part.inputs.begin(), part.inputs.end());
  auto isWanted = [&](int64_t tensor) {
    return tensor >= 0 && wanted.contains(tensor) && !given.contains(tensor);
  };
  Operators needed;
  auto all = listOf(part.subgraph->operators());
  for (const schema::Operator *op : llvm::reverse(all)) {
    if (llvm::none_of(intsOf(op->outputs()), isWanted) && !hasEffect(op))
      continue;
    needed.push_back(op);
    for (int64_t tensor : intsOf(op->inputs()))
      wanted.insert(tensor);
  }
  std::ranges::reverse(needed);
  return needed;
}

Operators neededOperators(const ModelFile &file, const Part &part) {
  bool hasVariables = file.uses(Code::VAR_HANDLE), hasCustomOps = file.uses(Code::CUSTOM);
  auto calls = [&](const schema::Operator *op) { return !calledSubgraphs(file, *op).empty(); };
  auto readsState = [&](const schema::Operator *op) {
    return file.codeOf(*op) == Code::READ_VARIABLE || (hasVariables && calls(op));
  };
  if (!part.keepsEffects) {
    Operators pure = sweep(part, [](const schema::Operator *) { return false; });
    if (llvm::none_of(pure, readsState))
      return pure;
  }
  return sweep(part, [&](const schema::Operator *op) {
    if (file.codeOf(*op) == Code::ASSIGN_VARIABLE || (hasVariables && calls(op)))
      return true;
    return part.keepsEffects && (file.codeOf(*op) == Code::CUSTOM || (hasCustomOps && calls(op)));
  });
}

} // namespace lathe::tflite::reading
