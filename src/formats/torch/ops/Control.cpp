// cond, while_loop, scan and map.
#include "formats/torch/ops/Rows.h"
#include "formulas/Cells.h"

namespace lathe::torch {
namespace {

Val truthOf(Val x) { return cast(reshape(x, {}), DType::Bool); }

Vals branched(const Node &n) {
  Vals operands = n.list(3);
  // A constant predicate emits one branch only.
  LATHE_REQUIRE(n.has(1) && n.has(2), "it needs two branches");
  return ifElse(
      truthOf(n[0]), [&] { return n.run(1, operands); }, [&] { return n.run(2, operands); });
}

Vals looped(const Node &n) {
  Vals fixed = n.list(3);
  auto holds = [&](ArrayRef<Val> carried) {
    Vals results = n.run(0, join(carried, fixed));
    LATHE_REQUIRE(results.size() == 1, "its condition should give one value");
    return truthOf(results[0]);
  };
  return whileLoop(n.list(2), holds,
                   [&](ArrayRef<Val> carried) { return n.run(1, join(carried, fixed)); });
}

/// The block takes the state, a row of each of `xs` and `fixed`, and gives the next state and rows.
Vals stacked(const Node &n, ArrayRef<Val> state, ArrayRef<Val> xs, ArrayRef<Val> fixed) {
  LATHE_REQUIRE(!xs.empty() && n.call.outputs.size() >= state.size(),
                "it needs rows to go through");
  auto step = [&](Val row, ArrayRef<Val> now) {
    Vals rows = llvm::map_to_vector(xs, [&](Val x) { return pickAt(x, 0, Size(row)); });
    Vals results = n.run(0, join(now, rows, fixed));
    LATHE_REQUIRE(results.size() == n.call.outputs.size(), "its block gives {0} results",
                  results.size());
    return results;
  };
  Size count = xs[0].size(0);
  Vals blanks, first;
  for (size_t at = state.size(); at < n.call.outputs.size(); ++at) {
    const TensorInfo &info = n.infoOf(n.call.outputs[at]);
    LATHE_REQUIRE(info.dtype && !info.shape.empty(), "its results should have rows");
    // Only the sizes of this step are used.
    if (info.formulas.size() > 1 && first.empty())
      first = step(scalarOf(DType::I32, 0), state);
    Sizes row = first.empty() ? Sizes(IntsRef(info.shape).drop_front()) : first[at].sizes();
    blanks.push_back(zeros(*info.dtype, join(Sizes{count}, row)));
  }
  return stackingLoop(count, state, blanks, step);
}

} // namespace

Rows controlRows() {
  return {
      {"higher_order.cond", branched, Row::Exact},
      {"higher_order.while_loop", looped, Row::Exact},
      {"higher_order.scan",
       [](const Node &n) { return stacked(n, n.list(1), n.list(2), n.list(3)); }, Row::Exact},
      {"higher_order.map_impl", [](const Node &n) { return stacked(n, {}, n.list(1), n.list(2)); },
       Row::Exact},
  };
}

} // namespace lathe::torch
