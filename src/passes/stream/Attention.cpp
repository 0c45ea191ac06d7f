// Tensors that have the sequence along two axes, and the caches that their keys come from.
#include "passes/stream/Step.h"

#include "ir/analysis/Contains.h"
#include "ir/analysis/Match.h"

namespace lathe::stream {

/// A step attends to a multiple of this many rows, so that its sizes seldom change.
constexpr int64_t kPage = 64;

/// [queries, keys] as a tensor that broadcasts to scores of `rank` with these picks.
static Val alongPicks(Val pairs, const Pick &query, const Pick &key, int64_t rank) {
  pairs = tile(pairs, {query.outer, 1});
  return expandAxes(query.axis < key.axis ? pairs : moveAxis(pairs, 0, 1),
                    otherAxes({query.axis, key.axis}, rank));
}

/// Whether `x` is a product that was at most moved, scaled or capped, and so is finite for the
/// zeros in a cache.
static bool isPlainProduct(Val x) {
  for (mlir::Operation *op = x.getDefiningOp(); op; op = op->getOperand(0).getDefiningOp())
    if (!op->hasTrait<GivesView>() && !isa<CastOp>(op) && !computes(op, {Unary::Tanh}) &&
        !(computes(op, {Binary::Mul, Binary::Div}) && Val(op->getOperand(1)).splat()))
      return op->hasTrait<SumsProducts>();
  return false;
}

/// The source's own mask may be kept in a cache, or meet a NaN that comes of a cache's empty rows.
Val Step::withoutLater(Val scores, const Picks &picks, double fill) {
  Val x = at(scores, picks);
  if (plan.isProved || masked.contains(x))
    return x;
  bool isKeyFirst = picks[0].rows->kind == Rows::Kept;
  const Pick &query = picks[isKeyFirst], &key = picks[!isKeyFirst];
  Val isSeen = lessEqual(key.rows->positions, expandAxes(query.rows->positions, 1));
  return select(alongPicks(isSeen, query, key, x.rank()), x, fill);
}

void Step::attend(mlir::Operation *op, Val scores, int64_t keyTrack, const Track &result) {
  Track key = flowOf(scores)->tracks[keyTrack], query = flowOf(scores)->tracks[1 - keyTrack];
  std::optional<Combiner> combiner = op->hasTrait<SumsProducts>() ? Combiner::Sum : combinerOf(op);
  Reach reach;
  if (isa<ReduceOp>(op) ? combiner == Combiner::Sum || combiner == Combiner::Max
                        : combiner == Combiner::Sum)
    reach = masks.reachOf(scores, query, key,
                          combiner == Combiner::Sum ? Hidden::Zero : Hidden::Dropped);
  if (plan.isProved)
    reach = {key.length, 0};
  if (reach.ahead > 0 || (!plan.isProved && combiner == Combiner::Max && masks.mayHideRows(scores)))
    refuseAhead(op, "no mask that is known at compile time hides the later rows from it");
  LATHE_REQUIRE(key.outer == 1 && key.length == query.length && key.rows == query.rows &&
                    key.lead == 0 && query.lead == 0,
                "its queries and keys do not keep pace with each other and the input");
  Rows *now = rowsOf(Rows::Now, query),
       *kept = keysFor(key, std::clamp<int64_t>(reach.behind + 1, 1, key.length));
  Picks picks = {{result, now}};
  SmallVector<Picks> ofOperands = picksOfOperands(op, picks).value();
  Factors factors = llvm::cast<Computation>(op).getFactors();
  unsigned index = llvm::find(op->getOperands(), scores) - op->getOperands().begin();
  Factors::Axis summed = factors.operands[index][key.axis];
  for (auto [axes, own] : llvm::zip(factors.operands, ofOperands))
    if (const auto *same = llvm::find(axes, summed); same != axes.end())
      own.push_back({{same - axes.begin()}, kept});
  Val weights = withoutLater(scores, ofOperands[index], combiner == Combiner::Sum ? 0 : -kInfinity);
  define(op->getResult(0), {{result}, emit(op, picks, ofOperands, weights, index)[0]});
}

Rows *Step::keysFor(const Track &track, int64_t window) {
  int64_t most = track.rows * plan.mostRows / rows, ring = window + most - 1;
  // The caller fills a prompt up with rows that mean nothing, which must push no others out.
  bool isRing = ring < track.length && !memory.isWithCaller();
  auto [entry, isNew] = allRows.try_emplace({Rows::Kept, track.rows, isRing ? window : 0});
  if (!isNew)
    return &entry->second;
  Val last = firstOf(track) + (track.rows - 1), positions;
  if (isRing) {
    // A slot that was never written keeps the number of a later row, which the mask hides.
    Val round = last / ring * ring;
    positions = iota(ring) + round;
    positions = select(greater(positions, last) & greater(round, 0), positions - ring, positions);
    plan.room = plan.room.value_or(kMostRows * rows / std::max(rows, track.rows) - plan.mostRows);
  } else {
    bool cuts = plan.style.cutsCaches && track.length > 2 * kPage;
    // The size of a tensor is never negative, so one more is seen not to be zero.
    Size others = smaller(Size(last) / kPage * kPage + (kPage - 1), track.length - 1);
    positions = iota(cuts ? iota(others).size(0) + 1 : track.length);
    plan.room = plan.length;
  }
  // A sequence that was cut short is still fed all its rows.
  int64_t room = isRing ? ring
                        : std::max(track.length, track.rows * plan.length / rows) +
                              (memory.isWithCaller() ? most : 0);
  return &(
      entry->second = {Rows::Kept, positions, 0, isRing ? window : track.length, track.rows, room});
}

Val Step::cached(Val x, const Pick &pick) {
  Track track = flowOf(x)->tracks[0];
  const Rows &kept = *pick.rows;
  LATHE_REQUIRE(track.lead >= 0 && track.rows == kept.added,
                "its keys and values do not keep pace with each other");
  track.lead = 0;
  Val added = at(x, {{track, rowsOf(Rows::Now, track)}});
  Val all =
      memory.cache(added, track.axis, Size(firstOf(track)), kept.room, kept.window < track.length);
  return onLevels(all, [&](Val levels, function_ref<Val(Val)>) {
    return sliceAxis(levels, track.axis, 0, kept.count());
  });
}

Val Step::computeScores(Val x, const Picks &picks) {
  mlir::Operation *op = x.getDefiningOp();
  auto key = llvm::find_if(picks, [](const Pick &pick) { return pick.rows->kind == Rows::Kept; });
  LATHE_REQUIRE(picks.size() == 2 && key != picks.end(), "it mixes the sequence with another axis");
  Pick query = picks[key == picks.begin()];
  auto shares = dyn_cast<SoftmaxOp>(op);
  bool sharesKeys = shares && shares.getAxis() == key->axis;
  if (sharesKeys && !plan.isProved) {
    Reach reach = masks.reachOf(shares.getInput(), query, *key, Hidden::Dropped);
    if (reach.ahead > 0 || reach.hasEmptyRows)
      refuseAhead(op, "no mask that is known at compile time hides the later rows from it");
    if (masks.mayHideRows(shares.getInput()))
      refuseAhead(op,
                  "where a mask from the inputs hides all earlier rows, it takes the later ones\n"
                  "note: fix that mask, as in --constant attention_mask=1");
    LATHE_REQUIRE(std::min(reach.behind + 1, x.shape()[key->axis]) <= key->rows->window,
                  "its window narrows after the softmax");
  }
  std::optional<SmallVector<Picks>> ofOperands =
      picksOfOperands(op, picks, shares ? key->rows : nullptr);
  if (!ofOperands)
    refuseAhead(op, "it needs all queries at once");
  Val y = plainMask(op, {query, *key}, *ofOperands);
  bool isMasked = y || sharesKeys;
  if (!y)
    y = emit(op, picks, *ofOperands,
             sharesKeys ? withoutLater(shares.getInput(), (*ofOperands)[0], -kInfinity) : Val())[0];
  if (isMasked || ((op->hasTrait<GivesView>() || isa<CastOp>(op)) &&
                   masked.contains(at(op->getOperand(0), (*ofOperands)[0]))))
    masked.insert(y);
  return y;
}

/// A mask that only hides a band becomes a sum with a formula, which holds at any length, needs no
/// table, and is the same for all layers. `picks` are of the queries and the keys.
Val Step::plainMask(mlir::Operation *op, const Picks &picks, ArrayRef<Picks> ofOperands) {
  constexpr double kFar = -1e30;
  auto isScores = [&](Val x) { return flowOf(x) && !flowOf(x)->now; };
  bool selects = isa<SelectOp>(op);
  if (!selects && !computes(op, {Binary::Add}))
    return {};
  unsigned own = selects ? 2 - isScores(op->getOperand(1)) : !isScores(op->getOperand(0)),
           other = selects ? 0 : 1 - own;
  Val x = op->getOperand(own), y = op->getResult(0);
  if (!isScores(x) || x.shape() != y.shape() || !isFloat(y.dtype()) ||
      ofOperands[other].size() != 2 || !isPlainProduct(x) ||
      (selects && masks.reachOf(op->getOperand(3 - own), {}, {}, Hidden::Dropped).ahead > 0))
    return {};
  bool isQueryFirst = ofOperands[other][0].rows == picks[0].rows;
  Reach reach = masks.reachOf(op->getOperand(other), ofOperands[other][!isQueryFirst],
                              ofOperands[other][isQueryFirst],
                              !selects   ? Hidden::Dropped
                              : own == 1 ? Hidden::Zero
                                         : Hidden::True);
  if (!reach.isExact || reach.ahead != 0)
    return {};
  Emitter named(op->getLoc());
  const Rows &queries = *picks[0].rows, &keys = *picks[1].rows;
  Val &band = bands[{picks[0].rows, picks[1].rows, reach.behind}];
  if (!band) {
    Val age = cast(expandAxes(queries.positions, 1), DType::F32) - cast(keys.positions, DType::F32);
    Val outside =
        reach.behind + 1 < y.shape()[picks[1].axis] ? max(-age, age - reach.behind) : -age;
    band = clamp(outside, 0, 1) * kFar;
  }
  return at(x, ofOperands[own]) + alongPicks(cast(band, y.dtype()), picks[0], picks[1], y.rank());
}

} // namespace lathe::stream
