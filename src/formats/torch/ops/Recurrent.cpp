// nn.LSTM, nn.GRU and nn.RNN, and their cells.
#include "formats/torch/ops/Rows.h"
#include "formulas/Cells.h"
#include "ir/dialect/CompositeOps.h"

namespace lathe::torch {
namespace {

/// Takes those of one direction from the front of `all`.
void addWeights(RecurrentLayer &layer, const std::string &own, ArrayRef<Val> &all, bool hasBiases,
                bool projects) {
  ArrayRef<StringRef> gates = RecurrentLayer::gatesOf(layer.cell);
  layer.addGates(own + "weights", gates, all.consume_front());
  layer.addGates(own + "recurrent", gates, all.consume_front());
  if (hasBiases) {
    Val fed = all.consume_front(), inner = all.consume_front();
    layer.addGates(own + "bias", gates, fed + inner);
    if (layer.cell == Cell::Gru) {
      Size cells = fed.size(0) / 3;
      layer.add(own + "bias.cell", sliceAxis(fed, 0, cells * 2, cells));
      layer.add(own + "recurrent_bias", sliceAxis(inner, 0, cells * 2, cells));
    }
  }
  if (projects)
    layer.add(own + "projection", all.consume_front());
}

template <Cell cell, Squash activation> Vals layers(const Node &n) {
  LATHE_REQUIRE(n.call.overload == "input", "packed sequences are not supported");
  bool drops = n.real("dropout") > 0, hasBiases = n.flag("has_biases");
  requireEvaluation(n.flag("train") && drops);
  Val x = n[0];
  Vals first = n.list("hx"), parameters = n.list("params");
  int64_t count = n.integer("num_layers"), directions = n.flag("bidirectional") ? 2 : 1;
  LATHE_REQUIRE(first.size() == (cell == Cell::Lstm ? 2 : 1) && count > 0,
                "it needs layers, and their first states");
  bool projects = differs(first.front().dim(-1), first.back().dim(-1));
  LATHE_REQUIRE(parameters.size() == count * directions * (2 + 2 * hasBiases + projects),
                "its parameters do not fit its layers");
  ArrayRef<Val> left = parameters;
  SmallVector<Vals> last(first.size());
  for (int64_t level : range(count)) {
    RecurrentLayer layer = {
        .cell = cell, .activation = activation, .timeAxis = n.flag("batch_first")};
    layer.add("input", x);
    for (int64_t way : range(directions)) {
      std::string own = way ? kBackward.str() : "";
      addWeights(layer, own, left, hasBiases, projects);
      for (auto [role, state] : llvm::zip(kStateRoles, first))
        layer.add(own + role, pickAt(state, 0, level * directions + way));
    }
    Vals all = recurrent(layer);
    x = concat(ArrayRef<Val>(all).take_front(directions), -1);
    for (auto [at, state] : llvm::enumerate(llvm::drop_begin(all, directions)))
      last[at % last.size()].push_back(state);
  }
  Vals results = x;
  for (const Vals &states : last)
    results.push_back(stack(states, 0));
  return results;
}

/// The sums that come from the input, and those from the hidden state.
std::pair<Val, Val> sumsOf(const Node &n, Val hidden) {
  return {dense(n[0], n["w_ih"], n.optional("b_ih")), dense(hidden, n["w_hh"], n.optional("b_hh"))};
}

Vals lstmCell(const Node &n) {
  Vals state = n.list("hx");
  LATHE_REQUIRE(state.size() == 2, "it needs two states");
  auto [fed, inner] = sumsOf(n, state[0]);
  Val sums = fed + inner;
  LstmStep step = lstmStep(
      [&](StringRef gate, Val) { return gateOf(sums, RecurrentLayer::gatesOf(Cell::Lstm), gate); },
      state[1]);
  return {step.hidden, step.memory};
}

Val gruCell(const Node &n) {
  auto [fed, inner] = sumsOf(n, n["hx"]);
  ArrayRef<StringRef> gates = RecurrentLayer::gatesOf(Cell::Gru);
  auto both = [&](StringRef gate) { return gateOf(fed, gates, gate) + gateOf(inner, gates, gate); };
  auto candidate = [&](Val reset) {
    return gateOf(fed, gates, gates[2]) + reset * gateOf(inner, gates, gates[2]);
  };
  return gruStep(both(gates[0]), both(gates[1]), candidate, n["hx"]).hidden;
}

template <Val (*activation)(Val)> Val plainCell(const Node &n) {
  auto [fed, inner] = sumsOf(n, n["hx"]);
  return activation(fed + inner);
}

} // namespace

Rows recurrentRows() {
  return {
      {"lstm", layers<Cell::Lstm, Squash::Tanh>},
      {"gru", layers<Cell::Gru, Squash::Tanh>},
      {"rnn_tanh", layers<Cell::Rnn, Squash::Tanh>},
      {"rnn_relu", layers<Cell::Rnn, Squash::Relu>},
      {"lstm_cell", lstmCell},
      {"gru_cell", gruCell},
      {"rnn_tanh_cell", plainCell<tanh>},
      {"rnn_relu_cell", plainCell<relu>},
  };
}

} // namespace lathe::torch
