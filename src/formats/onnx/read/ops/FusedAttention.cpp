// The attention ops of ONNX Runtime, as its kernels for the CPU compute them.
#include "formats/onnx/read/ops/Heads.h"
#include "formats/onnx/read/ops/Rows.h"

namespace lathe::onnx {
namespace {

/// The mask is a flag for each key or score, or each sample's end and then perhaps its start.
Val keptKeys(const Attention &all, Val mask) {
  if (mask.rank() > 1) {
    LATHE_REQUIRE(mask.rank() < 4, "a mask of four axes is not supported");
    return expandAxes(greater(mask, 0), mask.rank() == 2 ? Ints{1, 2} : Ints{1});
  }
  Size batch = all.query.size(0);
  bool hasStarts = mask.size(0) == batch * 2;
  LATHE_REQUIRE(hasStarts || mask.size(0) == batch,
                "its mask must be known to have one or two entries for each sample");
  auto part = [&](const Size &start) { return along(sliceAxis(mask, 0, start, batch), 0, 4); };
  Val places = cast(iota(all.key.size(2)), mask.dtype()), kept = less(places, part(0));
  return hasStarts ? kept & greaterEqual(places, part(batch)) : kept;
}

Val masked(const Node &n, Attention &all, Val mask, Val bias, const Size &past) {
  if (mask)
    all.add(select(keptKeys(all, mask), scalarOf(all.query.dtype(), 0),
                   n.real("mask_filter_value", -10000)));
  if (bias)
    all.add(bias);
  if (n.flag("unidirectional") && all.query.dim(2) != 1)
    all.allow(greaterEqual(all.distances(past.val()), 0));
  return joinHeads(all.result());
}

Vals projectAndAttend(const Node &n) {
  n.forbid({"do_rotary", "past_present_share_buffer"});
  Val weights = n.ranked(1, 2);
  Sizes widths = n.has("qkv_hidden_sizes") ? Sizes(n.ints("qkv_hidden_sizes"))
                                           : Sizes(SmallVector<Size, 6>(3, weights.size(1) / 3));
  LATHE_REQUIRE(widths.size() == 3, "it needs three hidden sizes");
  Vals parts;
  Size start = 0;
  for (const Size &width : widths) {
    Val bias = n.has(2) ? sliceAxis(n[2], 0, start, width) : Val();
    Val own = moveAxis(sliceAxis(weights, 1, std::exchange(start, start + width), width), 0, 1);
    Val x = splitHeads(dense(n.ranked(0, 3), own, bias), n.integer("num_heads"));
    parts.push_back(n.has(4) && !parts.empty() ? concat({pickAt(n[4], 0, parts.size() - 1), x}, 2)
                                               : x);
  }
  Attention all(n, parts[0], parts[1], parts[2]);
  return {masked(n, all, n.optional(3), n.optional(5), n.has(4) ? n[4].size(3) : 0),
          n.wants(1) ? stack({parts[1], parts[2]}, 0) : Val()};
}

Vals attendInHeads(const Node &n) {
  n.forbid({}, {8, 9});
  Vals parts = {n[0], n.optional(1), n.optional(2)};
  // The last of them that is given may be [batch, places, heads, 2 or 3, size].
  for (int64_t first : {0, 1})
    if (Val packed = parts[first]; packed && packed.rank() == 5)
      for (int64_t which : range(first, 3))
        parts[which] = joinHeads(moveAxis(pickAt(packed, 3, which - first), 2, 1));
  Size start = 0;
  for (auto [which, x] : llvm::enumerate(parts)) {
    if (n.has(3) && x.rank() == 3)
      x = x + sliceAxis(n[3], 0, std::exchange(start, start + x.size(2)), x.size(2));
    x = splitHeads(x, n.integer("num_heads"));
    x = which > 0 && n.has(5 + which) ? concat({n[5 + which], x}, 2) : x;
  }
  Attention all(n, parts[0], parts[1], parts[2]);
  return {masked(n, all, n.optional(4), n.optional(5), n.has(6) ? n[6].size(2) : 0), parts[1],
          parts[2]};
}

/// Each sample's new rows go right after the rows that it has, in a cache of `size` rows.
Val appended(Val past, Val rows, Val counts, const Size &size) {
  Val all = padAxis(past ? concat({past, rows}, 2) : rows, 2, 0, 1), places = iota(size);
  Val held = (past ? past.size(2) : 0).val(), end = held + rows.size(2).val();
  Val sources = select(less(places, counts), places, min(places - counts + held, end));
  return gather(all, sources, 2, 1);
}

Vals attendInGroups(const Node &n) {
  n.forbid({"qk_output", "kv_cache_bit_width", "sliding_window_cache"}, {12, 13, 14, 15});
  int64_t heads = n.integer("num_heads"), groups = n.integer("kv_num_heads");
  Val query = splitHeads(n[0], n.has(1) ? heads : heads + 2 * groups);
  Val key = n.has(1) ? splitHeads(n[1], groups) : sliceAxis(query, 1, heads, groups);
  Val value = n.has(1) ? splitHeads(n[2], groups) : sliceAxis(query, 1, heads + groups, groups);
  query = sliceAxis(query, 1, 0, heads);
  Size total(n.scalar(6)), fed = query.size(2);
  Val lengths = along(cast(n[5], DType::I32), 0, 2) + 1;
  // A first prompt may be padded at its end.
  Val before = select(equal(total.val(), fed.val()), 0, lengths - fed.val());
  if (n.flag("do_rotary")) {
    Val places = n.has(9) ? n[9] : before + iota(fed);
    for (Val *x : {&query, &key})
      *x = turnHeads(*x, gather(n[7], places), gather(n[8], places), n.flag("rotary_interleaved"));
  }
  Size size = n.has(3) ? larger(total, n[3].size(2)) : total;
  Attention all(n, query, appended(n.optional(3), key, before, size),
                appended(n.optional(4), value, before, size));
  Val distances = all.distances(expandAxes(before, {2, 3}));
  all.allow(greaterEqual(distances, 0));
  if (int64_t window = n.integer("local_window_size", -1); window >= 0)
    all.allow(less(distances, window));
  if (n.has(10))
    all.add(padAxis(n[10], -1, 0, size - n[10].size(-1)));
  if (n.has(11) || n.integer("smooth_softmax", 0) == 1)
    all.sink = n.has(11) ? along(n[11], 1, 4) : scalarOf(query.dtype(), 0);
  return {joinHeads(all.result()), all.key, all.value};
}

Val turned(const Node &n) {
  n.forbid({"is_packed_batching"});
  LATHE_REQUIRE(n.real("scale", 1) == 1, "its scale is not supported");
  Val x = n[0], places = n[1];
  int64_t heads = n.integer("num_heads", 0), given = n.integer("rotary_embedding_dim", 0);
  x = splitHeads(x, heads ? heads : x.size(-1) / (n[2].size(-1) * 2));
  if (places.rank() < 2)
    places = reshape(places, {}) + cast(iota(x.size(2)), places.dtype());
  auto table = [&](size_t index) {
    return sliceAxis(gather(n[index], places), -1, 0, (given ? given : x.size(3)) / 2);
  };
  Val y = turnHeads(x, table(2), table(3), n.flag("interleaved"));
  return n[0].rank() == 3 ? joinHeads(y) : y;
}

} // namespace

Rows fusedRows() {
  return {widened({".Attention", projectAndAttend}),
          widened({".MultiHeadAttention", attendInHeads}),
          widened({".GroupQueryAttention", attendInGroups}),
          {".RotaryEmbedding", turned}};
}

} // namespace lathe::onnx
