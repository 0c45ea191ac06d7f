// If and Case. Each branch is lowered once and set aside, since what it has to yield depends on
// what the others give and write.
#include "formats/tf/lower/Carrier.h"

namespace lathe::tf {
namespace {

/// Takes the number of a branch, and the operands after the first as that one sees them.
using Branch = function_ref<Items(int64_t, const Items &)>;

struct Outcome {
  std::unique_ptr<mlir::Block> ops;
  Store::Contents contents;
  /// The results, and after them the contents of each cell that some branch changes.
  Items items;
  /// Those among the results that have been unwrapped.
  SmallVector<Optional, 0> optionals;
};

ArrayRef<Item> partsOf(const Optional &optional) {
  return optional.parts ? ArrayRef(*optional.parts) : ArrayRef<Item>();
}

class Choice {
public:
  Choice(const Visit &visit, Item selector, bool isIf)
      : visit(visit), walk(visit.walk), selector(std::move(selector)), isIf(isIf) {}

  Items lower(int64_t count, Branch lowerOne) {
    auto branch = [&](int64_t index) { return lowerOne(index, argumentsFor(index)); };
    if (count == 1)
      return branch(0);
    if (std::optional<int64_t> known = knownScalar(selector))
      return branch(isIf ? !*known : *known >= 0 && *known < count ? *known : count - 1);
    lowerBranches(count, branch);
    SmallVector<size_t> optionals = unwrapOptionals();
    Items items = join();
    wrapOptionals(optionals, items);
    size_t results = visit.op->getNumResults();
    for (auto [cell, item] : llvm::zip(cells, llvm::drop_begin(items, results)))
      walk.store.write(cell, item);
    items.resize(results);
    return items;
  }

private:
  Items argumentsFor(size_t index) const {
    Items arguments(visit.operands.begin() + 1, visit.operands.end());
    for (Item &item : arguments)
      if (const Alternatives *all = item.as<Alternatives>();
          all && Item(all->selector) == selector && index < all->each->size())
        item = Item((*all->each)[index]);
    return arguments;
  }

  /// The places of the results that are optionals of tensors. Their parts become further items, for
  /// which the other branches give zeros.
  SmallVector<size_t> unwrapOptionals() {
    SmallVector<size_t> places;
    for (size_t place : llvm::seq(visit.op->getNumResults())) {
      auto isPlain = [&](const Outcome &outcome) {
        const Optional *optional = outcome.items[place].as<Optional>();
        return optional &&
               llvm::all_of(partsOf(*optional), [](const Item &x) { return x.as<Val>(); });
      };
      auto isFirst = [&](const Outcome &x) { return x.items[place] == outcomes[0].items[place]; };
      if (selector.failure() || !llvm::all_of(outcomes, isPlain) || llvm::all_of(outcomes, isFirst))
        continue;
      places.push_back(place);
      for (Outcome &owner : outcomes) {
        owner.optionals.push_back(
            std::get<Optional>(std::exchange(owner.items[place], Optional())));
        for (const Item &part : partsOf(owner.optionals.back())) {
          walk.module.budget.spend(std::ssize(outcomes));
          Ints sizes(part.as<Val>()->shape());
          llvm::replace(sizes, kUnknown, int64_t{1});
          for (Outcome &outcome : outcomes)
            outcome.items.push_back(&outcome == &owner ? part
                                                       : zeros(part.as<Val>()->dtype(), sizes));
        }
      }
    }
    return places;
  }

  void wrapOptionals(ArrayRef<size_t> places, Items &joined) {
    auto next = joined.begin() + visit.op->getNumResults() + std::ssize(cells);
    for (auto [index, place] : llvm::enumerate(places)) {
      auto each = std::make_shared<Items>();
      for (const Outcome &outcome : outcomes) {
        Optional optional = outcome.optionals[index];
        auto first = std::exchange(next, next + std::ssize(partsOf(optional)));
        if (optional.parts)
          optional.parts = std::make_shared<Items>(first, next);
        each->emplace_back(optional);
      }
      joined[place] = Alternatives{*selector.as<Val>(), each};
    }
  }

  void lowerBranches(int64_t count, function_ref<Items(int64_t)> branch) {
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
  return lowerChoice(visit, isIf, functions.size(), [&](int64_t index, const Items &arguments) {
    return visit.walk.call(functions[index], arguments);
  });
}

Items runOneRegion(Visit &visit, bool isIf) {
  return lowerChoice(visit, isIf, visit.op->getNumRegions(), [&](int64_t index, const Items &) {
    return visit.walk.run(visit.op->getRegion(index), {});
  });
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
