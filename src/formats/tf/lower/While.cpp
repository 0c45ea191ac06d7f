// While. A loop is lowered on the guess that its body changes nothing, and again with whatever
// turned out to change, until the guess holds. So weights and sizes that merely pass through stay
// constants, and a list learns the shape of its elements from the first write.
#include "formats/tf/lower/Carrier.h"
#include "ir/analysis/InferShapes.h"
#include "llvm/Support/SaveAndRestore.h"

namespace lathe::tf {

/// What a loop turned out to change. A loop within another is lowered in each attempt at that one,
/// and if it had to find this anew each time, the work would double with each level.
struct LoopFindings {
  /// How a value or a cell ended.
  struct Change {
    std::optional<Carrier> carrier;
    const Failure *failure = nullptr;
  };

  /// By a value's position, or else by `nameOf` a cell.
  std::map<size_t, Change> values;
  std::map<int64_t, Change> cells;
  ChangingSizes sizes;
  /// For each loop in the body, one for each time that the body comes to it.
  std::map<std::pair<mlir::Operation *, int64_t>, std::unique_ptr<LoopFindings>> inner;
  llvm::DenseMap<mlir::Operation *, int64_t> visits;
};

namespace {

using Condition = function_ref<Item(const Items &)>;
using Body = function_ref<Items(const Items &)>;

/// Iterations that may be emitted one by one, where only that lets the body be lowered.
constexpr int64_t kMaxPeeled = 256;

/// Each loop around a failure starts afresh, in case a wrong guess was the cause, which multiplies
/// the work with each level. After so many times, what has failed is taken to fail again.
constexpr int64_t kMaxFreshStarts = 256;

/// One of the loop's values, or a cell that it writes. With neither a carrier nor a failure, it is
/// taken not to change.
struct Slot {
  Item init;
  std::optional<Carrier> carrier;
  const Failure *failure = nullptr;
  bool failsAtOnce = false;
};

class Loop {
public:
  Loop(const Visit &visit, const Items &inits, Condition condition, Body body,
       LoopFindings &findings)
      : visit(visit), walk(visit.walk), condition(condition), body(body), findings(findings),
        count(inits.size()), before(walk.store.contents), outside(tensorsAround(walk, inits)) {
    for (const Item &init : inits)
      slots.push_back({init});
  }

  /// The results. The store is left as the loop leaves it.
  Items emit() {
    std::vector<Slot> unchanged = slots;
    bool recalls = recall();
    while (true) {
      Bookmark start;
      Vals results = attempt();
      isFirstAttempt = false;
      // Only an attempt on the first values tells whether peeling would mend a failure.
      if (recalls && (hasFailed || conditionFailure || !newFailures.empty()) && mayStartAfresh()) {
        start.cut();
        slots = unchanged;
        cells.clear();
        newFailures.clear();
        findings = LoopFindings();
        recalls = false;
        isFirstAttempt = true;
        continue;
      }
      // A failure may be due to a wrong guess, so it counts only once all guesses hold.
      if (!guessedWrong && newFailures.empty()) {
        remember();
        return enter(results, conditionFailure);
      }
      start.cut();
      findings.sizes = {};
      if (!guessedWrong)
        for (auto [place, failure] : newFailures)
          slots[place] = {slots[place].init, {}, failure, slots[place].failsAtOnce};
    }
  }

  /// Whether to try the first iteration by itself, as something fails in the loop that does not
  /// fail there.
  bool shouldPeel() {
    bool failsAtOnce = llvm::any_of(slots, std::mem_fn(&Slot::failsAtOnce));
    bool failsLater = conditionFailure || llvm::any_of(slots, [](const Slot &slot) {
                        return slot.failure && !slot.failsAtOnce;
                      });
    return failsLater && (!failsAtOnce || mayStartAfresh());
  }

  bool conditionWrites = false;

private:
  bool mayStartAfresh() { return ++walk.module.budget.freshStarts <= kMaxFreshStarts; }

  /// A name for each cell that is the same in each attempt at an enclosing loop. A variable keeps
  /// its cell, but other cells are made anew, in the same order.
  int64_t nameOf(Cell cell) const {
    auto isEarlier = [&](const auto &entry) {
      return entry.first < cell && !walk.store.variableAt(entry.first);
    };
    return walk.store.variableAt(cell) ? static_cast<int64_t>(cell)
                                       : -1 - llvm::count_if(before, isEarlier);
  }

  void remember() {
    for (auto [place, slot] : llvm::enumerate(slots))
      if (slot.carrier || slot.failure)
        (place < count ? findings.values[place] : findings.cells[nameOf(cells[place - count])]) = {
            slot.carrier, slot.failure};
  }

  /// Guesses that what changed before changes again. Returns whether there was any such.
  bool recall() {
    bool keepsFailures = walk.module.budget.freshStarts >= kMaxFreshStarts;
    auto carry = [&](Slot &slot, const LoopFindings::Change &earlier) {
      if (earlier.carrier && Carrier::canCarry(slot.init))
        slot.carrier.emplace(slot.init, outside).expect(*earlier.carrier);
      if (earlier.failure && keepsFailures)
        slot = {slot.init, {}, earlier.failure, true};
    };
    for (const auto &[place, earlier] : findings.values)
      if (place < count)
        carry(slots[place], earlier);
    SmallVector<Cell> others(llvm::make_first_range(before));
    llvm::erase_if(others, [&](Cell cell) { return walk.store.variableAt(cell); });
    for (const auto &[name, earlier] : findings.cells) {
      if (-1 - name >= std::ssize(others) || !(earlier.carrier || keepsFailures))
        continue;
      Cell cell = name < 0 ? others[-1 - name] : static_cast<Cell>(name);
      cells.insert(cell);
      carry(slots.emplace_back(Slot{walk.store.read(cell)}), earlier);
    }
    return llvm::any_of(slots, [](const Slot &slot) { return slot.carrier.has_value(); });
  }

  Vals attempt() {
    guessedWrong = false;
    Vals inits;
    for (const Slot &slot : slots)
      if (slot.carrier)
        slot.carrier->pack(slot.init, inits);
    entering = slots;
    return whileLoop(
        inits, [&](ArrayRef<Val> arguments) { return emitCondition(arguments); },
        [&](ArrayRef<Val> arguments) { return emitBody(arguments); }, findings.sizes);
  }

  /// Sets the store from the carried `tensors`, and returns the loop's values.
  Items enter(ArrayRef<Val> tensors, const Failure *alsoFailed = nullptr) {
    walk.store.contents = before;
    Items current;
    for (auto [slot, latest] : llvm::zip(entering, slots)) {
      Item item = slot.carrier ? slot.carrier->unpack(tensors) : slot.init;
      const Failure *failure = walk.module.failures.merge({latest.failure, alsoFailed});
      current.push_back(failure && (slot.carrier || slot.failure) ? failure : item);
    }
    for (auto [cell, item] : llvm::zip(cells, llvm::drop_begin(current, count)))
      walk.store.write(cell, item);
    return {current.begin(), current.begin() + count};
  }

  Val emitCondition(ArrayRef<Val> arguments) {
    Items values = enter(arguments);
    Store::Contents entered = walk.store.contents;
    Item goesOn = condition(values);
    conditionWrites |= !walk.store.changedSince(entered).empty();
    conditionFailure = goesOn.failure();
    return conditionFailure ? scalarOf(DType::Bool, true) : *goesOn.as<Val>();
  }

  Vals emitBody(ArrayRef<Val> arguments) {
    if (guessedWrong)
      return Vals(arguments);
    llvm::SaveAndRestore within(walk.enclosing, &findings);
    findings.visits.clear();
    Items next = body(enter(arguments));
    LATHE_REQUIRE(next.size() == count, "a loop over {0} values has a body that gives {1}", count,
                  next.size());
    addCells();
    for (Cell cell : cells)
      next.push_back(walk.store.read(cell));
    newFailures.clear();
    for (auto [place, item] : llvm::enumerate(next))
      observe(place, item);
    if (guessedWrong || !newFailures.empty())
      return Vals(arguments);
    Vals tensors;
    for (auto [slot, item] : llvm::zip(slots, next))
      if (slot.carrier)
        slot.carrier->pack(item, tensors);
    return tensors;
  }

  /// Gives a slot to each cell that the body has just written for the first time.
  void addCells() {
    Store &store = walk.store;
    SmallVector<Cell> changed = store.changedSince(before);
    Store::Contents after = std::exchange(store.contents, before);
    for (Cell cell : changed)
      if (cells.insert(cell))
        slots.push_back({store.read(cell)});
    store.contents = std::move(after);
  }

  void observe(size_t place, const Item &next) {
    Slot &slot = slots[place];
    hasFailed |= next.failure() && !slot.init.failure();
    slot.failsAtOnce |= isFirstAttempt && next.failure();
    if (slot.failure) {
      slot.failure = walk.module.failures.merge({slot.failure, next.failure()});
    } else if (slot.carrier) {
      Carrier::Fit fit = slot.carrier->admit(next);
      guessedWrong |= fit == Carrier::Fit::Widened;
      if (fit == Carrier::Fit::Impossible)
        newFailures.emplace_back(place, cannotBecome(slot.init, next));
    } else if (next != slot.init) {
      guessedWrong = true;
      if (Carrier::canCarry(slot.init))
        slot.carrier.emplace(slot.init, outside).admit(next);
      else
        slot.failure = cannotBecome(slot.init, next);
    }
  }

  const Failure *cannotBecome(const Item &init, const Item &next) {
    if (const Failure *failure = walk.failureIn({init, next}))
      return failure;
    return walk.fail(visit, format("a value of the loop cannot change from {0} to another {1}",
                                   describe(init), describe(next)));
  }

  const Visit &visit;
  Walk &walk;
  Condition condition;
  Body body;
  LoopFindings &findings;
  size_t count;
  const Store::Contents before;
  const Vals outside;

  /// The loop's values, and then `cells`. `entering` is how they stood when the attempt began.
  std::vector<Slot> slots, entering;
  llvm::SetVector<Cell> cells;
  SmallVector<std::pair<size_t, const Failure *>> newFailures;
  const Failure *conditionFailure = nullptr;
  bool guessedWrong = false, hasFailed = false, isFirstAttempt = true;
};

Items lowerLoop(const Visit &visit, Items values, Condition condition, Body body);

/// For a condition with effects: it runs once before the loop, and then at the end of the body.
Items lowerRotated(const Visit &visit, Items values, Condition condition, Body body) {
  auto withCondition = [&](Items items) {
    items.push_back(condition(items));
    return items;
  };
  Items results = lowerLoop(
      visit, withCondition(std::move(values)), [](const Items &items) { return items.back(); },
      [&](const Items &items) { return withCondition(body({items.begin(), items.end() - 1})); });
  results.pop_back();
  return results;
}

Items lowerLoop(const Visit &visit, Items values, Condition condition, Body body) {
  Store &store = visit.walk.store;
  LoopFindings *enclosing = visit.walk.enclosing;
  std::unique_ptr<LoopFindings> own;
  auto &findings = enclosing ? enclosing->inner[{visit.op, enclosing->visits[visit.op]++}] : own;
  for (int64_t peeled = 0;; ++peeled) {
    if (!enclosing)
      visit.walk.module.budget.freshStarts = 0;
    const Store::Contents before = store.contents;
    Bookmark start;
    std::optional<int64_t> runs = knownScalar(condition(values));
    bool conditionWrites = !store.changedSince(before).empty();
    if (runs == 0)
      return values;
    if (!conditionWrites) {
      if (!findings)
        findings = std::make_unique<LoopFindings>();
      Loop loop(visit, values, condition, body, *findings);
      Items results = loop.emit();
      conditionWrites = loop.conditionWrites;
      if (!conditionWrites && (!runs || peeled == kMaxPeeled || !loop.shouldPeel()))
        return results;
    }
    start.cut();
    store.contents = before;
    findings.reset();
    if (conditionWrites)
      return lowerRotated(visit, std::move(values), condition, body);
    values = body(values);
  }
}

/// `run` inlines the condition for part 0, and the body for part 1.
Items lowerWhile(Visit &visit, function_ref<Items(int64_t, const Items &)> run) {
  Items inits;
  for (const Item &operand : visit.operands)
    inits.push_back(visit.walk.valueOf(operand));
  auto condition = [&](const Items &values) {
    Items results = run(0, values);
    LATHE_REQUIRE(results.size() == 1 ||
                      (!results.empty() && llvm::equal(llvm::drop_begin(results), values)),
                  "a loop's condition must give one value");
    return truthOf(visit, results.front());
  };
  return lowerLoop(visit, inits, condition, [&](const Items &values) { return run(1, values); });
}

Items lowerFunctionalWhile(Visit &visit) {
  return lowerWhile(visit, [&](int64_t part, const Items &values) {
    return visit.walk.call(visit.op->getAttr(part == 0 ? "cond" : "body"), values);
  });
}

Items lowerRegionWhile(Visit &visit) {
  return lowerWhile(visit, [&](int64_t part, const Items &values) {
    return visit.walk.run(visit.op->getRegion(part), values);
  });
}

} // namespace

void addLoopOps(Handlers &table) {
  table["While"] = table["StatelessWhile"] = {Handler::Kind::Routes, lowerFunctionalWhile};
  table["WhileRegion"] = {Handler::Kind::Routes, lowerRegionWhile};
}

} // namespace lathe::tf
