// A comparator that orders by keys becomes sort ops, and any other a sorting network.
#include "formats/hlo/lower/Lowerer.h"
#include "formats/hlo/lower/Matching.h"
#include "formulas/FloatBits.h"
#include "formulas/GeneralReduction.h"

namespace lathe::hlo {
namespace {

/// How many pairs of values are matched on the two sides of a comparison.
constexpr int64_t kLargestKey = 256;

struct Key {
  /// What the comparator computes from its left element.
  mlir::Value value;
  bool descending, totalOrder;
};

/// The op that defines `value`, if it has this name.
mlir::Operation *madeBy(mlir::Value value, StringRef name) {
  return producerOf(value) == name ? value.getDefiningOp() : nullptr;
}

mlir::Operation *comparison(mlir::Value value, StringRef direction) {
  mlir::Operation *op = madeBy(value, "compare");
  return op && Fields(op).text("comparison_direction") == direction ? op : nullptr;
}

/// Whether `right` is of the right element what `left` is of the left one.
bool mirrors(mlir::Value left, mlir::Value right, mlir::Block &body, int64_t &pairsLeft) {
  if (--pairsLeft < 0)
    return false;
  if (auto argument = dyn_cast<mlir::BlockArgument>(left); argument && argument.getOwner() == &body)
    return argument.getArgNumber() % 2 == 0 &&
           right == body.getArgument(argument.getArgNumber() + 1);
  if (left == right && left.getParentBlock() != &body)
    return true;
  mlir::Operation *a = left.getDefiningOp(), *b = right.getDefiningOp();
  return a && b && a->getName() == b->getName() && a->getNumResults() == 1 &&
         left.getType() == right.getType() && a->getAttrDictionary() == b->getAttrDictionary() &&
         llvm::equal(a->getOperands(), b->getOperands(),
                     [&](mlir::Value x, mlir::Value y) { return mirrors(x, y, body, pairsLeft); });
}

/// The keys of `a < b or (a == b and rest)`, the first of them foremost. Empty for another form.
SmallVector<Key> keysOf(mlir::Block &body) {
  SmallVector<Key> keys;
  for (mlir::Value rest = body.back().getOperand(0);;) {
    mlir::Operation *either = madeBy(rest, "or");
    mlir::Value first = either ? either->getOperand(0) : rest;
    mlir::Operation *above = comparison(first, "GT"),
                    *order = above ? above : comparison(first, "LT");
    auto compared = order ? dyn_cast<mlir::TensorType>(order->getOperand(0).getType()) : nullptr;
    int64_t pairsLeft = kLargestKey;
    if (!compared || isComplex(heldType(compared)) ||
        !mirrors(order->getOperand(0), order->getOperand(1), body, pairsLeft))
      return {};
    StringRef type = Fields(order).text("compare_type", "");
    keys.push_back({order->getOperand(0), above != nullptr, type == "TOTALORDER"});
    if (!either)
      return keys;
    mlir::Operation *both = madeBy(either->getOperand(1), "and");
    mlir::Operation *tie = both ? comparison(both->getOperand(0), "EQ") : nullptr;
    if (!tie || !llvm::equal(tie->getOperands(), order->getOperands()) ||
        Fields(tie).text("compare_type", "") != type)
      return {};
    rest = both->getOperand(1);
  }
}

/// The x of JAX's `x != x ? nan : x == 0 ? 0 : x`, whose total order is that of lathe.sort.
mlir::Value beforeCanonicalizing(mlir::Value key) {
  mlir::Operation *outer = madeBy(key, "select");
  mlir::Operation *inner = outer ? madeBy(outer->getOperands().back(), "select") : nullptr;
  if (!inner)
    return {};
  mlir::Value x = inner->getOperands().back();
  mlir::Operation *isNan = comparison(outer->getOperand(0), "NE");
  mlir::Operation *isZero = comparison(inner->getOperand(0), "EQ");
  if (!isNan || !isZero || llvm::count(isNan->getOperands(), x) != 2 || isZero->getOperand(0) != x)
    return {};
  std::optional<double> nan = scalarValue(outer->getOperand(1));
  bool matches = x.getType() == key.getType() && nan && std::isnan(*nan) && !std::signbit(*nan) &&
                 scalarValue(isZero->getOperand(1)) == 0.0 &&
                 scalarValue(inner->getOperand(1)) == 0.0;
  return matches ? x : nullptr;
}

/// Stable sorts by each key, from the last to the first.
Vals sortByKeys(Lowerer &lowerer, Vals xs, mlir::Block &body, ArrayRef<Key> keys) {
  int64_t last = xs[0].rank() - 1;
  for (const Key &key : llvm::reverse(keys)) {
    mlir::Value plain = key.totalOrder ? beforeCanonicalizing(key.value) : key.value;
    Val by = lowerer.emitPointwise(body, interleaved(xs, xs), plain ? plain : key.value)[0];
    if (!plain && isFloat(by.dtype()))
      by = totalOrderKey(by);
    Vals sorted = lathe::sort(by, last, key.descending);
    xs = mapEach(xs, [&](Val x) { return x == by ? sorted[0] : gather(x, sorted[1], last, last); });
  }
  return xs;
}

Vals sortAlong(Lowerer &lowerer, ArrayRef<Val> inputs, int64_t axis, mlir::Block &body) {
  LATHE_REQUIRE(!inputs.empty() && body.getNumArguments() == 2 * inputs.size() &&
                    tensorsIn(body.back().getOperandTypes()).size() == 1,
                "the comparator must take two elements of each input, and give one result");
  int64_t last = inputs[0].rank() - 1;
  axis = normalizeAxis(axis, last + 1);
  Vals xs = mapEach(inputs, [&](Val x) { return moveAxis(x, axis, last); });
  if (SmallVector<Key> keys = keysOf(body); !keys.empty() && lowerer.isPointwise(body))
    xs = sortByKeys(lowerer, xs, body, keys);
  else
    xs = sortWith(xs, [&](ArrayRef<Val> a, ArrayRef<Val> b) {
      return lowerer.emitForEach(body, interleaved(a, b))[0];
    });
  return mapEach(xs, [&](Val x) { return moveAxis(x, last, axis); });
}

/// XLA's top_k follows the total order, in which a NaN with the sign bit is the least.
Vals greatest(Val x, const Size &count) {
  if (!isFloat(x.dtype()))
    return topK(x, count);
  Val places = topK(totalOrderKey(x), count)[1];
  return {gather(x, places, x.rank() - 1, x.rank() - 1), places};
}

/// The exact answer, which is what XLA gives on all but TPUs.
Vals approximateTopK(const Node &node) {
  Fields options = node.fields("mhlo.backend_config");
  int64_t count = node.results.size();
  int64_t axis = normalizeAxis(options.integer("reduction_dim"), node[0].rank());
  Size kept = options.has("top_k") ? Size(options.integer("top_k")) : node.sizeOperand(2 * count);
  if (node.declared().hasRank() && node.declared().getRank() == node[0].rank() &&
      !node.declared().isDynamicDim(axis))
    kept = node.declared().getDimSize(axis);
  return mapEach(sortAlong(node.lowerer, node.operands(0, count), axis, node.calledComputation()),
                 [&](Val x) { return sliceAxis(x, axis, 0, kept); });
}

} // namespace

void addSorting(Lowerings &table) {
  table["stablehlo.sort"] = {[](const Node &n) {
    return sortAlong(n.lowerer, n.inputs, n.integer("dimension", -1), n.region(0));
  }};
  table["chlo.top_k"] = {[](const Node &n) {
    LATHE_REQUIRE(n.flag("largest", true), "only the largest elements can be asked for");
    return greatest(n[0], n.integer("k"));
  }};
  table["@stablehlo.dynamic_top_k"] = {
      [](const Node &n) { return greatest(n[0], n.sizeOperand(1)); }};
  // In a module that XLA has compiled for the CPU.
  table["@TopK"] = {[](const Node &n) {
    LATHE_REQUIRE(n.declared().hasStaticShape() && n.declared().getRank() > 0,
                  "its result must have known sizes");
    return greatest(n[0], n.declared().getShape().back());
  }};
  table["@ApproxTopK"] = {approximateTopK};
  table["@stablehlo.dynamic_approx_top_k"] = {approximateTopK};
}

} // namespace lathe::hlo
