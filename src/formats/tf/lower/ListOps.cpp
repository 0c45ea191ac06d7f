// TensorFlow 2's tensor lists, which are values.
#include "formats/tf/lower/Walk.h"

namespace lathe::tf {

static ListDeclaration declarationAt(const Visit &visit, size_t shape) {
  return ListDeclaration::of(visit.tensor(shape));
}

/// The list in the first operand, for an op that gives its elements as `result`.
static List listToRead(const Visit &visit, size_t shape, size_t result = 0) {
  return visit.list(0).readable(visit.node().resultType(result), visit.tensor(shape));
}

static List scatterInto(List list, Val indices, Val elements) {
  list.declared.grows = true;
  return list.scattered(indices, elements);
}

static Items setItem(Visit &visit) {
  List list = visit.list(0);
  Size index = visit.size(1);
  if (visit.node().flag("resize_if_index_out_of_bounds"))
    list = list.grownTo(index + 1);
  return {list.with(index, visit.tensor(2))};
}

static Items pushBack(Visit &visit) {
  const List &list = visit.list(0);
  return {list.followedBy(List::of(expandAxes(visit.tensor(1), {0}), list.declared))};
}

static Items popBack(Visit &visit) {
  List list = listToRead(visit, 1, 1);
  Size last = list.length() - 1;
  Val element = list.at(last);
  return {list.resized(last), element};
}

static Items stackAll(Visit &visit) {
  Val rows = listToRead(visit, 1).stacked();
  int64_t promised = visit.node().integer("num_elements", -1);
  return {promised < 0 ? rows : reshape(rows, rows.sizes().with(0, promised))};
}

static Items elementShape(Visit &visit) {
  const ListDeclaration &declared = visit.list(0).declared;
  Val shape = declared.shape ? declared.shape : shapeOperand(declared.sizes);
  return {cast(shape, visit.node().resultType())};
}

static Items concatenate(Visit &visit, Val shape) {
  Vals results = visit.list(0).concatenated(visit.node().resultType(), shape);
  return {results[0], results[1]};
}

static Items concatenateV2(Visit &visit) {
  LATHE_REQUIRE(visit.tensor(2).dim(0) == 0, "leading_dims must be empty");
  return concatenate(visit, visit.tensor(1));
}

void addListOps(Handlers &table) {
  auto add = [&](StringRef kind, Items (*lower)(Visit &)) {
    table[kind] = {Handler::Kind::Computes, lower};
  };
  add("EmptyTensorList", [](Visit &v) -> Items { return {List::blank(0, declarationAt(v, 0))}; });
  add("TensorListReserve",
      [](Visit &v) -> Items { return {List::blank(v.size(1), declarationAt(v, 0))}; });
  add("TensorListFromTensor",
      [](Visit &v) -> Items { return {List::of(v.tensor(0), declarationAt(v, 1))}; });
  add("TensorListSplit", [](Visit &v) -> Items {
    return {List::split(v.tensor(0), v.tensor(2), declarationAt(v, 1))};
  });
  add("TensorListScatter", [](Visit &v) -> Items {
    return {scatterInto(List::blank(0, declarationAt(v, 2)), v.tensor(1), v.tensor(0))};
  });
  add("TensorListScatterV2", [](Visit &v) -> Items {
    List list = List::blank(larger(v.size(3), 0), declarationAt(v, 2));
    return {scatterInto(list, v.tensor(1), v.tensor(0))};
  });

  add("TensorListScatterIntoExistingList",
      [](Visit &v) -> Items { return {scatterInto(v.list(0), v.tensor(2), v.tensor(1))}; });
  add("TensorListSetItem", setItem);
  add("TensorListPushBack", pushBack);
  add("TensorListPopBack", popBack);
  add("TensorListResize", [](Visit &v) -> Items { return {v.list(0).resized(v.size(1))}; });
  add("TensorListConcatLists", [](Visit &v) -> Items { return {v.list(0).followedBy(v.list(1))}; });

  add("TensorListLength", [](Visit &v) -> Items { return {v.list(0).length().val()}; });
  add("TensorListElementShape", elementShape);
  add("TensorListGetItem", [](Visit &v) -> Items { return {listToRead(v, 2).at(v.size(1))}; });
  add("TensorListGather",
      [](Visit &v) -> Items { return {listToRead(v, 2).gathered(v.tensor(1)).stacked()}; });
  add("TensorListStack", stackAll);
  add("TensorListConcat",
      [](Visit &v) { return concatenate(v, shapeOperand(v.node().shape("element_shape"))); });
  add("TensorListConcatV2", concatenateV2);
}

} // namespace lathe::tf
