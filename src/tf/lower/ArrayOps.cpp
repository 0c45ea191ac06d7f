// TensorFlow 1's tensor arrays and stacks, which are resources that hold a list. The walk keeps
// them in order by itself, so the `flow` that an op takes last is only handed on.
#include "tf/lower/Walk.h"

namespace lathe::tf {

static Items createArray(Step &step) {
  ListDeclaration declared{.sizes = step.shape("element_shape"),
                           .grows = step.node().flag("dynamic_size")};
  return {Handle{step.walk.store.add(List::blank(step.size(0), declared))},
          scalarOf(DType::F32, 0)};
}

/// Replaces `list` and gives the op's results.
using Access = Items (*)(Step &, List &);

static Handler accessing(Handler::Kind kind, Access access) {
  return {kind, [=](Step &step) {
            Item held = step.walk.store.read(step.cell(0));
            if (held.failure())
              return Items(step.op->getNumResults(), held);
            LATHE_REQUIRE(held.as<List>(), "its handle is not that of an array");
            List list = *held.as<List>();
            Items results = access(step, list);
            step.walk.store.write(step.cell(0), list);
            return results;
          }};
}

static Items write(Step &step, List &list) {
  Size index = step.size(1);
  list = (list.declared.grows ? list.grownTo(index + 1) : list).with(index, step.tensor(2));
  return {step.item(3)};
}

static Items scatterRows(Step &step, List &list) {
  list = list.scattered(step.tensor(1), step.tensor(2));
  return {step.item(3)};
}

static Items splitInto(Step &step, List &list) {
  list = List::split(step.tensor(1), step.tensor(2), list.declared);
  return {step.item(3)};
}

static Items read(Step &step, List &list) {
  return {list.readable(step.node().resultType(), {}).at(step.size(1))};
}

static Items gatherRows(Step &step, List &list) {
  List filled = list.readable(step.node().resultType(), shapeOperand(step.shape("element_shape")));
  return {filled.gathered(step.tensor(1)).stacked()};
}

static Items concatenate(Step &step, List &list) {
  std::optional<Ints> sizes = step.shape("element_shape_except0");
  if (sizes)
    sizes->insert(sizes->begin(), kUnknown);
  Vals results = list.concatenated(step.node().resultType(), shapeOperand(sizes));
  return {results[0], results[1]};
}

static Items push(Step &step, List &list) {
  list = list.followedBy(List::of(expandAxes(step.tensor(1), {0}), {}));
  return {step.tensor(1)};
}

static Items pop(Step &step, List &list) {
  Size last = list.length() - 1;
  Val element = list.readable(step.node().resultType(), {}).at(last);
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
      accessing(Computes, [](Step &, List &list) { return Items{list.length().val()}; });

  table["StackV2"] = {Computes,
                      [](Step &step) { return Items{Handle{step.walk.store.add(List())}}; }};
  table["StackPushV2"] = accessing(Writes, push);
  table["StackPopV2"] = accessing(Writes, pop);
  table["TensorArrayCloseV3"] = table["StackCloseV2"] = {Routes, [](Step &) { return Items(); }};
}

} // namespace lathe::tf
