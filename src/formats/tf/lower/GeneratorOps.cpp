// The ops of tf.random.Generator. Its state is a variable of int64: a counter, and then a key. The
// counter of Philox has two elements, and that of ThreeFry one.
#include "formats/tf/lower/Walk.h"
#include "formats/tf/lower/ops/StatelessRandom.h"

namespace lathe::tf {

/// An op that draws `count` values, and gives `result` of the state before that, padded to three.
static Handler drawing(Val (*count)(const Node &), std::function<Val(const Node &, Val)> result) {
  auto lower = [=](Visit &visit) -> Items {
    Item held = visit.walk.store.read(visit.cell(0));
    if (held.failure())
      return {held};
    LATHE_REQUIRE(held.as<Val>(), "a generator's state cannot be a {0}", describe(held));
    Val state = *held.as<Val>();
    Vals operands = state;
    for (int64_t index : range(1, visit.operands.size()))
      operands.push_back(visit.tensor(index));
    Node node(visit.op, operands);
    int64_t width = isThreeFry(node.intOperand(1)) ? 1 : 2;
    LATHE_REQUIRE(state.dtype() == DType::I64 && state.rank() == 1 && state.shape()[0] > width,
                  "a generator's state cannot be {0}", describe(held));
    Val counter = counterAfter(sliceAxis(state, 0, 0, 2), count(node));
    Val rest = sliceAxis(state, 0, width, state.size(0) - width);
    visit.walk.store.write(visit.cell(0), concat({sliceAxis(counter, 0, 0, width), rest}, 0));
    return {result(node, padAxis(sliceAxis(state, 0, 0, width + 1), 0, 0, 2 - width))};
  };
  return {Handler::Kind::Writes, lower};
}

static Handler drawingAs(StringRef stateless) {
  auto draw = [=](const Node &n, Val state) {
    LATHE_REQUIRE(!isThreeFry(n.intOperand(1)), "of the random algorithms, it takes only Philox");
    Val bits = bitcast(state, DType::U64);
    Vals operands = {n[2], sliceAxis(bits, 0, 2, 1), sliceAxis(bits, 0, 0, 2), n[1]};
    return tensorLowerings().at(stateless)(Node(n.op, join(operands, n.operands(3)))).front();
  };
  return drawing([](const Node &n) { return Sizes(n[2]).product().val(); }, draw);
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
