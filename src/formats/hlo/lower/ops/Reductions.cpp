// Ops with a body that merges elements. The usual bodies become combiners.
#include "formats/hlo/lower/Lowerer.h"
#include "formats/hlo/lower/Matching.h"
#include "formulas/GeneralIndexing.h"
#include "formulas/GeneralReduction.h"

namespace lathe::hlo {
namespace {

Merge mergeOf(const Node &node, mlir::Block &body) {
  return {[&](ArrayRef<Val> pairs) { return node.lowerer.emitForEach(body, pairs); },
          combinerOf(body)};
}

/// One operand for each result from `first` on, in the results' types, which may be wider.
Vals promoted(const Node &node, int64_t first) {
  Vals xs;
  for (auto [place, x] : llvm::enumerate(node.operands(first, node.results.size())))
    xs.push_back(cast(x, node.resultType(place)));
  LATHE_REQUIRE(!xs.empty(), "it has no results");
  return xs;
}

/// What a body on pairs of a value and a position picks.
struct Extremum {
  Combiner combiner;
  bool prefersNan;
};

/// A body that only compares and selects sees nothing of its arguments but their order, so that
/// trying each order proves what it does.
std::optional<Extremum> extremumOf(const Node &node, mlir::Block &body) {
  auto onlyOrders = [&](mlir::Operation &op) {
    auto isOwn = [&](mlir::Value operand) { return operand.getParentBlock() == &body; };
    return llvm::all_of(op.getOperands(), isOwn) &&
           llvm::is_contained(
               {"compare", "select", "and", "or", "not", "maximum", "minimum", "tuple", "return"},
               stablehloName(&op)) &&
           Fields(&op).text("compare_type", "") != "TOTALORDER";
  };
  DType dtype = node[0].dtype();
  if (!llvm::all_of(body, onlyOrders) || isComplex(dtype))
    return {};
  // Whether the pair (a, i) is what comes of merging it with (b, j), as the earlier or the later.
  auto wins = [&](double a, int i, double b, int j, bool isEarlier) {
    Vals own = {scalarOf(dtype, a), scalarOf(node[1].dtype(), i)};
    Vals other = {scalarOf(dtype, b), scalarOf(node[1].dtype(), j)};
    Vals got = node.lowerer.emitBlock(body, isEarlier ? join(own, other) : join(other, own));
    return got.size() == 2 && got[1].splat() == i && (std::isnan(a) || got[0].splat() == a);
  };
  auto beats = [&](double a, double b) {
    return wins(a, 0, b, 1, true) && wins(a, 1, b, 0, true) && wins(a, 0, b, 1, false) &&
           wins(a, 1, b, 0, false);
  };
  bool isMax = beats(1, 0);
  if (!wins(1, 0, 1, 1, true) || !(isMax || beats(0, 1)))
    return {};
  double nan = std::nan("");
  if (isFloat(dtype) && beats(0, nan))
    return {};
  return Extremum{isMax ? Combiner::Max : Combiner::Min, isFloat(dtype) && beats(nan, 0)};
}

Replacement asArgReduce(const Node &node, IntsRef axes) {
  if (node.inputs.size() != 4 || node.op->getNumOperands() != 4 || axes.size() != 1)
    return {};
  mlir::Value positions = node.op->getOperand(1);
  auto type = dyn_cast<mlir::TensorType>(positions.getType());
  if (!llvm::is_contained({"iota", "dynamic_iota"}, producerOf(positions)) || !type ||
      !isPlain(type) || Fields(positions.getDefiningOp()).integer("iota_dimension") != axes[0] ||
      node[3].splat() != 0.0 || !isInteger(node[1].dtype()) || node[0].dim(axes[0]) == 0)
    return {};
  int64_t bits = std::min<int64_t>(bitWidth(node[1].dtype()) - isSigned(node[1].dtype()), 32);
  std::optional<Extremum> found = extremumOf(node, node.region(0));
  if (!found || !isNeutral(node[2], found->combiner) ||
      node[0].shape()[axes[0]] > int64_t{1} << bits)
    return {};
  Val x = node[0], key = x;
  if (found->prefersNan) {
    Val marks = cast(found->combiner == Combiner::Max ? isNan(x) : equal(x, x), x.dtype());
    key = select(reduce(Combiner::Max, isNan(x), axes, true), marks, x);
  }
  return Vals{reduce(found->combiner, x, axes),
              cast(argReduce(found->combiner, key, axes[0]), node[1].dtype())};
}

Vals reduceOf(const Node &node) {
  Ints axes = node.ints("dimensions");
  requireAxes(axes, node[0].rank(), "the reduced axes");
  if (Replacement found = asArgReduce(node, axes))
    return *found;
  return reduceWith(promoted(node, 0), promoted(node, node.results.size()), axes,
                    mergeOf(node, node.region(0)));
}

Windows windowsOf(const Node &node) {
  auto steps = [&](StringRef name) { return node.ints(name, node[0].rank(), 1); };
  auto [low, high] = paddingOf(node, node[0].rank());
  return {steps("window_dimensions"), low, high, steps("window_strides"), steps("base_dilations"),
          steps("window_dilations")};
}

Vals reduceWindow(const Node &node, const Windows &windows, mlir::Block &body) {
  return reduceWindows(promoted(node, 0), promoted(node, node.results.size()), windows,
                       mergeOf(node, body));
}

Vals dynamicReduceWindow(const Node &node) {
  int64_t first = 2 * node.results.size();
  auto [low, high] = Margins::ofPairs(node.sizesOperand(first + 4), node[0].rank());
  return reduceWindow(node,
                      {node.sizesOperand(first), low, high, node.intsOperand(first + 1),
                       node.intsOperand(first + 2), node.intsOperand(first + 3)},
                      node.calledComputation());
}

Val selectAndScatterOf(const Node &node) {
  auto keepsEarlier = [&](Val a, Val b) {
    Vals choice = node.lowerer.emitForEach(node.region(0), {a, b});
    LATHE_REQUIRE(choice.size() == 1, "its select region must give one result");
    return choice[0];
  };
  return selectAndScatter(node[0], promoted(node, 1)[0], promoted(node, 2)[0], windowsOf(node),
                          keepsEarlier, mergeOf(node, node.region(1)));
}

Vals scatterOf(const Node &node) {
  Fields numbers = node.fields("scatter_dimension_numbers");
  SliceAxes axes{
      numbers.ints("update_window_dims"),           numbers.ints("inserted_window_dims"),
      numbers.ints("scatter_dims_to_operand_dims"), numbers.integer("index_vector_dim", 0),
      numbers.ints("input_batching_dims"),          numbers.ints("scatter_indices_batching_dims")};
  int64_t count = node.results.size();
  return scatterSlices(promoted(node, 0), node[count], promoted(node, count + 1), axes,
                       mergeOf(node, node.region(0)), node.flag("unique_indices"));
}

} // namespace

void addReductions(Lowerings &table) {
  table["stablehlo.reduce"] = {reduceOf};
  table["stablehlo.reduce_window"] = {
      [](const Node &n) { return reduceWindow(n, windowsOf(n), n.region(0)); }};
  table["@stablehlo.dynamic_reduce_window"] = {dynamicReduceWindow};
  table["stablehlo.select_and_scatter"] = {selectAndScatterOf};
  table["stablehlo.scatter"] = {scatterOf};
  table["stablehlo.map"] = {
      [](const Node &n) { return n.lowerer.emitForEach(n.region(0), n.inputs); }};
}

} // namespace lathe::hlo
