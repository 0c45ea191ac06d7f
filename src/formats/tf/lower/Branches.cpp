// If and Case. Each branch is lowered once and set aside, since what it has to yield depends on
// what the others give and write.
#include "formats/tf/lower/Carrier.h"

namespace lathe::tf {
namespace {

using Branch = function_ref<Items(int64_t)>;

struct Outcome {
  std::unique_ptr<mlir::Block> ops;
  Store::Contents contents;
  /// The results, and after them the contents of each cell that some branch changes.
  Items items;
};

class Choice {
public:
  Choice(const Visit &visit, Item selector, bool isIf)
      : visit(visit), walk(visit.walk), selector(std::move(selector)), isIf(isIf) {}

  Items lower(int64_t count, Branch branch) {
    if (count == 1)
      return branch(0);
    if (std::optional<int64_t> known = knownScalar(selector))
      return branch(isIf ? !*known : *known >= 0 && *known < count ? *known : count - 1);
    lowerBranches(count, branch);
    Items items = join();
    size_t results = visit.op->getNumResults();
    for (auto [cell, item] : llvm::zip(cells, llvm::drop_begin(items, results)))
      walk.store.write(cell, item);
    items.resize(results);
    return items;
  }

private:
  void lowerBranches(int64_t count, Branch branch) {
    Store &store = walk.store;
    const Store::Contents before = store.contents;
    for (int64_t index = 0; index < count; ++index) {
      Bookmark start;
      Items results = branch(index);
      LATHE_REQUIRE(results.size() == visit.op->getNumResults(),
                    "a branch gives {0} values in place of {1}", results.size(),
                    visit.op->getNumResults());
      cells.insert_range(store.changedSince(before));
      outcomes.push_back({start.cut(), std::exchange(store.contents, before), std::move(results)});
    }
    for (Outcome &outcome : outcomes)
      for (Cell cell : cells)
        outcome.items.push_back(outcome.contents.contains(cell) ? outcome.contents[cell]
                                                                : store.read(cell));
  }

  /// What stands for the outcomes' items after the branches.
  Items join() {
    Items joined = outcomes.front().items;
    Vals outside = tensorsAround(walk, visit.operands);
    for (auto [place, item] : llvm::enumerate(joined)) {
      Items given;
      for (const Outcome &outcome : outcomes)
        given.push_back(outcome.items[place]);
      if (llvm::all_equal(given))
        continue;
      if (const Failure *failure =
              walk.module.failures.merge({selector.failure(), walk.failureIn(given)}))
        item = failure;
      else if (!carry(place, given, outside))
        item = walk.fail(visit, format("a value cannot be one of {0}",
                                       llvm::join(llvm::map_range(given, describe), " and ")));
    }
    if (carried.empty())
      return joined;
    Val chosen = *selector.as<Val>();
    Vals results = isIf ? ifElse(
                              chosen, [&] { return emit(0); }, [&] { return emit(1); })
                        : switchCase(chosen, outcomes.size(), [&](int64_t i) { return emit(i); });
    ArrayRef<Val> rest = results;
    for (const auto &[place, carrier] : carried)
      joined[place] = carrier.unpack(rest);
    return joined;
  }

  bool carry(size_t place, const Items &given, ArrayRef<Val> outside) {
    if (!Carrier::canCarry(given.front()))
      return false;
    Carrier carrier(given.front(), outside);
    for (const Item &item : given)
      if (carrier.admit(item) == Carrier::Fit::Impossible)
        return false;
    carried.emplace_back(place, carrier);
    return true;
  }

  Vals emit(int64_t index) {
    mlir::OpBuilder &builder = Emitter::current().builder;
    builder.getBlock()->getOperations().splice(builder.getInsertionPoint(),
                                               outcomes[index].ops->getOperations());
    Vals tensors;
    for (const auto &[place, carrier] : carried)
      carrier.pack(outcomes[index].items[place], tensors);
    return tensors;
  }

  const Visit &visit;
  Walk &walk;
  Item selector;
  bool isIf;
  std::vector<Outcome> outcomes;
  llvm::SetVector<Cell> cells;
  std::vector<std::pair<size_t, Carrier>> carried;
};

Items lowerChoice(Visit &visit, bool isIf, int64_t count, Branch branch) {
  LATHE_REQUIRE(count > 0, "a Case has no branches");
  Item selector = visit.walk.valueOf(visit.item(0));
  if (isIf)
    selector = truthOf(visit, selector);
  else if (!selector.failure())
    selector = visit.size(0).val();
  return Choice(visit, selector, isIf).lower(count, branch);
}

Items callOneOf(Visit &visit, bool isIf, ArrayRef<mlir::Attribute> functions) {
  return lowerChoice(visit, isIf, functions.size(), [&](int64_t index) {
    return visit.walk.call(functions[index], {visit.operands.begin() + 1, visit.operands.end()});
  });
}

Items runOneRegion(Visit &visit, bool isIf) {
  return lowerChoice(visit, isIf, visit.op->getNumRegions(),
                     [&](int64_t index) { return visit.walk.run(visit.op->getRegion(index), {}); });
}

Items lowerIf(Visit &visit) {
  return callOneOf(visit, true,
                   {visit.op->getAttr("then_branch"), visit.op->getAttr("else_branch")});
}

Items lowerCase(Visit &visit) {
  auto branches = visit.op->getAttrOfType<mlir::ArrayAttr>("branches");
  return callOneOf(visit, false, branches ? branches.getValue() : ArrayRef<mlir::Attribute>());
}

} // namespace

void addBranchOps(Handlers &table) {
  using enum Handler::Kind;
  table["If"] = table["StatelessIf"] = {Routes, lowerIf};
  table["Case"] = table["StatelessCase"] = {Routes, lowerCase};
  table["IfRegion"] = {Routes, [](Visit &visit) { return runOneRegion(visit, true); }};
  table["CaseRegion"] = {Routes, [](Visit &visit) { return runOneRegion(visit, false); }};
}

} // namespace lathe::tf
