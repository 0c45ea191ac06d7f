// Loops, branches, calls and resource variables. Handles are followed at compile time.
#include "formats/tflite/read/ops/Families.h"

namespace lathe::tflite::reading {

namespace {

Vals valuesIn(ArrayRef<Slot> slots) {
  Vals values;
  for (const Slot &slot : slots)
    if (slot.value)
      values.push_back(slot.value);
  return values;
}

/// `pattern` with other values between its handles.
Slots refill(Slots pattern, ArrayRef<Val> values) {
  for (Slot &slot : pattern)
    if (slot.value)
      slot.value = values.consume_front();
  return pattern;
}

void requireSameHandles(ArrayRef<Slot> a, ArrayRef<Slot> b) {
  LATHE_REQUIRE(a.size() == b.size(), "a subgraph gives {0} results, and should give {1}", b.size(),
                a.size());
  for (auto [one, other] : llvm::zip(a, b))
    LATHE_REQUIRE(one.variable == other.variable,
                  "which variable a handle stands for is known only at run time");
}

Vals loop(Node &n) {
  const auto &options = n.options<schema::WhileOptions>();
  Slots start = n.slots();
  auto condition = [&](ArrayRef<Val> values) {
    Vals results = valuesIn(n.reader().call(options.cond_subgraph_index(), refill(start, values)));
    LATHE_REQUIRE(results.size() == 1, "its condition gives {0} results", results.size());
    return scalar(results[0]);
  };
  auto body = [&](ArrayRef<Val> values) {
    Slots next = n.reader().call(options.body_subgraph_index(), refill(start, values));
    requireSameHandles(start, next);
    return valuesIn(next);
  };
  return n.define(refill(start, whileLoop(valuesIn(start), condition, body)));
}

/// `choose` is given a function that emits a subgraph as a branch.
Vals branch(Node &n, function_ref<Vals(function_ref<Vals(int64_t)>)> choose) {
  std::optional<Slots> pattern;
  Vals values = choose([&](int64_t subgraph) {
    Slots results = n.reader().call(subgraph, n.slots(1));
    requireSameHandles(pattern.value_or(results), results);
    pattern = results;
    return valuesIn(results);
  });
  return n.define(refill(pattern.value_or(Slots()), values));
}

Vals ifThenElse(Node &n) {
  const auto &options = n.options<schema::IfOptions>();
  return branch(n, [&](function_ref<Vals(int64_t)> emitBranch) {
    return ifElse(
        scalar(n[0]), [&] { return emitBranch(options.then_subgraph_index()); },
        [&] { return emitBranch(options.else_subgraph_index()); });
  });
}

Vals oneOfCases(Node &n) {
  Ints subgraphs = intsOf(n.options<schema::StablehloCaseOptions>().branch_subgraph_indices());
  LATHE_REQUIRE(!subgraphs.empty(), "it has no branches");
  return branch(n, [&](function_ref<Vals(int64_t)> emitBranch) {
    return switchCase(scalar(n[0]), subgraphs.size(),
                      [&](int64_t i) { return emitBranch(subgraphs[i]); });
  });
}

Vals handle(Node &n) {
  const auto &options = n.options<schema::VarHandleOptions>();
  StringRef container = textOf(options.container()), name = textOf(options.shared_name());
  std::string key = format("resource {0} {1}{2}", container.size(), container, name);
  return n.define(Slot{{}, n.reader().variables.nameFor(key, name)});
}

} // namespace

void addControlFlow(Lowerings &table) {
  table.builtin.insert({
      {Code::WHILE, loop},
      {Code::IF, ifThenElse},
      {Code::STABLEHLO_CASE, oneOfCases},
      {Code::STABLEHLO_COMPOSITE,
       [](Node &n) {
         const auto &options = n.options<schema::StableHLOCompositeOptions>();
         return n.define(n.reader().call(options.decomposition_subgraph_index(), n.slots()));
       }},
      {Code::CALL_ONCE,
       [](Node &n) {
         n.reader().initialize(n.op);
         return Vals();
       }},
      {Code::VAR_HANDLE, handle},
      {Code::READ_VARIABLE,
       [](Node &n) {
         Tensor blank = Tensor::scalar(n.resultType(), 0).broadcast(n.result().shape());
         return n.reader().variables.read(n.variable(0), blank);
       }},
      {Code::ASSIGN_VARIABLE,
       [](Node &n) {
         n.reader().variables.assign(n.variable(0), n.stored(1));
         return Vals();
       }},
  });
}

} // namespace lathe::tflite::reading
