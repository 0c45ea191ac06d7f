// Attention, rotary positions and recurrent layers.
#include "formats/onnx/Cells.h"
#include "formats/onnx/write/Routes.h"

namespace lathe::onnx::writer {
namespace {

/// [batch, heads, places, features] with the places before the heads. Operators take that too, with
/// the last two axes joined, which spares the transposes around them.
const Ints kByPlace = {0, 2, 1, 3};

bool liesByPlace(Writer &w, Val x) { return w.orderOf(x) == kByPlace; }

Id joinedHeads(Writer &w, Val x) {
  return w.node("Reshape", {w.get(x, kByPlace), w.ints({0, 0, x.shape()[1] * x.shape()[3]})});
}

void placeJoinedHeads(Writer &w, Val y, Id joined) {
  w.place(y, w.node("Reshape", {joined, w.ints({0, 0, y.shape()[1], y.shape()[3]})}), kByPlace);
}

/// `x` with a batch axis, which is added before any transpose so that the writer still sees that.
Val withBatch(Val x) {
  auto moved = x.getDefiningOp<TransposeOp>();
  if (x.rank() == 4 || !moved)
    return raiseRank(x, 4);
  IntsRef perm = moved.getPerm();
  return transpose(raiseRank(moved.getInput(), 4), {0, perm[0] + 1, perm[1] + 1, perm[2] + 1});
}

/// A score that is put so low takes no part, unless its whole row is.
constexpr double kNegligibleScore = -1e9;

bool takes(AttentionOp op) {
  Val query = op.getQuery(), mask = op.getMask();
  auto fits = [&](Val x) {
    return x.dim(-3).isStatic() && x.dim(-1).isStatic() && !llvm::is_contained(x.shape(), 0) &&
           (x.rank() == 3 || x.dim(0) == query.dim(0));
  };
  return query.rank() <= 4 && static_cast<float>(op.getScale()) > 0 &&
         llvm::all_of(op->getOperands().take_front(3), fits) &&
         (!mask || mask.dtype() != Bool || op.getFill() <= kNegligibleScore);
}

/// The kernel's mask has a value for each query and key. It gives zeros for a row whose mask is all
/// false or the least float, where a softmax weighs all keys alike.
Verdict judgeAttention(AttentionOp op, Facts &facts) {
  Val query = withBatch(op.getQuery()), key = withBatch(op.getKey()), mask = op.getMask();
  if (mask) {
    mask = mask.dtype() == Bool ? select(mask, 0.0, op.getFill() == -kInfinity ? -kInfinity : -1e30)
                                : mask * (1 - 0x1p-23);
    mask = raiseRank(mask, 4);
    mask = broadcast(mask, mask.sizes().with(2, query.size(2)).with(3, key.size(2)));
  }
  Val value = withBatch(op.getValue());
  auto fused = [&] { return guarded(attention(query, key, value, op.getScale(), mask)); };
  // Branches give their results by place, as they are most often wanted.
  auto either = [](Val flag, function_ref<Val()> first, function_ref<Val()> second) {
    return transpose(ifElse(
                         flag, [&] { return Vals(transpose(first(), kByPlace)); },
                         [&] { return Vals(transpose(second(), kByPlace)); })[0],
                     kByPlace);
  };
  // The kernel adds its mask, which hides no key that is not finite.
  auto run = [&] {
    if (!mask || Val(op.getMask()).dtype() != Bool ||
        facts.ranges.pastLayers(op.getKey()).isFinite())
      return fused();
    Val sum =
        reduce(Combiner::Sum, beforeViews(op.getKey()), range(beforeViews(op.getKey()).rank()));
    return either(less(abs(sum), kInfinity), fused,
                  [&] { return raiseRank(op.decompose()->front(), 4); });
  };
  Size least = smaller(smaller(query.size(0), query.size(2)), key.size(2));
  if (least.isStatic())
    return Verdict::replace(squeeze(run(), range(4 - Val(op.getQuery()).rank())));
  // The kernel fails on an empty input.
  Sizes shape = query.sizes().with(3, value.size(3));
  Val y = either(greater(least.val(), 0), run,
                 [&] { return transpose(zeros(F32, pick(shape, kByPlace)), kByPlace); });
  return Verdict::replace(squeeze(y, range(4 - Val(op.getQuery()).rank())));
}

void writeAttention(Writer &w, AttentionOp op) {
  Val query = op.getQuery(), key = op.getKey(), y = op.getResult();
  bool isJoined = liesByPlace(w, key) || liesByPlace(w, op.getValue());
  Ids inputs;
  for (Val x : op->getOperands())
    inputs.push_back(isJoined && inputs.size() < 3 ? joinedHeads(w, x) : w[x]);
  Setting scale = {"scale", static_cast<float>(op.getScale())};
  if (!isJoined)
    return w.emit(op, "Attention", inputs, scale);
  Id joined = w.node("Attention", inputs,
                     {scale, {"q_num_heads", query.shape()[1]}, {"kv_num_heads", key.shape()[1]}});
  placeJoinedHeads(w, y, joined);
}

/// The axis of heads, along which the tables repeat, or 0 if there is none.
int64_t headsAxis(RotaryOp op) {
  Val x = op.getInput();
  for (int64_t axis : {1, 2}) {
    auto repeats = [&](Val table) { return table.rank() < 4 - axis || table.dim(axis - 4) == 1; };
    if (x.rank() == 4 && x.dim(axis).isStatic() && repeats(op.getCosines()) &&
        repeats(op.getSines()))
      return axis;
  }
  return 0;
}

/// The kernel's tables have a value for each sample, place and pair.
Verdict judgeRotary(RotaryOp op, Facts &) {
  int64_t heads = headsAxis(op);
  Val x = moveAxis(op.getInput(), heads, 1);
  auto spelled = [&](Val table) {
    return broadcast(moveAxis(raiseRank(table, 4), heads, 1),
                     {x.size(0), 1, x.size(2), x.shape()[3] / 2});
  };
  Val y = guarded(rotary(x, spelled(op.getCosines()), spelled(op.getSines()), op.getInterleaved()));
  return Verdict::replace(moveAxis(y, 1, heads));
}

void writeRotary(Writer &w, RotaryOp op) {
  Val x = op.getInput();
  bool isJoined = liesByPlace(w, x);
  auto table = [&](Val values) { return w.node("Squeeze", {w[values], w.ints(1)}); };
  Id y = w.node("RotaryEmbedding",
                {isJoined ? joinedHeads(w, x) : w[x], table(op.getCosines()), table(op.getSines())},
                {{"interleaved", int64_t{op.getInterleaved()}}, {"num_heads", x.shape()[1]}});
  isJoined ? placeJoinedHeads(w, op.getResult(), y) : w.place(op.getResult(), y);
}

bool takes(RecurrentOp op) {
  RecurrentLayer layer = RecurrentLayer::of(op);
  return layer.isPlain() && layer.timeAxis && layer["weights.cell"].isStatic() &&
         (!layer.isBidirectional() || layer["backward.weights.cell"].isStatic());
}

/// The kernels clip their gates, which loses NaN. This is NaN at each step of a sample that one
/// has reached, and zero at the others, as [time, batch, 1].
Val nanTrail(const RecurrentLayer &layer) {
  auto nanIn = [](Val x) { return reduce(Combiner::Sum, select(isNan(x), x, 0), -1, true); };
  Val input = layer["input"], lengths = layer["lengths"];
  auto whileActive = [&](Val x) {
    return lengths ? select(less(iota(input.size(0), 0, 3), expandAxes(lengths, 1)), x, 0) : x;
  };
  Val trail = scan(Combiner::Sum, whileActive(nanIn(input)), 0, false, layer.backwards);
  return whileActive(trail + nanIn(layer["state"]));
}

/// The outputs and last states of one direction, whose roles begin with `own`. The kernels end the
/// process on an empty input, and give zeros as the state of a sample without steps.
Vals oneDirection(const RecurrentLayer &both, StringRef own, Ranges &ranges) {
  RecurrentLayer layer = both;
  layer.merged = false;
  layer.backwards = both.backwards || !own.empty();
  layer.operands.clear();
  Val input = moveAxis(both["input"], *both.timeAxis, 0), lengths = both["lengths"];
  layer.timeAxis = 0;
  layer.add("input", input);
  if (lengths)
    layer.add("lengths", max(min(lengths, input.size(0).val()), 0));
  Vals first;
  for (const auto &[name, operand] : both.operands) {
    StringRef role = name;
    if (role.consume_front(kBackward) == own.empty() || role == "input" || role == "lengths" ||
        RecurrentLayer::isState(role))
      continue;
    layer.add(role, operand);
  }
  for (StringRef role : kStateRoles)
    if (Val state = both[own + role])
      layer.add(role, first.emplace_back(state));
  auto run = [&] {
    Vals results = recurrent(layer);
    guarded(results[0]);
    if (ranges.of(both["input"]).mayBeNan || ranges.of(first[0]).mayBeNan) {
      Val trail = nanTrail(layer);
      for (auto [index, y] : llvm::enumerate(results))
        y = y + (index == 0 ? trail : reduce(Combiner::Sum, trail, 0));
    }
    for (auto [last, start] : llvm::zip(llvm::drop_begin(results), first))
      last = lengths ? select(expandAxes(greater(lengths, 0), 1), last, start) : last;
    return results;
  };
  auto skip = [&] {
    return Vals(join(Vals(zeros(F32, input.sizes().with(2, first[0].size(1)))), first));
  };
  Vals results = ifElse(greater(input.count({0, 1}).val(), 0), run, skip);
  results[0] = moveAxis(results[0], 0, *both.timeAxis);
  return results;
}

Verdict judgeRecurrent(RecurrentOp op, Facts &facts) {
  RecurrentLayer layer = RecurrentLayer::of(op);
  Vals results;
  std::map<std::string, Val> last;
  for (StringRef own : {StringRef(), kBackward}) {
    if (!layer[own + "state"])
      continue;
    Vals found = oneDirection(layer, own, facts.ranges);
    results.push_back(found[0]);
    for (auto [role, state] : llvm::zip(kStateRoles, llvm::drop_begin(found)))
      last[(own + role).str()] = state;
  }
  if (layer.merged)
    results = concat(results, -1);
  for (const auto &[role, operand] : layer.operands)
    if (RecurrentLayer::isState(role))
      results.push_back(last.at(role));
  return Verdict::replace(results);
}

/// `parts` one after another, behind an axis for the one direction. A null one is `cells` zeros.
Id stacked(Writer &w, ArrayRef<Val> parts, int64_t cells) {
  Tensors known;
  for (Val part : parts)
    known.push_back(part ? part.constant() : Tensor::zeros(F32, cells));
  if (!llvm::all_of(known, [](const Tensor &part) { return bool(part); })) {
    Ids ids;
    for (auto [part, zeros] : llvm::zip(parts, known))
      ids.push_back(part ? w[part] : w.constant(zeros));
    return w.node("Unsqueeze", {w.node("Concat", ids, {{"axis", 0}}), w.ints(0)});
  }
  Ints shape = join(Ints{1, cells * std::ssize(parts)}, known[0].shape().drop_front());
  return w.constant(Tensor::deferred(F32, shape, known, [=](ArrayRef<Tensor> sources) {
    Tensor all = Tensor::empty(F32, shape);
    for (auto [index, part] : llvm::enumerate(sources))
      all.slice(1, cells * static_cast<int64_t>(index), cells).assign(part);
    return all;
  }));
}

void writeRecurrent(Writer &w, RecurrentOp op) {
  RecurrentLayer layer = RecurrentLayer::of(op);
  const CellOp &kind = *std::ranges::find(kCellOps, layer.cell, &CellOp::cell);
  auto gates = [&](StringRef part) {
    return llvm::map_to_vector(kind.gates,
                               [&](StringRef gate) { return layer[part + "." + gate]; });
  };
  // The recurrent products have biases too, of which only that of a GRU's last gate is its own.
  auto biases = gates("bias");
  biases.resize(2 * biases.size());
  biases.back() = layer["recurrent_bias"];
  int64_t cells = layer["weights.cell"].shape()[0];
  Ids inputs = {w[layer["input"]], stacked(w, gates("weights"), cells),
                stacked(w, gates("recurrent"), cells), stacked(w, biases, cells),
                layer["lengths"] ? w[layer["lengths"]] : kAbsent};
  for (StringRef role : kStateRoles)
    if (Val state = layer[role])
      inputs.push_back(w.node("Unsqueeze", {w[state], w.ints(0)}));
  SmallVector<Setting> settings = {{"hidden_size", cells},
                                   {"direction", layer.backwards ? "reverse" : "forward"}};
  if (layer.cell == Cell::Gru)
    settings.push_back({"linear_before_reset", int64_t{!layer.resetsFirst}});
  Ids outputs = w.node(kind.name, inputs, op.getNumResults(), settings);
  for (auto [y, id] : llvm::zip(op.getResults(), outputs))
    w.place(y, w.node("Squeeze", {id, w.ints(-3)}));
}

} // namespace

bool hasOperator(mlir::Operation *op, int64_t opset) {
  if (op->getNumResults() == 0 || Val(op->getResult(0)).dtype() != F32)
    return false;
  return llvm::TypeSwitch<mlir::Operation *, bool>(op)
      .Case([&](AttentionOp op) { return opset >= 23 && takes(op); })
      .Case([&](RotaryOp op) { return opset >= 23 && headsAxis(op) > 0; })
      .Case([](RecurrentOp op) { return takes(op); })
      .Default(false);
}

void addSequenceLayers(Routes &routes) {
  routes.add(writeAttention, {}, judgeAttention);
  routes.add(writeRotary, {}, judgeRotary);
  routes.add(writeRecurrent, {}, judgeRecurrent);
}

} // namespace lathe::onnx::writer
