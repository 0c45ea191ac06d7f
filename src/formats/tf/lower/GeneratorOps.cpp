// The ops of tf.random.Generator. Its state is a variable of int64: two for a counter, and a key.
#include "formats/tf/lower/Walk.h"
#include "formats/tf/lower/ops/StatelessRandom.h"

namespace lathe::tf {

/// An op that draws `count` values, and gives `result` of the state before that.
static Handler drawing(Val (*count)(const Node &), std::function<Val(const Node &, Val)> result) {
  return {Handler::Kind::Writes, [=](Visit &visit) -> Items {
            Item held = visit.walk.store.read(visit.cell(0));
            if (held.failure())
              return {held};
            const Val *state = held.as<Val>();
            LATHE_REQUIRE(state && state->dtype() == DType::I64 && state->rank() == 1 &&
                              state->shape()[0] >= 3,
                          "a generator's state cannot be {0}", describe(held));
            Vals operands = *state;
            for (int64_t index : range(1, visit.operands.size()))
              operands.push_back(visit.tensor(index));
            Node node(visit.op, operands);
            requirePhilox(node.intOperand(1));
            Val counter = counterAfter(sliceAxis(*state, 0, 0, 2), count(node));
            visit.walk.store.write(
                visit.cell(0), concat({counter, sliceAxis(*state, 0, 2, state->size(0) - 2)}, 0));
            return {result(node, sliceAxis(*state, 0, 0, 3))};
          }};
}

static Handler drawingAs(StringRef stateless) {
  return drawing(
      [](const Node &n) { return Sizes(n[2]).product().val(); },
      [=](const Node &n, Val state) {
        Val bits = bitcast(state, DType::U64);
        Vals operands = {n[2], sliceAxis(bits, 0, 2, 1), sliceAxis(bits, 0, 0, 2), n[1]};
        return tensorLowerings().at(stateless)(Node(n.op, join(operands, n.operands(3)))).front();
      });
}

void addGeneratorOps(Handlers &table) {
  table["RngReadAndSkip"] = table["RngSkip"] =
      drawing([](const Node &n) { return n[2]; }, [](const Node &, Val state) { return state; });
  table["StatefulUniform"] = drawingAs("StatelessRandomUniformV2");
  table["StatefulUniformInt"] = drawingAs("StatelessRandomUniformIntV2");
  table["StatefulUniformFullInt"] = drawingAs("StatelessRandomUniformFullIntV2");
  table["StatefulStandardNormalV2"] = drawingAs("StatelessRandomNormalV2");
  table["StatefulTruncatedNormal"] = drawingAs("StatelessTruncatedNormalV2");
}

} // namespace lathe::tf
