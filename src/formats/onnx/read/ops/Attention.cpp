// The attention ops of the default domain.
#include "formats/onnx/read/ops/Heads.h"
#include "formats/onnx/read/ops/Rows.h"
#include "formulas/Cells.h"

namespace lathe::onnx {
namespace {

Vals attend(const Node &n) {
  auto cached = [&](size_t own, size_t past) {
    Val x = splitHeads(n[own], n.integer("kv_num_heads", 0));
    return n.has(past) ? concat({n[past], x}, 2) : x;
  };
  Attention all(n, splitHeads(n[0], n.integer("q_num_heads", 0)), cached(1, 4), cached(2, 5));
  Size keys = all.key.size(2);
  if (Val mask = n.optional(3)) {
    bool isBool = mask.dtype() == DType::Bool;
    mask = raiseRank(isBool ? mask : cast(mask, all.query.dtype()), 1);
    if (n.opset() > 23 || differs(mask.dim(-1), keys.dim()))
      mask = reshape(padAxis(mask, -1, 0, keys - mask.size(-1), isBool ? 0 : -kInfinity),
                     mask.sizes().with(-1, keys));
    isBool ? all.allow(mask) : all.add(mask);
  }
  Val offset = n.has(4) ? n[4].size(2).val() : scalarOf(DType::I32, 0);
  if (n.has(6)) {
    Val lengths = along(cast(n[6], DType::I32), 0, 4);
    all.allow(less(iota(keys), lengths));
    offset = n.has(4) ? offset : lengths - all.query.size(2).val();
  }
  int64_t left = n.integer("left_window_size", -1);
  int64_t right = n.flag("is_causal") ? 0 : n.integer("right_window_size", -1);
  if (left >= 0)
    all.allow(lessEqual(all.distances(offset), left));
  if (right >= 0)
    all.allow(greaterEqual(all.distances(offset), -right));
  all.guardsRows = n.has(3) || n.has(6) || left >= 0;
  int64_t stage = n.integer("qk_matmul_output_mode", 0);
  LATHE_REQUIRE(stage >= 0 && stage < 4, "its qk_matmul_output_mode cannot be {0}", stage);
  Val y = all.result();
  return {n[0].rank() == 3 ? joinHeads(y) : y, all.key, all.value,
          n.wants(3) ? all.stages()[stage] : Val()};
}

Val turned(const Node &n) {
  Val x = splitHeads(n[0], n.integer("num_heads", 0));
  int64_t given = n.integer("rotary_embedding_dim", 0);
  auto table = [&](size_t index) {
    return sliceAxis(n.has(3) ? gather(n[index], n[3]) : n[index], -1, 0,
                     (given ? given : x.size(3)) / 2);
  };
  Val y = turnHeads(x, table(1), table(2), n.flag("interleaved"));
  return n[0].rank() == 3 ? joinHeads(y) : y;
}

/// The state of each head is a matrix [key features, value features].
Vals attendLinearly(const Node &n) {
  int64_t keyHeads = n.integer("kv_num_heads"), heads = n.integer("v_num_heads", 0);
  int64_t queryHeads = n.integer("q_num_heads");
  heads = heads ? heads : keyHeads;
  LATHE_REQUIRE(keyHeads > 0 && heads > 0 && queryHeads > 0, "it needs heads");
  // [steps, batch, heads, rows, features], where a head that several share is repeated.
  auto byStep = [&](size_t index, int64_t own) {
    Val x = cast(moveAxis(n.ranked(index, 3), 1, 0), DType::F32);
    Sizes shape = {x.size(0), x.size(1), own, 1, x.size(2) / own};
    x = broadcast(reshape(x, shape), shape.with(3, std::max<int64_t>(heads / own, 1)));
    return reshape(x, shape.with(2, heads).with(3, std::max<int64_t>(own / heads, 1)));
  };
  Val queries = byStep(0, queryHeads), keys = byStep(1, keyHeads), values = byStep(2, heads);
  int64_t rule = n.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  Val decays = rule < 2 ? moveAxis(exp(byStep(4, heads)), 3, 4) : Val();
  Val rates = rule % 2 == 0 ? byStep(5, n[5].dim(-1) == 1 ? 1 : heads) : Val();
  Sizes shape = {keys.size(1), heads, keys.size(4), values.size(4)};
  Size steps = keys.size(0);
  Vals blanks = zeros(DType::F32, queries.sizes().with(4, shape[3]));
  if (n.wants(2))
    blanks.push_back(zeros(DType::F32, join(Sizes{steps}, shape)));
  auto step = [&](Val time, ArrayRef<Val> before) {
    Val state = decays ? before[0] * gather(decays, time) : before[0];
    Val key = gather(keys, time), value = gather(values, time);
    value = rates ? gather(rates, time) * (value - matmul(key, state)) : value;
    state = state + moveAxis(key, 2, 3) * value;
    Vals next = {state, matmul(gather(queries, time), state), state};
    next.truncate(1 + blanks.size());
    return next;
  };
  Vals last = stackingLoop(steps, n.has(3) ? cast(n[3], DType::F32) : zeros(DType::F32, shape),
                           blanks, step);
  Val y = n.real("scale", 0) != 0 ? last[1] * n.real("scale", 0)
                                  : last[1] * rsqrt(shape[2].val(DType::F32));
  y = moveAxis(reshape(y, {steps, shape[0], y.sizes().sub(2).product()}), 0, 1);
  DType kept = n[n.has(3) ? 3 : 0].dtype();
  return {cast(y, n[0].dtype()), cast(last[0], kept),
          n.wants(2) ? cast(moveAxis(last[2], 0, 1), kept) : Val()};
}

} // namespace

Rows attentionRows() {
  return {widened({"Attention", attend}),
          {"RotaryEmbedding", turned},
          widened({"LinearAttention", attendLinearly})};
}

} // namespace lathe::onnx
