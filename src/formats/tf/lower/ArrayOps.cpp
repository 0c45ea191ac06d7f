// TensorFlow 1's tensor arrays and stacks, which are resources that hold a list. The walk keeps
// them in order by itself, so the `flow` that an op takes last is only handed on.
#include "formats/tf/lower/Walk.h"

namespace lathe::tf {

static Items createArray(Visit &visit) {
  ListDeclaration declared{.sizes = visit.node().shape("element_shape"),
                           .grows = visit.node().flag("dynamic_size")};
  return {Handle{visit.walk.store.add(List::blank(visit.size(0), declared))},
          scalarOf(DType::F32, 0)};
}

/// Replaces `list` and gives the op's results.
using Access = Items (*)(Visit &, List &);

static Handler accessing(Handler::Kind kind, Access access) {
  return {kind, [=](Visit &visit) {
            Item held = visit.walk.store.read(visit.cell(0));
            if (held.failure())
              return Items(visit.op->getNumResults(), held);
            LATHE_REQUIRE(held.as<List>(), "its handle is not that of an array");
            List list = *held.as<List>();
            Items results = access(visit, list);
            visit.walk.store.write(visit.cell(0), list);
            return results;
          }};
}

static Items write(Visit &visit, List &list) {
  Size index = visit.size(1);
  list = (list.declared.grows ? list.grownTo(index + 1) : list).with(index, visit.tensor(2));
  return {visit.item(3)};
}

static Items scatterRows(Visit &visit, List &list) {
  list = list.scattered(visit.tensor(1), visit.tensor(2));
  return {visit.item(3)};
}

static Items splitInto(Visit &visit, List &list) {
  list = List::split(visit.tensor(1), visit.tensor(2), list.declared);
  return {visit.item(3)};
}

static Items read(Visit &visit, List &list) {
  return {list.readable(visit.node().resultType(), {}).at(visit.size(1))};
}

static Items gatherRows(Visit &visit, List &list) {
  List filled =
      list.readable(visit.node().resultType(), shapeOperand(visit.node().shape("element_shape")));
  return {filled.gathered(visit.tensor(1)).stacked()};
}

static Items concatenate(Visit &visit, List &list) {
  std::optional<Ints> sizes = visit.node().shape("element_shape_except0");
  if (sizes)
    sizes->insert(sizes->begin(), kUnknown);
  Vals results = list.concatenated(visit.node().resultType(), shapeOperand(sizes));
  return {results[0], results[1]};
}

static Items push(Visit &visit, List &list) {
  list = list.followedBy(List::of(expandAxes(visit.tensor(1), {0}), {}));
  return {visit.tensor(1)};
}

static Items pop(Visit &visit, List &list) {
  Size last = list.length() - 1;
  Val element = list.readable(visit.node().resultType(), {}).at(last);
  list = list.resized(last);
  return {element};
}

void addArrayOps(Handlers &table) {
  using enum Handler::Kind;
  table["TensorArrayV3"] = {Computes, createArray};
  table["TensorArrayWriteV3"] = accessing(Writes, write);
  table["TensorArrayScatterV3"] = accessing(Writes, scatterRows);
  table["TensorArraySplitV3"] = accessing(Writes, splitInto);
  table["TensorArrayReadV3"] = accessing(Computes, read);
  table["TensorArrayGatherV3"] = accessing(Computes, gatherRows);
  table["TensorArrayConcatV3"] = accessing(Computes, concatenate);
  table["TensorArraySizeV3"] =
      accessing(Computes, [](Visit &, List &list) { return Items{list.length().val()}; });

  table["StackV2"] = {Computes,
                      [](Visit &visit) { return Items{Handle{visit.walk.store.add(List())}}; }};
  table["StackPushV2"] = accessing(Writes, push);
  table["StackPopV2"] = accessing(Writes, pop);
  table["TensorArrayCloseV3"] = table["StackCloseV2"] = {Routes, [](Visit &) { return Items(); }};
}

} // namespace lathe::tf
