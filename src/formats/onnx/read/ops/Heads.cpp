#include "formats/onnx/read/ops/Heads.h"

#include "ir/dialect/CompositeOps.h"

namespace lathe::onnx {

Val splitHeads(Val x, const Size &heads) {
  if (x.rank() == 4)
    return x;
  LATHE_REQUIRE(x.rank() == 3 && (!heads.isStatic() || heads.value() > 0),
                "{0} cannot be divided into heads", typeText(x.spec()));
  return moveAxis(reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), 2, 1);
}

Val joinHeads(Val x) {
  return reshape(moveAxis(x, 1, 2), {x.size(0), x.size(2), x.size(1) * x.size(3)});
}

Val turnHeads(Val x, Val cosines, Val sines, bool interleaved) {
  Size turned = cosines.size(-1) * 2;
  Val y = rotary(sliceAxis(x, 3, 0, turned), expandAxes(cosines, -3), expandAxes(sines, -3),
                 interleaved);
  return turned == x.size(3) ? y : concat({y, sliceAxis(x, 3, turned, x.size(3) - turned)}, 3);
}

Attention::Attention(const Node &n, Val query, Val key, Val value)
    : query(query), key(key), value(value), scale(n.real("scale", 0)), cap(n.real("softcap", 0)) {
  if (scale != 0)
    return;
  LATHE_REQUIRE(query.dim(3).isStatic(),
                "the size of its heads must be known; fix it with --input");
  scale = 1 / std::sqrt(query.shape()[3]);
}

Val Attention::distances(Val offset) const {
  return iota(query.size(2), 2, 4) + cast(offset, DType::I32) - iota(key.size(2));
}

Val Attention::mask() const {
  return allowed && bias ? select(allowed, bias, -kInfinity) : bias ? bias : allowed;
}

Val Attention::repeated(Val x) const {
  Sizes sizes = x.sizes();
  Size copies = query.size(1) / sizes[1];
  return reshape(broadcast(expandAxes(x, 2), {sizes[0], sizes[1], copies, sizes[2], sizes[3]}),
                 sizes.with(1, query.size(1)));
}

Val Attention::guarded(Val y) const {
  Val all = mask();
  if (!guardsRows || !all)
    return y;
  Val best = reduce(Combiner::Max, raiseRank(all, 1), -1, true);
  return select(bias ? notEqual(best, -kInfinity) : best, y, 0);
}

std::array<Val, 4> Attention::stages() const {
  Val plain = matmul(query, repeated(key), false, true) * scale, all = mask();
  Val capped = cap > 0 ? tanh(plain / cap) * cap : plain;
  Val masked = !all ? capped : bias ? capped + all : select(all, capped, -kInfinity);
  Val row = sink ? concat({masked, broadcast(sink, masked.sizes().with(3, 1))}, 3) : masked;
  return {plain, capped, masked, guarded(sliceAxis(softmax(row, 3), 3, 0, key.size(2)))};
}

Val Attention::result() const {
  if (cap > 0 || sink)
    return matmul(stages().back(), repeated(value));
  return guarded(attention(query, key, value, scale, mask()));
}

} // namespace lathe::onnx
