#include "passes/stream/Step.h"

#include "ir/analysis/Contains.h"
#include "support/Job.h"
#include "support/Names.h"

namespace lathe::stream {
namespace {

/// Whether `op`, or an op inside it, reads a value for which `holds` is true.
bool reads(mlir::Operation *op, function_ref<bool(mlir::Value)> holds) {
  return op
      ->walk([&](mlir::Operation *inner) {
        return llvm::any_of(inner->getOperands(), holds) ? mlir::WalkResult::interrupt()
                                                         : mlir::WalkResult::advance();
      })
      .wasInterrupted();
}

/// The refusals that say all there is to say.
struct Ahead : Refusal {
  using Refusal::Refusal;
};

} // namespace

std::string describe(mlir::Operation *op) {
  return format("{0} {1}", kindOf(op), quoted(sourceName(op->getLoc())));
}

Step::Step(Function function, Plan &plan, Memory &memory, int64_t rows,
           llvm::DenseMap<mlir::Value, Flow> flows)
    : function(function), plan(plan), memory(memory), rows(rows), flows(std::move(flows)),
      masks(function.front(), plan.proofs,
            [this](Val x) { return !flowOf(x) && !given.contains(x); }),
      lengths({plan.length}) {}

void Step::refuseAhead(mlir::Operation *op, StringRef why) {
  throw Ahead(
      format("the model cannot be streamed, since {0} looks ahead: {1}", describe(op), why));
}

const Flow *Step::flowOf(Val x) const {
  auto found = flows.find(x);
  return found == flows.end() ? nullptr : &found->second;
}

void Step::define(Val x, Flow flow, mlir::Operation *blamed) {
  flow.blamed = flow.blamed ? flow.blamed : blamed;
  for (const Track &track : flow.tracks)
    lengths.insert(track.length);
  if (flow.tracks.size() == 1 && flow.tracks[0].lead >= 0)
    flow.blamed = nullptr;
  flows[x] = std::move(flow);
}

void Step::derive() {
  llvm::DenseSet<mlir::Value> moving;
  for (Val input : function.getArguments())
    (flowOf(input) ? moving : given).insert(input);
  std::vector<mlir::Operation *> followed, others;
  for (mlir::Operation &op : function.front().without_terminator())
    if (reads(&op, [&](mlir::Value x) { return moving.contains(x); })) {
      moving.insert_range(followed.emplace_back(&op)->getResults());
    } else if (contains<RandomOp>(&op) ||
               reads(&op, [&](mlir::Value x) { return given.contains(x); })) {
      given.insert_range(others.emplace_back(&op)->getResults());
    }
  computeOnce(others);
  // All is emitted at the end, where every value of the source is at hand.
  Emitter atEnd(function.front().getTerminator());
  for (mlir::Operation *op : followed) {
    Emitter named(op->getLoc());
    try {
      follow(op);
      int64_t reach = 0;
      reads(op, [&](mlir::Value x) { return reach = std::max(reach, reaches.lookup(x)), false; });
      for (mlir::Value y : op->getResults())
        reaches[y] = reach + ownReach;
      ownReach = 0;
    } catch (const Ahead &) {
      throw;
    } catch (const Refusal &refusal) {
      refuse("cannot stream {0}: {1}", describe(op), refusal.what());
    }
  }
  for (const auto &[key, some] : allRows)
    if (some.areCounted)
      plan.room = plan.length;
}

void Step::computeOnce(ArrayRef<mlir::Operation *> ops) {
  bool isRandom = llvm::any_of(ops, contains<RandomOp>);
  bool hasWork = llvm::any_of(
      ops, [](mlir::Operation *op) { return op->hasTrait<SumsProducts>() || isa<WhileOp>(op); });
  if (!isRandom && !(hasWork && plan.style.hasBranches))
    return;
  llvm::DenseSet<mlir::Operation *> inside(ops.begin(), ops.end());
  auto isOutside = [&](mlir::OpOperand &use) {
    return !inside.contains(function.front().findAncestorOpInBlock(*use.getOwner()));
  };
  Vals wanted;
  for (mlir::Operation *op : ops)
    llvm::copy_if(Vals(mlir::ValueRange(op->getResults())), std::back_inserter(wanted),
                  [&](Val x) { return llvm::any_of(x.getUses(), isOutside); });
  LATHE_REQUIRE(llvm::all_of(wanted, [](Val x) { return x.isStatic(); }),
                "the model cannot be streamed, since sizes depend on inputs that are not");
  Emitter atEnd(function.front().getTerminator());
  Vals stored = memory.once(wanted, [&] {
    mlir::IRMapping mapping;
    for (mlir::Operation *op : ops)
      Emitter::current().builder.clone(*op, mapping);
    return llvm::map_to_vector(wanted, [&](mlir::Value x) { return Val(mapping.lookup(x)); });
  });
  for (auto [x, same] : llvm::zip(wanted, stored)) {
    x.replaceUsesWithIf(same, isOutside);
    given.insert(same);
  }
}

void Step::follow(mlir::Operation *op) {
  LATHE_REQUIRE(mlir::isMemoryEffectFree(op), "it has effects");
  if (auto loop = dyn_cast<WhileOp>(op); loop && followLoop(loop))
    return;
  bool hasRows = reads(op, [&](Val x) { return flowOf(x) && !flowOf(x)->tracks.empty(); });
  if (!hasRows)
    return summarize(op);
  for (Val x : op->getOperands())
    if (const Flow *flow = flowOf(x); flow && flow->tracks.empty())
      refuseAhead(
          flow->blamed,
          format("it needs all rows, and its result meets single rows again in {0}", describe(op)));
  auto view = dyn_cast<ReshapeOp>(op);
  if (view ? followReshape(view) : isa<Computation>(op) && (followFactors(op) || followAlong(op)))
    return;
  refuseAhead(op, "it is not seen to work on earlier rows alone");
}

bool Step::followReshape(ReshapeOp op) {
  Val x = op.getInput(), y = op.getResult();
  LATHE_REQUIRE(y.isStatic(), "its sizes depend on the data");
  Flow flow = *flowOf(x);
  for (Track &track : flow.tracks) {
    std::optional<Place> place = reshaped(track, x.shape(), y.shape());
    if (track.length == 1 && flow.now)
      return summarize(op), true;
    if (!place)
      return false;
    int64_t length = y.shape()[place->axis] / place->outer, share = std::gcd(length, track.length);
    int64_t times = length / share, parts = track.length / share;
    LATHE_REQUIRE(flow.now || times == parts,
                  "it merges the axes of queries or keys with later ones");
    LATHE_REQUIRE(track.rows % parts == 0,
                  "it takes rows in groups\nnote: give --steps a multiple of {0}",
                  rows * (parts / std::gcd(parts, track.rows)));
    // A group that is not full yet waits for the next step.
    if (int64_t spare = (track.lead % parts + parts) % parts) {
      track.lead -= spare;
      flow.now = at(x, {{track, rowsOf(Rows::Now, track)}});
      flow.before = track.lead > 0 ? at(x, {{track, rowsOf(Rows::Before, track)}}) : Val();
    }
    track = {*place, length, track.rows / parts * times, track.lead / parts * times};
    if (flow.now)
      flow.now = reshape(flow.now, y.sizes().with(track.axis, track.outer * track.rows));
    if (flow.before)
      flow.before = reshape(flow.before, y.sizes().with(track.axis, track.outer * track.lead));
  }
  define(y, flow, op);
  return true;
}

bool Step::followFactors(mlir::Operation *op) {
  Factors factors = llvm::cast<Computation>(op).getFactors();
  llvm::MapVector<int64_t, Track> byFactor;
  mlir::Operation *blamed = nullptr;
  Val scores;
  for (auto [x, axes] : llvm::zip(op->getOperands(), factors.operands)) {
    const Flow *flow = flowOf(x);
    if (!flow)
      continue;
    blamed = blamed ? blamed : flow->blamed;
    scores = flow->now ? scores : Val(x);
    for (const Track &track : flow->tracks) {
      if (axes[track.axis].size() != 1)
        return false;
      Track &same = byFactor.insert({axes[track.axis][0], track}).first->second;
      LATHE_REQUIRE(same.outer == track.outer && same.rows == track.rows,
                    "its operands have the sequence at different rates or places");
      same.lead = std::min(same.lead, track.lead);
    }
  }
  LATHE_REQUIRE(byFactor.size() <= 2, "it has the sequence along more than two axes");
  if (byFactor.size() == 2)
    for (auto &[factor, track] : byFactor)
      track.lead = std::min<int64_t>(track.lead, 0);
  Flow flow = {.blamed = blamed};
  std::optional<int64_t> summed;
  for (auto [factor, track] : byFactor) {
    const auto *axis = llvm::find(factors.results[0], Factors::Axis{factor});
    Factors::Kind kind = factors.factors[factor].kind;
    if (axis != factors.results[0].end() &&
        (kind == Factors::Kind::Parallel || (scores && isa<SoftmaxOp>(op)))) {
      track.axis = axis - factors.results[0].begin();
      flow.tracks.push_back(track);
    } else if (kind == Factors::Kind::Reduced || isa<ArgReduceOp>(op)) {
      summed = factor;
    } else {
      return false;
    }
  }
  if (summed && flow.tracks.empty())
    return summarize(op), true;
  LATHE_REQUIRE(llvm::all_of(op->getResults(), [](Val y) { return y.isStatic(); }),
                "its sizes depend on the data");
  if (summed) {
    if (!scores)
      return false;
    const Factors::Axes &axes =
        factors.operands[llvm::find(op->getOperands(), scores) - op->getOperands().begin()];
    attend(op, scores, axes[flowOf(scores)->tracks[1].axis][0] == *summed, flow.tracks[0]);
    return true;
  }
  Vals now(op->getNumResults()), before = now;
  auto emitted = [&](Rows::Kind kind) {
    Picks picks = {{flow.tracks[0], rowsOf(kind, flow.tracks[0])}};
    return emit(op, picks, picksOfOperands(op, picks).value());
  };
  if (flow.tracks.size() == 1) {
    now = emitted(Rows::Now);
    before = flow.tracks[0].lead > 0 ? emitted(Rows::Before) : before;
  }
  for (auto [y, own, earlier] : llvm::zip(op->getResults(), now, before))
    define(y, {flow.tracks, own, earlier, blamed});
  return true;
}

/// It works on the last rows that were fed, as many as the source takes.
void Step::summarize(mlir::Operation *op) {
  mlir::IRMapping mapping;
  mlir::Operation *blamed = op;
  reads(op, [&](Val x) {
    const Flow *flow = flowOf(x);
    if (!flow || mapping.contains(x))
      return false;
    if (flow->tracks.empty()) {
      blamed = flow->blamed;
      mapping.map(x, flow->now);
      return false;
    }
    if (!flow->now)
      refuseAhead(op, "it needs all pairs of rows");
    const Track &track = flow->tracks[0];
    int64_t span = track.lead + track.rows * plan.length / rows;
    if (span < track.length)
      refuseAhead(flow->blamed ? flow->blamed : op, "it needs rows after the last whole step");
    mapping.map(x, rowsWithin(withRecent(*flow, span), track, track.rows, track.length));
    return false;
  });
  auto mapped = [&](mlir::Value x) { return Val(mapping.lookupOrDefault(x)); };
  Vals results = reemit(op, llvm::map_to_vector(op->getOperands(), mapped), mapping);
  for (auto [y, value] : llvm::zip(op->getResults(), results))
    define(y, {.now = value, .blamed = blamed});
}

Val Step::firstOf(const Track &track) {
  int64_t share = std::gcd(track.rows, rows);
  return memory.place() / (rows / share) * (track.rows / share) + track.lead;
}

Rows *Step::rowsOf(Rows::Kind kind, const Track &track) {
  auto [entry, isNew] = allRows.try_emplace({kind, track.rows, track.lead});
  if (isNew)
    entry->second = {kind, kind == Rows::Now ? iota(track.rows) + firstOf(track) : iota(track.lead),
                     track.lead};
  return &entry->second;
}

Val Step::compute(Val x, const Picks &picks) {
  const Flow *found = flowOf(x);
  if (!found)
    return given.contains(x) && picks.size() < 2 ? gathered(x, picks) : Picker::compute(x, picks);
  if (!found->now)
    return computeScores(x, picks);
  Flow flow = *found;
  const Track &track = flow.tracks.front();
  Picks others = picks;
  auto own = llvm::find_if(others, [&](const Pick &pick) { return pick.axis == track.axis; });
  LATHE_REQUIRE(own != others.end() && own->outer == track.outer,
                "it mixes the sequence with another axis");
  Pick pick = *own;
  others.erase(own);
  LATHE_REQUIRE(others.empty() || !plan.isProved,
                "with integer activations, its mask cannot depend on the sequence");
  int64_t delay = track.lead - pick.rows->lead;
  Val y = pick.rows->kind == Rows::Kept ? cached(x, pick)
          : pick.rows->kind == Rows::Before
              ? rowsWithin(flow.before, track, 0, pick.rows->lead)
              : rowsWithin(withRecent(flow, delay), track, 0, track.rows);
  return gathered(y, others);
}

Val Step::withRecent(const Flow &flow, int64_t count) {
  if (count <= 0)
    return flow.now;
  const Track &track = flow.tracks[0];
  ownReach = std::max(ownReach, count * rows / track.rows);
  return onLevels(flow.now, [&](Val now, function_ref<Val(Val)> asLevels) {
    int64_t known = std::clamp<int64_t>(track.lead, 0, count);
    Val first =
            zeros(flow.now.dtype(), now.sizes().with(track.axis, track.outer * (count - known))),
        all;
    if (known > 0)
      first = joinedRows(first, rowsWithin(flow.before, track, track.lead - known, known), track);
    memory.carry("rows", asLevels(first), [&](ArrayRef<Val> old) -> Vals {
      all = joinedRows(old[0], now, track);
      return rowsWithin(all, track, track.rows, count);
    });
    return all;
  });
}

Val Step::output(Val x, StringRef name, std::optional<Outcome::Along> &along) {
  const Flow *flow = flowOf(x);
  if (!flow)
    return x;
  if (flow->tracks.empty()) {
    if (llvm::any_of(x.shape(), [&](int64_t size) { return size > 1 && lengths.contains(size); }))
      refuseAhead(flow->blamed,
                  format("it needs all rows, and the output {0} has as many again", quoted(name)));
    return flow->now;
  }
  LATHE_REQUIRE(flow->now,
                "the model cannot be streamed, since the output {0} has the sequence along two "
                "axes\nnote: leave it out with --output",
                quoted(name));
  Track track = flow->tracks[0];
  if (track.length == 1) {
    mlir::Operation *op = x.getDefiningOp();
    summarize(op);
    return flowOf(x)->now;
  }
  if (track.lead < 0)
    refuseAhead(flow->blamed, format("a row of the output {0} needs later ones\nnote: a window "
                                     "must be padded in front, by all but one of its rows",
                                     quoted(name)));
  LATHE_REQUIRE(track.length * rows == track.rows * plan.length,
                "the model cannot be streamed, since the output {0} has {1} rows, which do not "
                "keep pace with the input's {2}",
                quoted(name), track.length, plan.length);
  // Windows that reach over the whole sequence may have been made for its length, as in a scan by
  // doubling.
  if (reaches.lookup(x) >= plan.length - 1)
    plan.room = plan.length;
  along = {track.axis, track.outer};
  track.lead = 0;
  return at(x, {{track, rowsOf(Rows::Now, track)}});
}

} // namespace lathe::stream
