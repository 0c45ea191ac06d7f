// Operators that read or change shapes, and those that make a tensor from nothing.
#include "formats/tflite/read/ops/Families.h"
#include "formulas/Arrays.h"
#include "formulas/Rearranging.h"

namespace lathe::tflite::reading {

namespace {

Vals changeShape(Node &n) {
  if (n.has(1) && n.stored(1).rank() == 1 && n.stored(1).dtype() == DType::I32)
    return reshape(n.moved(), n.stored(1));
  Ints shape = bounded(n.options<schema::ReshapeOptions>().new_shape());
  // Old files spell a scalar's shape as [0].
  return reshape(n.moved(), shape == Ints{0} ? Ints() : shape);
}

} // namespace

void addShapes(Lowerings &table) {
  table.builtin.insert({
      {Code::SHAPE, [](Node &n) { return cast(shapeOf(n.stored(0)), n.resultType()); }},
      {Code::RANK, [](Node &n) { return scalarOf(DType::I32, n.stored(0).rank()); }},
      {Code::RESHAPE, changeShape},
      {Code::SQUEEZE,
       [](Node &n) {
         return squeezeOrAll(n.moved(),
                             bounded(n.options<schema::SqueezeOptions>().squeeze_dims()));
       }},
      {Code::EXPAND_DIMS, [](Node &n) { return expandAxes(n.moved(), n.integer(1)); }},
      {Code::BROADCAST_TO, [](Node &n) { return broadcast(n.moved(), n.stored(1)); }},
      {Code::BROADCAST_ARGS, [](Node &n) { return broadcastShapes(n[0], n[1]); }},
      {Code::FILL, [](Node &n) { return broadcast(scalar(n.moved(1)), n.stored(0)); }},
      {Code::ZEROS_LIKE, [](Node &n) { return zeros(n.resultType(), n.stored(0).sizes()); }},
      {Code::RANGE, [](Node &n) { return arange(scalar(n[0]), scalar(n[1]), scalar(n[2])); }},
  });
}

} // namespace lathe::tflite::reading
