// Attention, and the rotary positions of its queries and keys.
#include "ir/analysis/Work.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/ops/Kernels.h"

namespace lathe {

Val attention(Val query, Val key, Val value, double scale, Val mask, double fill) {
  return emit<AttentionOp>(query, key, value, mask, scale, fill);
}

Specs AttentionOp::infer(Shapes op) {
  const Spec &query = op.getQuery(), &key = op.getKey(), &value = op.getValue();
  requireType(query, kFloat, "the query");
  LATHE_REQUIRE(query.rank() >= 3, "the query has no axes for heads, places and features");
  Dims batch(ArrayRef<Dim>(query.shape).drop_back(3));
  for (const Spec *other : {&key, &value}) {
    LATHE_REQUIRE(other->dtype == query.dtype && other->rank() == query.rank(),
                  "{0} does not go with the query, which is {1}", typeText(*other),
                  typeText(query));
    batch = broadcastDims(batch, ArrayRef<Dim>(other->shape).drop_back(3));
  }
  Dim heads = query.dim(-3), groups = unify(key.dim(-3), value.dim(-3), "the heads of keys");
  LATHE_REQUIRE(heads == groups || (groups.value() > 0 && heads % groups == 0),
                "the heads of keys do not divide those of queries");
  unify(query.dim(-1), key.dim(-1), "the features of queries and keys");
  Dim keys = unify(key.dim(-2), value.dim(-2), "the places of keys and values");
  if (const Spec &mask = op.getMask()) {
    Spec scores(mask.dtype == DType::Bool ? mask.dtype : query.dtype,
                join(batch, Dims{heads, query.dim(-2), keys}));
    LATHE_REQUIRE(scores.fits({mask.dtype, broadcastDims(mask.shape, scores.shape)}),
                  "the mask is {0}, and should broadcast to {1}", typeText(mask), typeText(scores));
  }
  return Spec(query.dtype, join(batch, Dims{heads, query.dim(-2), value.dim(-1)}));
}

Replacement AttentionOp::decompose() {
  Val query = getQuery(), key = getKey(), mask = getMask();
  // The heads that share a key are more rows of its product, so that no key is repeated.
  auto times = [&](Val rows, Val other, bool transposes) {
    if (query.dim(-3) == key.dim(-3))
      return matmul(rows, other, false, transposes);
    auto inHeads = [&](Val x, const Size &heads, const Size &places) {
      return reshape(x, join(x.sizes().sub(0, x.rank() - 3), Sizes{heads, places, x.size(-1)}));
    };
    Size heads = query.size(-3), groups = key.size(-3), places = query.size(-2);
    return inHeads(
        matmul(inHeads(rows, groups, places * (heads / groups)), other, false, transposes), heads,
        places);
  };
  Val scores = times(query, key, true) * getScale();
  if (mask)
    scores = mask.dtype() == DType::Bool ? select(mask, scores, getFill()) : scores + mask;
  return times(softmax(scores, -1), getValue(), false);
}

double AttentionOp::getMultiplications() {
  Val key = getKey(), y = getResult();
  return elementsIn(y.shape().drop_back()) * elementsIn(key.shape().take_back(2).front()) *
         (elementsIn(key.shape().back()) + elementsIn(y.shape().back()));
}

Val rotary(Val x, Val cosines, Val sines, bool interleaved) {
  return emit<RotaryOp>(x, cosines, sines, interleaved);
}

Specs RotaryOp::infer(Shapes op) {
  const Spec &x = op.getInput();
  requireType(x, kFloat, "the input");
  LATHE_REQUIRE(x.rank() > 0 && x.dim(-1) % 2 == 0, "it needs a known, even number of features");
  Spec pairs(x.dtype, x.shape);
  pairs.shape.back() = x.dim(-1) / 2;
  for (const Spec &table : {op.getCosines(), op.getSines()})
    LATHE_REQUIRE(pairs.fits({table.dtype, broadcastDims(table.shape, pairs.shape)}),
                  "a table is {0}, and should broadcast to {1}", typeText(table), typeText(pairs));
  return Spec(x.dtype, x.shape);
}

Replacement RotaryOp::decompose() {
  Val x = getInput(), c = getCosines(), s = getSines();
  int64_t pairs = x.shape().back() / 2, stride = getInterleaved() ? 2 : 1;
  Val a = sliceAxis(x, -1, 0, pairs, stride);
  Val b = sliceAxis(x, -1, getInterleaved() ? 1 : pairs, pairs, stride);
  Vals turned = {a * c - b * s, b * c + a * s};
  return getInterleaved() ? reshape(stack(turned, -1), x.sizes()) : concat(turned, -1);
}

} // namespace lathe
