#include "formulas/Ctc.h"

#include "formulas/Arrays.h"
#include "formulas/Cells.h"
#include "formulas/Merge.h"

namespace lathe {
namespace {

using enum DType;

/// The logarithm of zero. It is finite, since some runtimes' arithmetic keeps no infinities.
constexpr double kNever = -1e30;

Val isPossible(Val logarithm) { return greater(logarithm, kNever / 2); }
Val floored(Val logarithm) { return clamp(logarithm, kNever, kInfinity); }
Val logAdd(Val a, Val b) { return floored(looseMax(a, b) + log1p(exp(-abs(a - b)))); }

/// Each row moved on by `steps`, or back by negative ones.
Val shifted(Val rows, int64_t steps, const Operand &fill) {
  int64_t ahead = std::max<int64_t>(steps, 0), back = ahead - steps;
  return sliceAxis(padAxis(rows, -1, ahead, back, fill), -1, back, rows.size(-1));
}

/// A value for each sequence, to go with a tensor of `rank` that starts with the batch.
Val bySequence(Val x, int64_t rank) { return expandAxes(x, range(1, rank)); }

/// The best prefixes of each sequence, best first. All start with the axes [batch, width].
struct Beams {
  explicit Beams(ArrayRef<Val> parts)
      : endsBlank(parts[0]), endsLabel(parts[1]), labels(parts[2]), sizes(parts[3]), last(parts[4]),
        shared(parts[5]) {}
  Vals parts() const { return {endsBlank, endsLabel, labels, sizes, last, shared}; }
  Val total() const { return logAdd(endsBlank, endsLabel); }

  /// The log-probabilities of the paths that give a prefix, by how they end.
  Val endsBlank, endsLabel;
  /// The prefix with -1 after it, its length, and its last label.
  Val labels, sizes, last;
  /// For each two prefixes, how many labels they start with alike.
  Val shared;
};

Val ofBeams(Val x, Val beams) { return gather(x, beams, 1, 1); }

/// TensorFlow extends the prefixes best first, and each extension that is good enough pushes the
/// worst out. One that is out by the time when its parent would make it again is not extended at
/// all. That depends only on those before it, so repeating settles it.
Val passedOver(Val kept, Val extended, Val parents, Val last) {
  Size width = kept.size(1), classes = extended.size(2);
  Val own = expandAxes(kept, {2}), turns = iota(width), parent = max(parents, 0);
  Val best = classes.isStatic() && classes.value() <= width.value()
                 ? extended
                 : topK(extended, smaller(classes, width))[0];
  Val beaten = countTrue(greater(expandAxes(best, {1}), expandAxes(own, {3})));
  beaten = select(less(turns, expandAxes(parents, {2})), beaten, 0);
  Val always = countTrue(greater(expandAxes(kept, {1}), own)) +
               countTrue(greater(ofBeams(extended, parent), own) &
                         less(iota(classes), expandAxes(last, {2})));
  Val followsParent = greaterEqual(parents, 0) & less(parents, turns);
  return whileLoop(
      {zeros(Bool, kept.sizes()), scalarOf(Bool, true)}, [](ArrayRef<Val> now) { return now[1]; },
      [&](ArrayRef<Val> now) -> Vals {
        Val ahead = always + reduce(Combiner::Sum, select(expandAxes(now[0], {1}), 0, beaten), {2});
        Val next = followsParent & ~ofBeams(now[0], parent) & greaterEqual(ahead, width.val());
        return {next, reduce(Combiner::Max, notEqual(next, now[0]), {0, 1})};
      })[0];
}

/// `chances` are the log-probabilities [batch, classes] of one step.
Beams advance(const Beams &old, Val chances) {
  Size batch = chances.size(0), width = old.last.size(1), classes = chances.size(1) - 1;
  Val total = old.total(), isAlive = isPossible(total), turns = iota(width);
  Val sizes = expandAxes(old.sizes, {1});
  Val isParent = equal(old.shared, sizes) & equal(expandAxes(old.sizes, {2}), sizes + 1) &
                 expandAxes(isAlive, {1}) & expandAxes(isAlive, {2});
  Val parents = reduce(Combiner::Max, select(isParent, turns, -1), {2});

  // A label that repeats the last one needs a blank between them.
  Val before = select(equal(expandAxes(old.last, {2}), iota(classes)),
                      expandAxes(old.endsBlank, {2}), expandAxes(total, {2}));
  Val extended = floored(before + expandAxes(sliceAxis(chances, 1, 0, classes), {1}));
  // An extension that is among the prefixes already adds to that one.
  Val label = max(old.last, 0), hasParent = greaterEqual(parents, 0);
  Val links = max(parents, 0) * classes.val() + label;
  Val flat = reshape(extended, {batch, width * classes});
  Beams kept = old;
  kept.endsBlank = floored(total + sliceAxis(chances, 1, classes, 1));
  kept.endsLabel = logAdd(floored(old.endsLabel + ofBeams(chances, label)),
                          select(hasParent, ofBeams(flat, links), kNever));
  Val taken = select(hasParent, links + iota(batch, 0, 2) * (width * classes).val(), -1);
  extended = reshape(floored(scatter(Combiner::Sum, flatten(flat), expandAxes(taken, {2}),
                                     broadcast(scalarOf(flat.dtype(), kNever), taken.sizes()))),
                     extended.sizes());
  extended = select(expandAxes(passedOver(kept.total(), extended, parents, old.last), {2}), kNever,
                    extended);

  Vals top = topK(concat({kept.total(), reshape(extended, flat.sizes())}, 1), width);
  Val isNew = greaterEqual(top[1], width.val()), place = max(top[1] - width.val(), 0);
  Val from = select(isNew, place / classes.val(), top[1]);
  Beams next(mapEach(kept.parts(), [&](Val part) { return ofBeams(part, from); }));
  next.endsBlank = select(isNew, kNever, next.endsBlank);
  next.endsLabel = select(isNew, top[0], next.endsLabel);
  next.last = select(isNew, floorMod(place, classes.val()), next.last);
  next.labels =
      select(equal(iota(old.labels.size(2)), expandAxes(select(isNew, next.sizes, -1), {2})),
             expandAxes(next.last, {2}), next.labels);
  next.sizes = next.sizes + cast(isNew, I32);
  next.shared = gather(next.shared, from, 2, 1);
  Val following = gather(next.labels, next.shared, 2, 2);
  next.shared =
      next.shared +
      cast(equal(following, transpose(following, {0, 2, 1})) & greaterEqual(following, 0), I32);
  return next;
}

} // namespace

CtcDecoding decodeGreedily(Val logits, Val lengths, int64_t blank, bool mergesRepeats) {
  logits = moveAxis(logits, 0, 1);
  // NaN beats no class, and none beats it: it wins only in the first.
  Val isNan = notEqual(logits, logits);
  Val ranked = select(isNan, -kInfinity, logits), firstIsNan = pickAt(isNan, 2, 0);
  Val best = select(firstIsNan, 0, argReduce(Combiner::Max, ranked, 2));
  Val most = select(firstIsNan, pickAt(logits, 2, 0), reduce(Combiner::Max, ranked, {2}));
  Val counts = less(iota(logits.size(1)), bySequence(lengths, 2));
  Val stays = counts & notEqual(best, (blank < 0 ? logits.size(2) + blank : Size(blank)).val());
  if (mergesRepeats)
    stays = stays & notEqual(best, shifted(best, 1, -1));
  return {{Sparse::packed(stays, cast(best, I64))},
          -reduce(Combiner::Sum, select(counts, most, 0), {1}, true)};
}

CtcDecoding decodeByBeams(Val logits, Val lengths, int64_t width, int64_t paths,
                          bool mergesRepeats) {
  LATHE_REQUIRE(paths > 0 && paths <= width, "{0} beams cannot give {1} paths", width, paths);
  LATHE_REQUIRE(logits.dim(2) != 1, "there is no class but the blank");
  DType real = logits.dtype();
  Size steps = logits.size(0), batch = logits.size(1);
  Sizes each = {batch, width};
  Val never = broadcast(scalarOf(real, kNever), each), none = scalarOf(I32, -1);
  Vals start = {select(equal(iota(width), 0), 0, never),
                never,
                broadcast(none, {batch, width, steps + 1}),
                zeros(I32, each),
                broadcast(none, each),
                zeros(I32, {batch, width, width})};
  Val chances = floored(softmax(floored(logits), 2, true));
  Beams end(forLoop(steps, start, [&](Val step, ArrayRef<Val> now) {
    Vals next = advance(Beams(now), gather(chances, step)).parts();
    for (auto [part, old] : llvm::zip(next, now))
      part = select(bySequence(less(step, lengths), part.rank()), part, old);
    return next;
  }));
  CtcDecoding found{.scores = sliceAxis(end.total(), 1, 0, paths)};
  for (int64_t path : range(paths)) {
    Val labels = pickAt(end.labels, 1, path), stays = greaterEqual(labels, 0);
    if (mergesRepeats)
      stays = stays & notEqual(labels, shifted(labels, 1, -1));
    found.paths.push_back(Sparse::packed(stays, cast(labels, I64)));
  }
  return found;
}

/// The states are the labels with a blank before and after each.
Vals ctcLoss(Val logits, Val lengths, Val labels, Val counts, int64_t blank, bool mergesRepeats) {
  DType real = logits.dtype();
  Size steps = logits.size(0), batch = logits.size(1), size = 2 * labels.size(1) + 1;
  Val blankClass = (blank < 0 ? logits.size(2) + blank : Size(blank)).val();
  Val places = iota(size), final = bySequence(2 * counts, 2);
  Val isLabel = equal(floorMod(places, 2), 1) & less(places, final);
  Val states = select(isLabel, gather(padAxis(labels, 1, 0, 1), places / 2, 1), blankClass);
  Val maySkip = mergesRepeats ? isLabel & notEqual(states, shifted(states, 2, -1)) : isLabel;
  Val chances = floored(softmax(floored(logits), 2, true));
  Val emissions = moveAxis(gather(moveAxis(chances, 0, 1), states, 2, 1), 1, 0);

  // Goes through time in one `direction`. `now` holds what may enter each state at a step.
  auto sweep = [&](Val first, int64_t direction) {
    auto step = [&](Val time, ArrayRef<Val> now) -> Vals {
      Val here = floored(now[0] + gather(emissions, time));
      Val skips = direction > 0 ? select(maySkip, shifted(here, 2, kNever), kNever)
                                : shifted(select(maySkip, here, kNever), -2, kNever);
      Val next = logAdd(logAdd(mergesRepeats ? here : select(isLabel, kNever, here), skips),
                        shifted(here, direction, kNever));
      return {select(bySequence(less(time, lengths), 2), next, now[0]), now[0]};
    };
    return stackingLoop(steps, first, zeros(real, {steps, batch, size}), step, direction < 0);
  };
  auto only = [&](Val holds) {
    return broadcast(select(holds & lessEqual(places, final), scalarOf(real, 0), kNever),
                     {batch, size});
  };
  Vals forward = sweep(only(less(places, 2)), 1);
  // What would enter the last blank at one more step has passed all labels.
  Val likelihood = gather(forward[0], final, 1, 1), isReachable = isPossible(likelihood);
  Val through = forward[1] + emissions + sweep(only(greaterEqual(places, final - 1)), -1)[1];
  Val shares = select(isReachable, exp(clamp(through - likelihood, kNever, 1)), 0);
  enum : int64_t { Time, Sequence, State, Class };
  Val byClass = contract(shares, {Time, Sequence, State},
                         cast(equal(expandAxes(states, {2}), iota(logits.size(2))), real),
                         {Sequence, State, Class}, {Time, Sequence, Class});
  return {squeeze(select(isReachable, -likelihood, kInfinity), {1}),
          select(expandAxes(less(iota(steps, 0, 2), lengths), {2}), exp(chances) - byClass, 0)};
}

} // namespace lathe
