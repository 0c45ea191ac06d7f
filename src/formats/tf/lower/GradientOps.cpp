// Ops on plain tensors that gradients use on more than those.
#include "formats/tf/lower/Walk.h"
#include "formulas/Gradients.h"

namespace lathe::tf {
namespace {

Item onTensors(const Visit &visit, StringRef kind, Vals operands) {
  return tensorLowerings().at(kind)(Node(visit.op, std::move(operands)))[0];
}

bool isKind(mlir::Operation *op, StringRef kind) {
  return op && op->getName().stripDialect() == kind;
}

/// An operand of an earlier op.
Val tensorOf(const Visit &visit, mlir::Value value) {
  const Item *item = visit.walk.itemOf(value);
  return Visit{visit.walk, visit.op, item ? Items{*item} : Items()}.tensor(0);
}

/// The shape that the op sums its operand down to, if that is what it does. TensorFlow computes the
/// axes from two shapes, so with unknown sizes they are no constants. Those of a product's gradient
/// cover only its batch axes, which for an einsum may start at an offset.
std::optional<Sizes> shapeBeforeBroadcast(const Visit &visit) {
  auto isReshape = [](mlir::Operation *op) { return isKind(op, "Reshape"); };
  if (visit.tensor(1).ints() ||
      !(visit.node().flag("keep_dims") || llvm::all_of(visit.op->getUsers(), isReshape)))
    return std::nullopt;
  mlir::Value axes = visit.op->getOperand(1);
  Size first = 0;
  if (mlir::Operation *sum = axes.getDefiningOp(); isKind(sum, "AddV2")) {
    first = Size(tensorOf(visit, sum->getOperand(0)));
    axes = sum->getOperand(1);
  }
  mlir::Operation *source = axes.getDefiningOp();
  if (!isKind(source, "BroadcastGradientArgs") || !first.isStatic())
    return std::nullopt;
  unsigned side = llvm::cast<mlir::OpResult>(axes).getResultNumber();
  Sizes own(tensorOf(visit, source->getOperand(side))), all = visit.tensor(0).sizes();
  size_t rank = std::max(own.size(), Sizes(tensorOf(visit, source->getOperand(1 - side))).size());
  LATHE_REQUIRE(first.value() >= 0 && first.value() + rank <= all.size(),
                "it sums over axes that its operand does not have");
  return join(all.sub(0, first.value()), Sizes(Ints(rank - own.size(), 1)), own,
              all.sub(first.value() + rank));
}

Items sum(Visit &visit) {
  if (std::optional<Sizes> shape = shapeBeforeBroadcast(visit))
    return {broadcastGradient(visit.tensor(0), *shape)};
  return {onTensors(visit, "Sum", visit.tensors())};
}

/// The parts of optionals count against the budget, since they may be shared at each level.
Item partwise(const Visit &visit, const Optional &like, function_ref<Item(size_t)> part) {
  visit.walk.module.budget.spend(std::ssize(*like.parts));
  auto parts = std::make_shared<Items>();
  for (size_t index : llvm::seq(like.parts->size()))
    parts->push_back(part(index));
  return Optional{parts, like.depth};
}

Item zerosLike(const Visit &visit, const Item &item) {
  if (const Val *tensor = item.as<Val>())
    return onTensors(visit, "ZerosLike", *tensor);
  if (const Optional *optional = item.as<Optional>(); optional && optional->parts)
    return partwise(visit, *optional,
                    [&](size_t index) { return zerosLike(visit, (*optional->parts)[index]); });
  LATHE_REQUIRE(!item.as<Handle>() && !item.as<Alternatives>(), "a {0} has no zero",
                describe(item));
  if (!item.as<List>() || item.as<List>()->isBlank())
    return item;
  List list = *item.as<List>();
  list.rows = zeros(list.rows.dtype(), list.rows.sizes());
  return list;
}

/// An element that is unset counts as zero.
List sumOfLists(List a, List b) {
  if (a.isBlank() || b.isBlank())
    return a.isBlank() ? b : a;
  LATHE_REQUIRE(a.rows.rank() == b.rows.rank(), "the elements of its lists differ in rank");
  List::Axes unequal = a.ragged | b.ragged;
  if (unequal.any()) {
    a = a.raggedAlong(unequal);
    a.extents = max(a.extents, b.raggedAlong(unequal).extents);
    Sizes room = max(shapeOf(a.rows), shapeOf(b.rows));
    for (Val *rows : {&a.rows, &b.rows})
      *rows = pad(*rows, Ints(rows->rank(), 0), room.vector() - shapeOf(*rows));
  }
  a.rows = a.rows + b.rows;
  return a;
}

Item added(const Visit &visit, const Item &a, const Item &b) {
  if (const Failure *failure = visit.walk.failureIn({a, b}))
    return failure;
  if (a.as<Val>() && b.as<Val>())
    return *a.as<Val>() + *b.as<Val>();
  if (a.as<List>() && b.as<List>())
    return sumOfLists(*a.as<List>(), *b.as<List>());
  const Optional *x = a.as<Optional>(), *y = b.as<Optional>();
  LATHE_REQUIRE(x && y && !x->parts == !y->parts &&
                    (!x->parts || x->parts->size() == y->parts->size()),
                "it cannot add {0} to this {1}", describe(b), describe(a));
  if (!x->parts)
    return a;
  return partwise(visit, *x,
                  [&](size_t i) { return added(visit, (*x->parts)[i], (*y->parts)[i]); });
}

/// The gradient of reading one element is a list of just that one, to which all others are added in
/// each step of a loop. Gives `list` with only that element changed, if `addend` is such a list.
std::optional<List> withOneAdded(const Visit &visit, const Item &list, mlir::Value addend) {
  mlir::Operation *write = sourceOf(addend);
  if (!isKind(write, "TensorListSetItem") ||
      !isKind(sourceOf(write->getOperand(0)), "TensorListReserve") || !list.as<List>() ||
      list.as<List>()->isBlank() || list.as<List>()->ragged.any())
    return std::nullopt;
  List sum = *list.as<List>();
  Size index(tensorOf(visit, write->getOperand(1)));
  Val row = sliceAxis(sum.rows, 0, index, 1);
  row = row + reshape(tensorOf(visit, write->getOperand(2)), row.sizes());
  sum.rows = updateSlice(sum.rows, row, Sizes(Ints(row.rank(), 0)).with(0, index));
  return sum;
}

Items addAll(Visit &visit) {
  Item total = visit.walk.valueOf(visit.item(0));
  if (total.as<Val>())
    return {onTensors(visit, "AddN", visit.tensors())};
  for (auto [index, item] : llvm::drop_begin(llvm::enumerate(visit.operands))) {
    std::optional<List> sum = withOneAdded(visit, total, visit.op->getOperand(index));
    if (!sum && index == 1)
      sum = withOneAdded(visit, item, visit.op->getOperand(0));
    total = sum ? *sum : added(visit, total, item);
  }
  return {total};
}

} // namespace

void addGradientOps(Handlers &table) {
  using enum Handler::Kind;
  table["Sum"] = {Computes, sum};
  table["AddN"] = {Computes, addAll};
  table["ZerosLike"] = {Computes, [](Visit &visit) {
                          return Items{zerosLike(visit, visit.walk.valueOf(visit.item(0)))};
                        }};
}

} // namespace lathe::tf
