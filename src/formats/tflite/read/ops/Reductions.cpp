// Reducing, scanning and searching.
#include "formats/tflite/read/ops/Families.h"

namespace lathe::tflite::reading {

namespace {

constexpr std::pair<Code, Combiner> kReductions[] = {
    {Code::SUM, Combiner::Sum},          {Code::MEAN, Combiner::Mean},
    {Code::REDUCE_PROD, Combiner::Prod}, {Code::REDUCE_MAX, Combiner::Max},
    {Code::REDUCE_MIN, Combiner::Min},   {Code::REDUCE_ANY, Combiner::Max},
    {Code::REDUCE_ALL, Combiner::Min},
};

template <Combiner combiner> Vals position(Node &n) {
  return cast(argReduce(combiner, n[0], n.integer(1)), n.resultType());
}

Vals withIndices(Node &n, const Vals &found) { return {found[0], cast(found[1], n.resultType(1))}; }

} // namespace

void addReductions(Lowerings &table) {
  for (auto [code, combiner] : kReductions)
    table.builtin[code] = [combiner](Node &n) {
      Val x = n[0];
      bool keepAxes = n.options<schema::ReducerOptions>().keep_dims();
      return x.rank() == 0 ? x : reduce(combiner, x, n.ints(1), keepAxes);
    };
  table.builtin.insert({
      {Code::ARG_MAX, position<Combiner::Max>},
      {Code::ARG_MIN, position<Combiner::Min>},
      {Code::CUMSUM,
       [](Node &n) {
         const auto &options = n.options<schema::CumsumOptions>();
         return scan(Combiner::Sum, n[0], n.integer(1), options.exclusive(), options.reverse());
       }},
      {Code::TOPK_V2, [](Node &n) { return withIndices(n, topK(n.moved(), Size(n.stored(1)))); }},
      {Code::UNIQUE, [](Node &n) { return withIndices(n, unique(n.stored(0))); }},
      {Code::WHERE, [](Node &n) { return nonzero(cast(n.stored(0), DType::Bool)); }},
  });
}

} // namespace lathe::tflite::reading
