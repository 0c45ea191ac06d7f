// Resource variables, and the reference variables of TensorFlow 1.
#include "tf/lower/Walk.h"

namespace lathe::tf {

using enum Handler::Kind;

/// Something computed from a variable's value and the op's other operands.
using Formula = std::function<Val(const Step &, Val)>;

static const Variable &variableOf(const Step &step) {
  const Variable *variable = step.walk.store.variableAt(step.cell(0));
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
static Items assign(Step &step, Item value) {
  const Variable &variable = variableOf(step);
  if (const Val *tensor = value.as<Val>())
    value = asDeclared(*tensor, variable);
  step.walk.store.write(step.cell(0), value);
  return {step.item(0)};
}

static Item valueFrom(const Step &step, const Formula &formula) {
  Item held = step.walk.store.read(step.cell(0));
  if (held.failure())
    return held;
  LATHE_REQUIRE(held.as<Val>(), "the variable holds a {0}", describe(held));
  return formula(step, *held.as<Val>());
}

static Handler reading(Formula formula) {
  return {Computes, [=](Step &step) { return Items{valueFrom(step, formula)}; }};
}

static Handler updating(Formula formula) {
  return {Writes, [=](Step &step) { return assign(step, valueFrom(step, formula)); }};
}

static Handler declaring(bool isReference) {
  return {Computes, [=](Step &step) {
            LATHE_REQUIRE(step.op->getNumResults() == 1, "it must have one result");
            return Items{Handle{step.walk.module.variables.cellOf(step.op), isReference}};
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
  Handler rows = updating([=](const Step &step, Val x) {
    Val indices = step.tensor(1);
    Val updates = broadcast(step.tensor(2), join(indices.sizes(), x.sizes().sub(1)));
    return scatter(x, expandAxes(indices, {-1}), updates);
  });
  Handler places = updating([=](const Step &step, Val x) {
    Val indices = step.tensor(1);
    return scatter(x, indices.rank() == 1 ? expandAxes(indices, {1}) : indices, step.tensor(2));
  });
  for (StringRef prefix : {"Scatter", "ResourceScatter"}) {
    table[(prefix + name).str()] = rows;
    if (hasNdForm)
      table[(prefix + "Nd" + name).str()] = places;
  }
}

static Val assignSlice(const Step &step, Val x) {
  Vals operands{x, step.tensor(1), step.tensor(2), step.tensor(3), step.tensor(4)};
  return tensorLowerings().at("TensorStridedSliceUpdate")(Node(step.op, operands)).front();
}

static Val gatherRows(const Step &step, Val x) {
  Val indices = step.tensor(1);
  int64_t batchAxes = step.node().integer("batch_dims", 0);
  batchAxes += batchAxes < 0 ? indices.rank() : 0;
  return gather(x, indices, batchAxes, batchAxes);
}

void addVariableOps(Handlers &table) {
  table["VarHandleOp"] = declaring(false);
  table["VariableV2"] = declaring(true);
  table["DisableCopyOnRead"] = {Routes, [](Step &) { return Items(); }};

  table["ReadVariableOp"] = {Computes,
                             [](Step &step) { return Items{step.walk.store.read(step.cell(0))}; }};
  table["VarIsInitializedOp"] = table["IsVariableInitialized"] =
      reading([](const Step &, Val) { return scalarOf(DType::Bool, true); });
  table["VariableShape"] =
      reading([](const Step &step, Val x) { return cast(shapeOf(x), step.node().resultType()); });
  table["ResourceGather"] = reading(gatherRows);
  table["ResourceGatherNd"] =
      reading([](const Step &step, Val x) { return gatherNd(x, step.tensor(1)); });

  table["AssignVariableOp"] = table["Assign"] = {
      Writes, [](Step &step) { return assign(step, step.walk.valueOf(step.item(1))); }};
  table["AssignAddVariableOp"] = table["AssignAdd"] =
      updating([](const Step &step, Val x) { return x + step.tensor(1); });
  table["AssignSubVariableOp"] = table["AssignSub"] =
      updating([](const Step &step, Val x) { return x - step.tensor(1); });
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
