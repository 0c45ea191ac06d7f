// Lookup tables that never change. A table is a cell, which holds its keys and values as the parts
// of an optional.
#include "formats/tf/dialect/Tables.h"
#include "formats/tf/lower/Walk.h"
#include "formulas/Tables.h"
#include "ir/rewrite/Fold.h"

namespace lathe::tf {

using enum Handler::Kind;

static Items declare(Visit &visit) {
  Node node = visit.node();
  if (!isTableOfNumbers(visit.op))
    return {visit.walk.fail(visit, "only a table of numbers can be converted", /*isMinor=*/true)};
  LATHE_REQUIRE(!node.has(kLoadFailure), "{0}", node.text(kLoadFailure));
  LATHE_REQUIRE(!node.kind().contains("Mutable") || !visit.walk.module.variables.changesTables,
                "the model changes its tables as it runs");
  return {Handle{visit.walk.store.add(Optional())}};
}

/// Null if it has not been filled.
static std::shared_ptr<const Items> partsOf(const Visit &visit) {
  LATHE_REQUIRE(!visit.walk.store.variableAt(visit.cell(0)), "its table is a variable");
  Item held = visit.walk.store.read(visit.cell(0));
  LATHE_REQUIRE(held.as<Optional>(), "its table is changed in a way that cannot be converted");
  return held.as<Optional>()->parts;
}

static LookupTable tableOf(const Visit &visit) {
  std::shared_ptr<const Items> parts = partsOf(visit);
  LATHE_REQUIRE(parts, "nothing in the model fills its table");
  return {*(*parts)[0].as<Val>(), *(*parts)[1].as<Val>()};
}

/// Filling a table again does nothing.
static Items fill(Visit &visit) {
  if (partsOf(visit))
    return {};
  Tensor keys = constantValue(visit.tensor(1)), values = constantValue(visit.tensor(2));
  LATHE_REQUIRE(keys && values, "a table's keys and values must be known at compile time");
  // A dense table stores all its buckets, and marks the free ones with the keys that it is given.
  Ints marks;
  if (mlir::Operation *table = visit.op->getOperand(0).getDefiningOp();
      table && table->getName().getStringRef().contains("DenseHashTable")) {
    for (mlir::Value operand : table->getOperands()) {
      const Val *given = visit.walk.itemOf(operand)->as<Val>();
      Tensor mark = given ? constantValue(*given) : Tensor();
      LATHE_REQUIRE(mark && mark.size() == 1, "a table's keys must be single numbers");
      marks.push_back(mark.toVector<int64_t>()[0]);
    }
    keys = keys.reshape(keys.size());
    Ints shape = join(keys.shape(), Node(table, {}).shape("value_shape").value_or(Ints()));
    LATHE_REQUIRE(!llvm::is_contained(shape, kUnknown) && elementCount(shape) == values.size(),
                  "the values {0} do not fit their table", typeText(values));
    values = values.reshape(shape);
  }
  LookupTable sorted = LookupTable::of(keys, values, marks);
  visit.walk.store.write(visit.cell(0),
                         Optional{std::make_shared<Items>(Items{sorted.keys, sorted.values})});
  return {};
}

static Items find(Visit &visit) {
  LookupTable table = tableOf(visit);
  Val fallback = visit.tensor(2);
  if (table.values.rank() == 1 && fallback.sizes().product() == 1)
    fallback = reshape(fallback, {});
  return {table.find(visit.tensor(1), fallback)};
}

/// An op that reads a table of strings fails by itself, so that a refusal can say where to cut.
static Handler reading(Items (*lower)(Visit &)) {
  return {Routes, [=](Visit &visit) {
            const Failure *table = visit.item(0).failure();
            if (table && table->isMinor)
              return Items{visit.walk.fail(visit, "")};
            if (const Handle *handle = visit.item(0).as<Handle>())
              if (Item held = visit.walk.store.read(handle->cell); held.failure())
                return Items{held};
            return visit.walk.compute(visit, lower, 0);
          }};
}

void addTableOps(Handlers &table) {
  for (StringRef kind : kTableKinds)
    table[kind] = {Computes, declare};
  for (StringRef version : {"", "V2"}) {
    auto named = [&](StringRef kind) -> Handler & { return table[(kind + version).str()]; };
    named("InitializeTable") = named("LookupTableImport") = {
        Routes, [](Visit &visit) {
          return visit.item(0).failure() ? Items() : visit.walk.compute(visit, fill, 1);
        }};
    // The reader has filled the table from the file.
    named("InitializeTableFromTextFile") = {Routes, [](Visit &) { return Items(); }};
    named("LookupTableFind") = reading(find);
    named("LookupTableSize") =
        reading([](Visit &visit) { return Items{tableOf(visit).keys.size(0).val(DType::I64)}; });
  }
}

} // namespace lathe::tf
