// Branches and loops.
#include "format/read/Bookmark.h"
#include "formats/onnx/read/ops/Rows.h"
#include "formulas/Cells.h"

namespace lathe::onnx {
namespace {

Vals tensorsIn(ArrayRef<Item> items) {
  return llvm::map_to_vector(items, [](const Item &item) {
    LATHE_REQUIRE(item.tensor,
                  "a sequence or an empty optional depends on what happens at run time");
    return item.tensor;
  });
}

Items branched(const Node &n) {
  Val condition = n.scalar(0);
  if (std::optional<double> always = condition.splat())
    return n.run(*always != 0 ? "then_branch" : "else_branch", {});
  return asItems(ifElse(
      condition, [&] { return tensorsIn(n.run("then_branch", {})); },
      [&] { return tensorsIn(n.run("else_branch", {})); }));
}

/// Zeros for `count` of each of `rows`. Only unknown sizes keep the ops behind those alive.
Vals blanksFor(const Size &count, ArrayRef<Val> rows) {
  return llvm::map_to_vector(
      rows, [&](Val row) { return zeros(row.dtype(), join(Sizes{count}, row.sizes())); });
}

class Loop {
public:
  explicit Loop(const Node &n)
      : n(n), start(llvm::drop_begin(n.items, std::min<size_t>(n.items.size(), 2))),
        goes(n.has(1) ? n.scalar(1) : scalarOf(DType::Bool, true)) {
    if (n.has(0))
      count = larger(n.sizes(0).product(), 0);
  }

  Items run() const {
    if (llvm::any_of(start, [](const Item &item) { return !item.tensor; }))
      return unrolled();
    Vals first = tensorsIn(start), rows;
    if (n.numOutputs() > first.size())
      rows =
          Vals(ArrayRef<Val>(stepOn(scalarOf(DType::I32, 0), first)).drop_front(1 + first.size()));
    if (!count || goes.splat() != 1)
      return asItems(open(first, rows));
    if (!n.has(1))
      return asItems(counted(first, rows));
    // The body is last emitted for the widest sizes, and only then does its condition tell.
    Bookmark before;
    bool neverStops = false;
    Vals last = forLoop(*count, first, [&](Val trip, ArrayRef<Val> now) {
      Vals next = stepOn(trip, now);
      neverStops = next[0].splat() == 1;
      return Vals(ArrayRef<Val>(next).slice(1, now.size()));
    });
    if (neverStops && rows.empty())
      return asItems(last);
    before.cut();
    return asItems(neverStops ? counted(first, rows) : open(first, rows));
  }

private:
  /// Whether to go on, the next values, and then a row for each stack.
  Items step(Val trip, ArrayRef<Item> values) const {
    Items results =
        n.run("body", join(Items{cast(trip, DType::I64), scalarOf(DType::Bool, true)}, values));
    LATHE_REQUIRE(results.size() > values.size(), "its body gives too few values");
    // With a count and no condition, that of the body is not heeded.
    results[0] = n.has(1) || !count ? reshape(results[0].tensor, {}) : goes;
    return results;
  }
  Vals stepOn(Val trip, ArrayRef<Val> values) const {
    return tensorsIn(step(trip, Items(values.begin(), values.end())));
  }

  Vals counted(const Vals &first, const Vals &rows) const {
    return stackingLoop(*count, first, blanksFor(*count, rows), [&](Val trip, ArrayRef<Val> now) {
      return Vals(ArrayRef<Val>(stepOn(trip, now)).drop_front());
    });
  }

  /// It carries the trip, whether to go on, the values, and stacks that grow.
  Vals open(const Vals &first, const Vals &rows) const {
    Vals last = whileLoop(
        join(Vals{scalarOf(DType::I32, 0), goes}, first, blanksFor(0, rows)),
        [&](ArrayRef<Val> now) { return count ? less(now[0], count->val()) & now[1] : now[1]; },
        [&](ArrayRef<Val> now) {
          Vals next = join(Vals(now[0] + 1), stepOn(now[0], now.slice(2, first.size())));
          for (auto [row, stack] : llvm::drop_begin(llvm::zip(next, now), 2 + first.size()))
            row = concat({stack, expandAxes(row, 0)}, 0);
          return next;
        });
    return Vals(ArrayRef<Val>(last).drop_front(2));
  }

  Items unrolled() const {
    Items values = start;
    SmallVector<Vals> stacks;
    Val condition = goes;
    for (int64_t trip = 0;; ++trip) {
      LATHE_REQUIRE(condition.splat() && (!count || count->isStatic()),
                    "it carries a sequence, so its number of trips must be known at compile time");
      if (condition.splat() == 0 || (count && trip == count->value()))
        break;
      LATHE_REQUIRE(trip < kLongestSequence, "it carries a sequence through more than {0} trips",
                    trip);
      Items results = step(scalarOf(DType::I32, trip), values);
      condition = results[0].tensor;
      values.assign(results.begin() + 1, results.begin() + 1 + values.size());
      Vals rows = tensorsIn(ArrayRef(results).drop_front(1 + values.size()));
      stacks.resize(rows.size());
      for (auto [all, row] : llvm::zip(stacks, rows))
        all.push_back(row);
    }
    for (const Vals &rows : stacks)
      values.push_back(stack(rows, 0));
    return values;
  }

  const Node &n;
  Items start;
  Val goes;
  std::optional<Size> count;
};

Vals scanOver(const Node &n, ArrayRef<Val> inputs) {
  int64_t scanned = n.integer("num_scan_inputs");
  LATHE_REQUIRE(scanned > 0 && scanned <= inputs.size(), "it cannot scan {0} inputs", scanned);
  auto nth = [&](StringRef attribute, size_t index) {
    Ints list = n.ints(attribute);
    return index < list.size() ? list[index] : 0;
  };
  ArrayRef<Val> state = inputs.drop_back(scanned);
  Vals sequences(inputs.take_back(scanned));
  for (auto [at, x] : llvm::enumerate(sequences)) {
    x = moveAxis(x, nth("scan_input_axes", at), 0);
    x = nth("scan_input_directions", at) || nth("directions", at) ? reverse(x, 0) : x;
  }
  auto step = [&](Val trip, ArrayRef<Val> now) {
    Vals rows = llvm::map_to_vector(sequences, [&](Val x) { return gather(x, trip); });
    Vals results = tensorsIn(n.run("body", asItems(join(now, rows))));
    LATHE_REQUIRE(results.size() >= now.size(), "its body gives too few values");
    return results;
  };
  Size count = sequences[0].size(0);
  Vals sample = step(scalarOf(DType::I32, 0), state);
  Vals results = stackingLoop(
      count, state, blanksFor(count, ArrayRef<Val>(sample).drop_front(state.size())), step);
  for (auto [at, y] : llvm::enumerate(llvm::drop_begin(results, state.size())))
    y = moveAxis(nth("scan_output_directions", at) ? reverse(y, 0) : y, 0,
                 nth("scan_output_axes", at));
  return results;
}

/// In opset 8, each tensor has a batch axis too.
Vals scanned(const Node &n) {
  if (n.opset() > 8)
    return scanOver(n, n.all());
  n.forbid({}, 0);
  auto sample = [&](Val index, ArrayRef<Val>) {
    return scanOver(n, llvm::map_to_vector(n.all(1), [&](Val x) { return gather(x, index); }));
  };
  Size batch = n[1].size(0);
  return stackingLoop(batch, {}, blanksFor(batch, sample(scalarOf(DType::I32, 0), {})), sample);
}

} // namespace

Rows controlRows() {
  return {
      {"If", branched}, {"Loop", [](const Node &n) { return Loop(n).run(); }}, {"Scan", scanned}};
}

} // namespace lathe::onnx
