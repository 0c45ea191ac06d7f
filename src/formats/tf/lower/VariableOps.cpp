// Resource variables, and the reference variables of TensorFlow 1.
#include "formats/tf/lower/Walk.h"

namespace lathe::tf {

using enum Handler::Kind;

/// Something computed from a variable's value and the op's other operands.
using Formula = std::function<Val(const Visit &, Val)>;

static const Variable &variableOf(const Visit &visit) {
  const Variable *variable = visit.walk.store.variableAt(visit.cell(0));
  LATHE_REQUIRE(variable, "its handle is not that of a variable");
  return *variable;
}

/// `value` with the sizes that the variable is declared to have.
static Val asDeclared(Val value, const Variable &variable) {
  if (!variable.declared || !value.spec().fits(Spec::of(value.dtype(), *variable.declared)))
    return value;
  for (auto [axis, size] : llvm::enumerate(*variable.declared))
    if (size != kUnknown && value.shape()[axis] == kUnknown)
      value = reshape(value, value.sizes().with(axis, size));
  return value;
}

/// An op on a reference variable gives that reference.
static Items assign(Visit &visit, Item value) {
  const Variable &variable = variableOf(visit);
  if (const Val *tensor = value.as<Val>())
    value = asDeclared(*tensor, variable);
  visit.walk.store.write(visit.cell(0), value);
  return {visit.item(0)};
}

static Item contentsOf(const Visit &visit) {
  Walk &walk = visit.walk;
  return walk.layOut(walk.store.read(visit.cell(0)), walk.layouts.lookup(visit.cell(0)));
}

static Item valueFrom(const Visit &visit, const Formula &formula) {
  Item held = contentsOf(visit);
  if (held.failure())
    return held;
  LATHE_REQUIRE(held.as<Val>(), "the variable holds a {0}", describe(held));
  return formula(visit, *held.as<Val>());
}

static Handler reading(Formula formula) {
  return {Computes, [=](Visit &visit) { return Items{valueFrom(visit, formula)}; }};
}

static Handler updating(Formula formula) {
  return {Writes, [=](Visit &visit) { return assign(visit, valueFrom(visit, formula)); }};
}

static Handler declaring(bool isReference) {
  return {Computes, [=](Visit &visit) {
            LATHE_REQUIRE(visit.op->getNumResults() == 1, "it must have one result");
            return Items{Handle{visit.walk.module.variables.cellOf(visit.op), isReference}};
          }};
}

using Scatter = Val (*)(Val x, Val indices, Val updates);

template <Combiner combiner> static Val scatterWith(Val x, Val indices, Val updates) {
  return scatter(combiner, x, indices, updates);
}

static Val scatterSub(Val x, Val indices, Val updates) {
  return scatter(Combiner::Sum, x, indices, 0 - updates);
}

static Val scatterDiv(Val x, Val indices, Val updates) {
  return x /
         scatter(Combiner::Prod, broadcast(scalarOf(x.dtype(), 1), x.sizes()), indices, updates);
}

static void addScatters(Handlers &table, StringRef name, Scatter scatter, bool hasNdForm) {
  Handler rows = updating([=](const Visit &visit, Val x) {
    Val indices = visit.tensor(1);
    Val updates = broadcast(visit.tensor(2), join(indices.sizes(), x.sizes().sub(1)));
    return scatter(x, expandAxes(indices, {-1}), updates);
  });
  Handler places = updating([=](const Visit &visit, Val x) {
    Val indices = visit.tensor(1);
    return scatter(x, indices.rank() == 1 ? expandAxes(indices, {1}) : indices, visit.tensor(2));
  });
  for (StringRef prefix : {"Scatter", "ResourceScatter"}) {
    table[(prefix + name).str()] = rows;
    if (hasNdForm)
      table[(prefix + "Nd" + name).str()] = places;
  }
}

static Val assignSlice(const Visit &visit, Val x) {
  Vals operands{x, visit.tensor(1), visit.tensor(2), visit.tensor(3), visit.tensor(4)};
  return tensorLowerings().at("TensorStridedSliceUpdate")(Node(visit.op, operands)).front();
}

static Val gatherRows(const Visit &visit, Val x) {
  Val indices = visit.tensor(1);
  int64_t batchAxes = visit.node().integer("batch_dims", 0);
  batchAxes += batchAxes < 0 ? indices.rank() : 0;
  return gather(x, indices, batchAxes, batchAxes);
}

void addVariableOps(Handlers &table) {
  table["VarHandleOp"] = declaring(false);
  table["VariableV2"] = declaring(true);
  table["DisableCopyOnRead"] = {Routes, [](Visit &) { return Items(); }};

  table["ReadVariableOp"] = {Computes, [](Visit &visit) { return Items{contentsOf(visit)}; }};
  table["VarIsInitializedOp"] = table["IsVariableInitialized"] =
      reading([](const Visit &, Val) { return scalarOf(DType::Bool, true); });
  table["VariableShape"] = reading(
      [](const Visit &visit, Val x) { return cast(shapeOf(x), visit.node().resultType()); });
  table["ResourceGather"] = reading(gatherRows);
  table["ResourceGatherNd"] =
      reading([](const Visit &visit, Val x) { return gatherNd(x, visit.tensor(1)); });

  table["AssignVariableOp"] = table["Assign"] = {
      Writes, [](Visit &visit) { return assign(visit, visit.walk.valueOf(visit.item(1))); }};
  table["AssignAddVariableOp"] = table["AssignAdd"] =
      updating([](const Visit &visit, Val x) { return x + visit.tensor(1); });
  table["AssignSubVariableOp"] = table["AssignSub"] =
      updating([](const Visit &visit, Val x) { return x - visit.tensor(1); });
  table["ResourceStridedSliceAssign"] = table["StridedSliceAssign"] = updating(assignSlice);
  addScatters(table, "Update", scatterWith<Combiner::Replace>, true);
  addScatters(table, "Add", scatterWith<Combiner::Sum>, true);
  addScatters(table, "Sub", scatterSub, true);
  addScatters(table, "Min", scatterWith<Combiner::Min>, true);
  addScatters(table, "Max", scatterWith<Combiner::Max>, true);
  addScatters(table, "Mul", scatterWith<Combiner::Prod>, false);
  addScatters(table, "Div", scatterDiv, false);
}

} // namespace lathe::tf
