// XLA's own operations that take a function or a variable.
#include "format/read/Bookmark.h"
#include "formats/hlo/proto/Hlo.pb.h"
#include "formats/tf/lower/Walk.h"
#include "formats/tf/lower/ops/DimensionNumbers.h"
#include "formulas/GeneralIndexing.h"
#include "formulas/GeneralReduction.h"
#include "ir/dialect/Ops.h"

namespace lathe::tf {
namespace {

/// A function of scalars, which is lowered once and then applied to whole tensors.
class Body {
public:
  /// It takes a scalar of the type of each of `like`.
  Body(const Visit &visit, StringRef name, ArrayRef<Val> like) {
    Bookmark start;
    auto scalar = [](Val x) { return Spec::of(x.dtype(), IntsRef()); };
    arguments = custom("arguments", {}, llvm::map_to_vector(like, scalar),
                       mlir::UnitAttr::get(visit.op->getContext()));
    Items items = visit.walk.call(visit.op->getAttr(name), {arguments.begin(), arguments.end()});
    ops = start.cut();
    for (const Item &item : items) {
      LATHE_REQUIRE(item.as<Val>() && item.as<Val>()->rank() == 0,
                    "its function '{0}' does not convert to one that gives scalars", name);
      results.push_back(*item.as<Val>());
    }
    for (mlir::Operation &op : llvm::drop_begin(*ops))
      LATHE_REQUIRE(isa<ConstantOp>(op) || op.hasTrait<Pointwise>(),
                    "its function '{0}' must be elementwise arithmetic, but has {1}", name,
                    op.getName().stripDialect());
  }

  Vals operator()(ArrayRef<Val> wholes) const {
    mlir::IRMapping mapping;
    mapping.map(arguments, wholes);
    auto mapped = [&](Val x) -> Val { return mapping.lookupOrDefault(mlir::Value(x)); };
    for (mlir::Operation &op : llvm::drop_begin(*ops)) {
      Val value = op.getResult(0);
      mapping.map(value, isa<ConstantOp>(op)
                             ? constant(value.constant())
                             : reemit(&op, mapEach(Vals(op.getOperands()), mapped))[0]);
    }
    return mapEach(results, [&](Val x) { return broadcast(mapped(x), wholes[0].sizes()); });
  }

  /// For a predicate.
  Val test(ArrayRef<Val> wholes) const {
    LATHE_REQUIRE(results.size() == 1, "its predicate must give one result");
    return (*this)(wholes)[0];
  }

  /// The function of the first two arguments that is all it computes, if there is one.
  std::optional<Binary> function() const {
    auto op = results.size() == 1 ? results[0].getDefiningOp<BinaryOp>() : nullptr;
    if (!op || !llvm::equal(op->getOperands(), ArrayRef<Val>(arguments).take_front(2)))
      return {};
    return op.getFunction();
  }

  std::optional<Combiner> combiner() const {
    if (arguments.size() != 2)
      return {};
    if (results == Vals(arguments[1]))
      return Combiner::Replace;
    bool isBool = arguments[0].dtype() == DType::Bool;
    if (function() == Binary::Add)
      return Combiner::Sum;
    if (function() == Binary::Mul)
      return Combiner::Prod;
    if (function() == Binary::Max || function() == Binary::LooseMax ||
        (isBool && function() == Binary::Or))
      return Combiner::Max;
    if (function() == Binary::Min || function() == Binary::LooseMin ||
        (isBool && function() == Binary::And))
      return Combiner::Min;
    return {};
  }

private:
  std::unique_ptr<mlir::Block> ops;
  Vals arguments, results;
};

Merge mergeOf(const Visit &visit, StringRef name, ArrayRef<Val> like) {
  auto body = std::make_shared<Body>(visit, name, join(like, like));
  return {[=](ArrayRef<Val> pairs) { return (*body)(pairs); }, body->combiner()};
}

Vals reduced(const Visit &visit, const Node &n) {
  int64_t count = n.numResults();
  LATHE_REQUIRE(count > 0 && n.numOperands() == 2 * count, "each input needs an initial value");
  Vals xs = n.operands(0, count);
  Ints axes = n.integers("dimensions_to_reduce");
  requireAxes(axes, n[0].rank(), "the reduced axes");
  return reduceWith(xs, n.operands(count), axes, mergeOf(visit, "reducer", xs));
}

/// Windows from the operands at these places. An op without dilations has them last.
Windows windowsOf(const Node &n, int64_t extent, int64_t padding) {
  int64_t rank = n[0].rank();
  auto steps = [&](int64_t index) {
    Ints given = index < padding ? n.intsOperand(index) : Ints();
    LATHE_REQUIRE(given.empty() || given.size() == rank, "operand {0} must hold {1} integers",
                  index, rank);
    return given.empty() ? Ints(rank, 1) : given;
  };
  auto [low, high] = Margins::ofPairs(n[padding], rank);
  return {steps(extent), low, high, steps(extent + 1), steps(extent + 2), steps(extent + 3)};
}

Vals reducedWindows(const Visit &visit, const Node &n) {
  return reduceWindows(n[0], n[1], windowsOf(n, 2, 6), mergeOf(visit, "computation", n[0]));
}

Vals scatteredToChoices(const Visit &visit, const Node &n) {
  Body keepsEarlier(visit, "select", {n[0], n[0]});
  return selectAndScatter(
      n[0], n[4], n[5], windowsOf(n, 1, 3), [&](Val a, Val b) { return keepsEarlier.test({a, b}); },
      mergeOf(visit, "scatter", n[0]));
}

Vals scattered(const Visit &visit, const Node &n) {
  auto numbers = messageOf<hlo::proto::ScatterDimensions>(n);
  return scatterSlices(
      n[0], n[1], n[2],
      {intsOf(numbers.update_window_dims()), intsOf(numbers.inserted_window_dims()),
       intsOf(numbers.scatter_dims_to_operand_dims()), numbers.index_vector_dim(),
       intsOf(numbers.input_batching_dims()), intsOf(numbers.scatter_indices_batching_dims())},
      mergeOf(visit, "update_computation", n[0]));
}

Vals sorted(const Visit &visit, const Node &n) {
  int64_t last = n[0].rank() - 1, axis = normalizeAxis(n.intOperand(n.numOperands() - 1), last + 1);
  Vals xs = mapEach(n.operands(0, 1), [&](Val x) { return moveAxis(x, axis, last); });
  Body isLess(visit, "comparator", interleaved(xs, xs));
  if (isLess.function() == Binary::Less || isLess.function() == Binary::Greater) {
    Val order = sort(xs[0], last, isLess.function() == Binary::Greater)[1];
    xs = mapEach(xs, [&](Val x) { return gather(x, order, last, last); });
  } else {
    xs = sortWith(xs,
                  [&](ArrayRef<Val> a, ArrayRef<Val> b) { return isLess.test(interleaved(a, b)); });
  }
  return mapEach(xs, [&](Val x) { return moveAxis(x, last, axis); });
}

Handler withFunctions(Vals (*lower)(const Visit &, const Node &)) {
  return {Handler::Kind::Computes, [=](Visit &visit) {
            Vals results = lower(visit, Node(visit.op, visit.tensors()));
            return Items(results.begin(), results.end());
          }};
}

Items readBlocks(Visit &visit) {
  Item held = handlers().at("ReadVariableOp").lower(visit).front();
  if (held.failure())
    return Items(visit.op->getNumResults(), held);
  LATHE_REQUIRE(held.as<Val>(), "the variable holds a {0}", describe(held));
  Vals blocks = tensorLowerings().at("XlaSplitND")(Node(visit.op, *held.as<Val>()));
  return {blocks.begin(), blocks.end()};
}

Items assignBlocks(Visit &visit) {
  Vals blocks;
  for (int64_t index : range(1, visit.operands.size()))
    blocks.push_back(visit.tensor(index));
  Val whole = tensorLowerings().at("XlaConcatND")(Node(visit.op, blocks)).front();
  Visit assignment{visit.walk, visit.op, {visit.item(0), whole}};
  return handlers().at("AssignVariableOp").lower(assignment);
}

} // namespace

/// It comes after the families whose ops it gives other names to.
void addXlaOps(Handlers &table) {
  table["XlaReduce"] = table["XlaVariadicReduce"] = table["XlaVariadicReduceV2"] =
      withFunctions(reduced);
  table["XlaReduceWindow"] = withFunctions(reducedWindows);
  table["XlaSelectAndScatter"] = withFunctions(scatteredToChoices);
  table["XlaScatter"] = withFunctions(scattered);
  table["XlaVariadicSort"] = withFunctions(sorted);
  table["ReadVariableXlaSplitND"] = {Handler::Kind::Computes, readBlocks};
  table["AssignVariableXlaConcatND"] = {Handler::Kind::Writes, assignBlocks};
  table["XlaIf"] = table.lookup("If");
  table["XlaWhile"] = table.lookup("While");
}

} // namespace lathe::tf
