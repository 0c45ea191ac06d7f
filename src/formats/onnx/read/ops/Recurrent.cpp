#include "formats/onnx/Cells.h"
#include "formats/onnx/read/ops/Rows.h"
#include "formulas/Cells.h"

namespace lathe::onnx {
namespace {

/// One set for each direction, or none if they are those of the hub's op.
SmallVector<CellFunctions> functionsOf(const Node &n, Cell cell, int64_t directions) {
  SmallVector<StringRef> usual = {"Sigmoid", "Tanh", "Tanh"}, names = n.texts("activations");
  usual = cell == Cell::Rnn ? SmallVector<StringRef>{"Tanh"} : usual;
  usual.truncate(std::min<size_t>(usual.size(), cell == Cell::Gru ? 2 : 3));
  size_t count = usual.size() * directions;
  LATHE_REQUIRE(names.empty() || names.size() >= count, "it needs {0} activations", count);
  bool isUsual = !n.has("clip");
  for (size_t at = 0; at < count; ++at) {
    if (at == names.size())
      names.push_back(usual[at % usual.size()]);
    isUsual &= names[at].equals_insensitive(usual[at % usual.size()]);
  }
  if (isUsual)
    return {};
  SmallVector<double, 6> lists[] = {n.reals("activation_alpha"), n.reals("activation_beta")};
  size_t taken[2] = {};
  auto next = [&](int which, double otherwise) {
    return taken[which] < lists[which].size() ? lists[which][taken[which]++] : otherwise;
  };
  SmallVector<CellFunctions> sets(directions);
  const StringRef *name = names.begin();
  auto clipped = [&, limit = n.real("clip", kInfinity)] {
    return [limit, own = activationNamed(*name++, next)](Val x) {
      return own(clamp(x, -limit, limit));
    };
  };
  for (CellFunctions &set : sets) {
    if (cell != Cell::Rnn)
      set.gate = clipped();
    set.candidate = clipped();
    if (cell == Cell::Lstm)
      set.memory = activationNamed(*name++, next);
  }
  return sets;
}

/// `all` has the gates of `kind` along its first axis.
void addWeights(const Node &n, RecurrentLayer &layer, const CellOp &kind, const std::string &own,
                Val weights, Val recurrentWeights, Val biases, Val peepholes) {
  layer.addGates(own + "weights", kind.gates, weights);
  layer.addGates(own + "recurrent", kind.gates, recurrentWeights);
  layer.addGates(own + "peephole", {"input", "output", "forget"}, peepholes);
  if (biases) {
    Size rows = weights.size(0), cells = rows / kind.gates.size();
    Val fed = sliceAxis(biases, 0, 0, rows), inner = sliceAxis(biases, 0, rows, rows);
    layer.addGates(own + "bias", kind.gates, fed + inner);
    if (kind.cell == Cell::Gru && !layer.resetsFirst) {
      layer.add(own + "bias.cell", sliceAxis(fed, 0, rows - cells, cells));
      layer.add(own + "recurrent_bias", sliceAxis(inner, 0, rows - cells, cells));
    }
  }
  // 1 - sigmoid(x) = sigmoid(-x)
  if (n.flag("input_forget"))
    for (StringRef part : {"weights", "recurrent", "bias", "peephole"})
      if (Val input = layer[own + part + ".input"])
        layer.add(own + part + ".forget", -input);
}

} // namespace

Vals recurrentLayer(const Node &n, Val weights, Val recurrentWeights) {
  const CellOp &kind =
      *llvm::find_if(kCellOps, [&](auto &one) { return n.kind().ends_with(one.name); });
  int64_t direction = n.choice("direction", {"forward", "reverse", "bidirectional"});
  int64_t directions = direction == 2 ? 2 : 1, time = n.flag("layout");
  RecurrentLayer layer = {.cell = kind.cell,
                          .timeAxis = time,
                          .backwards = direction == 1,
                          .resetsFirst = kind.cell == Cell::Gru && !n.flag("linear_before_reset")};
  Val x = n.ranked(0, 3);
  layer.add("input", x);
  // Exporters often give each sample the whole length.
  if (n.has(4) && n[4].splat() != static_cast<double>(x.shape()[time]))
    layer.add("lengths", cast(n[4], DType::I32));
  size_t states = kind.cell == Cell::Lstm ? 2 : 1;
  for (int64_t way : range(directions)) {
    std::string own = way ? kBackward.str() : "";
    auto part = [&](Val all, int64_t axis = 0) { return all ? pickAt(all, axis, way) : all; };
    addWeights(n, layer, kind, own, part(weights), part(recurrentWeights), part(n.optional(3)),
               part(n.optional(7)));
    for (size_t state = 0; state < states; ++state)
      layer.add(own + kStateRoles[state],
                n.has(5 + state) ? part(n[5 + state], time)
                                 : zeros(x.dtype(), {x.size(1 - time), recurrentWeights.size(-1)}));
  }
  SmallVector<CellFunctions> functions = functionsOf(n, kind.cell, directions);
  LATHE_REQUIRE(!n.flag("input_forget") || n.texts("activations").empty() || functions.empty(),
                "coupled gates with activations of their own are not supported");
  Vals all = functions.empty() ? recurrent(layer) : recurrent(layer, functions);
  Vals results = stack(ArrayRef<Val>(all).take_front(directions), time + 1);
  for (size_t state = 0; state < states; ++state) {
    Val last = stack(
        llvm::map_to_vector(range(directions),
                            [&](int64_t way) { return all[directions + way * states + state]; }),
        time);
    if (Val lengths = layer["lengths"])
      last = select(along(equal(lengths, 0), 1 - time, 3), 0, last);
    results.push_back(last);
  }
  return results;
}

Rows recurrentRows() {
  return {{"RNN GRU LSTM",
           [](const Node &n) { return recurrentLayer(n, n.ranked(1, 3), n.ranked(2, 3)); }}};
}

} // namespace lathe::onnx
