// The StableHLO operators that have kernels, but for the elementwise ones and control flow.
#include "formats/tflite/read/ops/Families.h"
#include "formulas/GeneralIndexing.h"
#include "formulas/GeneralReduction.h"
#include "formulas/RandomBits.h"
#include "formulas/Rearranging.h"

namespace lathe::tflite::reading {

namespace {

/// On bool, Max is "any" and Min is "all".
constexpr std::pair<Code, Combiner> kBodies[] = {
    {Code::STABLEHLO_ADD, Combiner::Sum},       {Code::ADD, Combiner::Sum},
    {Code::STABLEHLO_MULTIPLY, Combiner::Prod}, {Code::MUL, Combiner::Prod},
    {Code::STABLEHLO_MAXIMUM, Combiner::Max},   {Code::MAXIMUM, Combiner::Max},
    {Code::STABLEHLO_MINIMUM, Combiner::Min},   {Code::MINIMUM, Combiner::Min},
    {Code::LOGICAL_OR, Combiner::Max},          {Code::LOGICAL_AND, Combiner::Min},
};

using WindowFunction = schema::ReduceWindowFunction;
constexpr std::pair<WindowFunction, Combiner> kFunctions[] = {
    {WindowFunction::ADD, Combiner::Sum},     {WindowFunction::MUL, Combiner::Prod},
    {WindowFunction::MAXIMUM, Combiner::Max}, {WindowFunction::MINIMUM, Combiner::Min},
    {WindowFunction::ANY, Combiner::Max},     {WindowFunction::ALL, Combiner::Min},
};

template <typename Key, size_t N>
Merge mergeFor(const std::pair<Key, Combiner> (&table)[N], Key key) {
  const auto *row = std::ranges::find(table, key, &std::pair<Key, Combiner>::first);
  LATHE_REQUIRE(row != std::end(table), "LiteRT cannot combine elements with its function");
  return {.combiner = row->second};
}

/// Kernels do not run a body. They look at its one operator; with none, the update wins.
Merge mergeIn(Node &n, int64_t subgraph) {
  const ModelFile &file = n.reader().file;
  auto body = listOf(file.subgraph(subgraph).operators());
  LATHE_REQUIRE(body.size() <= 1, "its body has more than one operator");
  return body.empty() ? Merge{.combiner = Combiner::Replace}
                      : mergeFor(kBodies, file.codeOf(*body[0]));
}

Vals gatherWindows(Node &n) {
  const auto &options = n.options<schema::StablehloGatherOptions>();
  return gatherSlices(n.stored(0), n[1],
                      {bounded(options.offset_dims()), bounded(options.collapsed_slice_dims()),
                       bounded(options.start_index_map()),
                       bounded({options.index_vector_dim()}).front()},
                      bounded(options.slice_sizes()));
}

/// LiteRT writes the part of a window that is in range, where XLA drops it whole. So the input gets
/// margins, within which every such window fits.
Vals scatterWindows(Node &n) {
  const auto &options = n.options<schema::StablehloScatterOptions>();
  SliceAxes axes = {bounded(options.update_window_dims()), bounded(options.inserted_window_dims()),
                    bounded(options.scatter_dims_to_operand_dims()),
                    bounded({options.index_vector_dim()}).front()};
  Val x = n.stored(0), indices = n[1], updates = n.stored(2);
  requireAxes(axes.window, updates.rank(), "the window's axes");
  requireAxes(axes.indexed, x.rank(), "the indexed axes");
  Sizes margins = Ints(x.rank(), 0);
  for (auto [axis, window] : llvm::zip(otherAxes(axes.collapsed, x.rank()), axes.window))
    if (llvm::is_contained(axes.indexed, axis))
      margins[axis] = larger(updates.size(window) - 1, 0);
  if (llvm::any_of(margins, [](const Size &margin) { return margin != 0; })) {
    Val shift = Sizes(pick(margins, axes.indexed)).vector();
    indices =
        asPositions(indices) + (axes.indexVector >= 0 && axes.indexVector < indices.rank()
                                    ? expandAxes(shift, range(1, indices.rank() - axes.indexVector))
                                    : scalar(shift));
  }
  Vals padded = scatterSlices(pad(x, margins, margins), indices, updates, axes,
                              mergeIn(n, options.update_computation_subgraph_index()));
  return slice(padded[0], margins, x.sizes());
}

Vals padAll(Node &n) {
  const auto &options = n.options<schema::StablehloPadOptions>();
  return padAndSpread(n.stored(0), scalar(n.stored(1)), bounded(options.edge_padding_low()),
                      bounded(options.edge_padding_high()), bounded(options.interior_padding()));
}

Vals reducePaddedWindows(Node &n) {
  const auto &options = n.options<schema::StablehloReduceWindowOptions>();
  Val x = n.stored(0);
  auto orElse = [](const flatbuffers::Vector<int64_t> *given, int64_t count, int64_t usual) {
    Ints values = bounded(given);
    LATHE_REQUIRE(values.empty() || values.size() == count, "its window does not fit its input");
    return values.empty() ? Ints(count, usual) : values;
  };
  auto steps = [&](const flatbuffers::Vector<int64_t> *given) {
    return orElse(given, x.rank(), 1);
  };
  auto [low, high] = Margins::ofPairs(orElse(options.padding(), 2 * x.rank(), 0), x.rank());
  Windows windows = {bounded(options.window_dimensions()),
                     low,
                     high,
                     steps(options.window_strides()),
                     steps(options.base_dilations()),
                     steps(options.window_dilations())};
  Merge merge = mergeIn(n, options.body_subgraph_index());
  LATHE_REQUIRE(merge.combiner != Combiner::Replace, "its body is empty");
  return reduceWindows(x, scalar(n.stored(1)), windows, merge);
}

Vals reducePlainWindows(Node &n) {
  Val x = n.stored(0);
  Ints none(x.rank(), 0), ones(x.rank(), 1);
  return reduceWindows(
      x, scalar(n.stored(1)), {n.ints(2), none, none, n.ints(3), ones, n.ints(4)},
      mergeFor(kFunctions, n.options<schema::ReduceWindowOptions>().reduce_function()));
}

/// The kernel fills its result in row-major order, as XLA fills a vector.
Vals generateBits(Node &n) {
  bool isThreeFry = n.options<schema::StablehloRngBitGeneratorOptions>().algorithm() ==
                    schema::RngAlgorithm::THREEFRY;
  Ints shape = n.result(1).shape();
  Vals drawn = randomBits(isThreeFry ? BitGenerator::ThreeFry : BitGenerator::Philox, n[0],
                          n.resultType(1), {elementCount(shape)});
  return {drawn[0], reshape(drawn[1], shape)};
}

} // namespace

void addStablehlo(Lowerings &table) {
  table.builtin.insert({
      {Code::STABLEHLO_GATHER, gatherWindows},
      {Code::STABLEHLO_SCATTER, scatterWindows},
      {Code::STABLEHLO_PAD, padAll},
      {Code::STABLEHLO_REDUCE_WINDOW, reducePaddedWindows},
      {Code::REDUCE_WINDOW, reducePlainWindows},
      {Code::STABLEHLO_RNG_BIT_GENERATOR, generateBits},
  });
}

} // namespace lathe::tflite::reading
