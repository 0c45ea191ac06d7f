// The fused updates of optimizers, which write several variables at once.
#include "formats/tf/dialect/Signature.h"
#include "formats/tf/lower/Walk.h"
#include "formulas/Optimizers.h"

namespace lathe::tf {

static Items update(Visit &visit, const Optimizer &optimizer, bool isSparse) {
  Store &store = visit.walk.store;
  Items held;
  for (int64_t index : range(optimizer.state)) {
    LATHE_REQUIRE(store.variableAt(visit.cell(index)), "operand {0} is not a variable", index);
    held.push_back(store.read(visit.cell(index)));
  }
  if (const Failure *failure = visit.walk.failureIn(held)) {
    for (int64_t index : range(optimizer.state))
      store.write(visit.cell(index), failure);
    return {visit.item(0)};
  }

  int64_t gradient = optimizer.state + optimizer.leading;
  OptimizerStep step{.gradient = visit.tensor(gradient),
                     .isVariant = visit.node().flag(optimizer.variant, optimizer.usually)};
  for (const Item &item : held) {
    LATHE_REQUIRE(item.as<Val>(), "a variable holds a {0}", describe(item));
    step.state.push_back(*item.as<Val>());
    Spec each = step.state.back().spec();
    if (isSparse && each.rank() > 0)
      each.shape[0] = Dim();
    LATHE_REQUIRE(each.fits(step.gradient.spec()), "the gradient {0} does not fit the variable {1}",
                  typeText(step.gradient.spec()), describe(item));
  }
  for (int64_t index : range(optimizer.settings)) {
    int64_t skipped = index < optimizer.leading ? 0 : 1 + isSparse;
    step.settings.push_back(
        cast(reshape(visit.tensor(optimizer.state + index + skipped), {}), step.gradient.dtype()));
  }
  Vals next =
      isSparse ? stepOnRows(optimizer, step, visit.tensor(gradient + 1)) : optimizer.step(step);
  for (auto [index, value] : llvm::enumerate(next))
    store.write(visit.cell(index), value);
  return {visit.item(0)};
}

void addOptimizerOps(Handlers &table) {
  for (const Optimizer &optimizer : optimizers())
    for (StringRef form : {"Apply", "SparseApply", "ResourceApply", "ResourceSparseApply"})
      if (std::string kind = (form + optimizer.name).str(); knownSignatures().contains(kind))
        table[kind] = {.kind = Handler::Kind::Writes,
                       .lower = [&optimizer, isSparse = form.contains("Sparse")](
                                    Visit &visit) { return update(visit, optimizer, isSparse); },
                       .targets = static_cast<size_t>(optimizer.state)};
}

} // namespace lathe::tf
