// torch.cond and torch.while_loop.
#include "formats/torch/ops/Rows.h"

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

} // namespace

Rows controlRows() {
  return {{"higher_order.cond", branched, Row::Exact},
          {"higher_order.while_loop", looped, Row::Exact}};
}

} // namespace lathe::torch
