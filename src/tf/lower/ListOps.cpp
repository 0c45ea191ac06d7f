// TensorFlow 2's tensor lists, which are values.
#include "tf/lower/Walk.h"

namespace lathe::tf {

static ListDeclaration declarationAt(const Step &step, size_t shape) {
  return ListDeclaration::of(step.tensor(shape));
}

/// The list in the first operand, for an op that gives its elements as `result`.
static List listToRead(const Step &step, size_t shape, size_t result = 0) {
  return step.list(0).readable(step.node().resultType(result), step.tensor(shape));
}

static List scatterInto(List list, Val indices, Val elements) {
  list.declared.grows = true;
  return list.scattered(indices, elements);
}

static Items setItem(Step &step) {
  List list = step.list(0);
  Size index = step.size(1);
  if (step.node().flag("resize_if_index_out_of_bounds"))
    list = list.grownTo(index + 1);
  return {list.with(index, step.tensor(2))};
}

static Items pushBack(Step &step) {
  const List &list = step.list(0);
  return {list.followedBy(List::of(expandAxes(step.tensor(1), {0}), list.declared))};
}

static Items popBack(Step &step) {
  List list = listToRead(step, 1, 1);
  Size last = list.length() - 1;
  Val element = list.at(last);
  return {list.resized(last), element};
}

static Items stackAll(Step &step) {
  Val rows = listToRead(step, 1).stacked();
  int64_t promised = step.node().integer("num_elements", -1);
  return {promised < 0 ? rows : reshape(rows, rows.sizes().with(0, promised))};
}

static Items elementShape(Step &step) {
  const ListDeclaration &declared = step.list(0).declared;
  Val shape = declared.shape ? declared.shape : shapeOperand(declared.sizes);
  return {cast(shape, step.node().resultType())};
}

static Items concatenate(Step &step, Val shape) {
  Vals results = step.list(0).concatenated(step.node().resultType(), shape);
  return {results[0], results[1]};
}

static Items concatenateV2(Step &step) {
  LATHE_REQUIRE(step.tensor(2).dim(0) == 0, "leading_dims must be empty");
  return concatenate(step, step.tensor(1));
}

void addListOps(Handlers &table) {
  auto add = [&](StringRef kind, Items (*lower)(Step &)) {
    table[kind] = {Handler::Kind::Computes, lower};
  };
  add("EmptyTensorList", [](Step &s) -> Items { return {List::blank(0, declarationAt(s, 0))}; });
  add("TensorListReserve",
      [](Step &s) -> Items { return {List::blank(s.size(1), declarationAt(s, 0))}; });
  add("TensorListFromTensor",
      [](Step &s) -> Items { return {List::of(s.tensor(0), declarationAt(s, 1))}; });
  add("TensorListSplit", [](Step &s) -> Items {
    return {List::split(s.tensor(0), s.tensor(2), declarationAt(s, 1))};
  });
  add("TensorListScatter", [](Step &s) -> Items {
    return {scatterInto(List::blank(0, declarationAt(s, 2)), s.tensor(1), s.tensor(0))};
  });
  add("TensorListScatterV2", [](Step &s) -> Items {
    List list = List::blank(larger(s.size(3), 0), declarationAt(s, 2));
    return {scatterInto(list, s.tensor(1), s.tensor(0))};
  });

  add("TensorListScatterIntoExistingList",
      [](Step &s) -> Items { return {scatterInto(s.list(0), s.tensor(2), s.tensor(1))}; });
  add("TensorListSetItem", setItem);
  add("TensorListPushBack", pushBack);
  add("TensorListPopBack", popBack);
  add("TensorListResize", [](Step &s) -> Items { return {s.list(0).resized(s.size(1))}; });
  add("TensorListConcatLists", [](Step &s) -> Items { return {s.list(0).followedBy(s.list(1))}; });

  add("TensorListLength", [](Step &s) -> Items { return {s.list(0).length().val()}; });
  add("TensorListElementShape", elementShape);
  add("TensorListGetItem", [](Step &s) -> Items { return {listToRead(s, 2).at(s.size(1))}; });
  add("TensorListGather",
      [](Step &s) -> Items { return {listToRead(s, 2).gathered(s.tensor(1)).stacked()}; });
  add("TensorListStack", stackAll);
  add("TensorListConcat",
      [](Step &s) { return concatenate(s, shapeOperand(s.shape("element_shape"))); });
  add("TensorListConcatV2", concatenateV2);
}

} // namespace lathe::tf
