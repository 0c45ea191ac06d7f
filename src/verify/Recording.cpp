#include "verify/Recording.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "support/Job.h"
#include "verify/Pairing.h"

namespace lathe {
namespace {

using Matches = std::vector<std::optional<Counterpart>>;

/// For each entry of `own`, the nearest of `other` within `limit`. Errors are relative to A's.
Matches findNearest(const Recording &own, const Recording &other, bool isA, double limit) {
  std::map<int64_t, Ints> bySize;
  for (auto [position, entry] : llvm::enumerate(other.entries))
    bySize[entry.sketch.size()].push_back(static_cast<int64_t>(position));
  Matches matches;
  int64_t last = -1;
  for (const Recording::Entry &entry : own.entries) {
    Job::checkInterrupt();
    std::optional<Counterpart> &best = matches.emplace_back();
    // Models mostly keep one order, and an early match lets the others be dropped at a glance.
    IntsRef peers = bySize[entry.sketch.size()];
    size_t start = llvm::upper_bound(peers, last) - peers.begin();
    for (size_t i = 0; i < peers.size() && !(best && best->error == 0); ++i) {
      int64_t position = peers[(start + i) % peers.size()];
      const Sketch &peer = other.entries[position].sketch;
      double most = best ? best->error : limit;
      double error = isA ? entry.sketch.errorOf(peer, most) : peer.errorOf(entry.sketch, most);
      if (best ? error < most : error <= most)
        best = {position, error};
    }
    last = best ? best->position : last;
  }
  return matches;
}

/// The tensors of one model that lead to a difference, and that the other model does not have.
class Strays {
public:
  Strays(const Recording &recording, ArrayRef<mlir::Value> ends, Matches found)
      : entries(recording.entries), matches(std::move(found)), isStray(entries.size()),
        rejoins(entries.size()) {
    for (mlir::Value end : ends)
      if (auto at = recording.positions.find(end); at != recording.positions.end())
        isStray[at->second] = true;
    for (int64_t i = std::ssize(entries); i-- > 0;) {
      isStray[i] = isStray[i] && !matches[i];
      for (int64_t operand : entries[i].operands) {
        isStray[operand] = isStray[operand] || isStray[i];
        rejoins[operand] = rejoins[operand] || rejoins[i] || matches[i];
      }
    }
  }

  /// The first stray that is computed from none, and the few that follow from it one by one. One
  /// that also leads to a match, as a mask may, is likely just another way to say the same. Those
  /// of the least `distanceOf` come before all that.
  Ints firstChain(function_ref<double(const Recording::Entry &)> distanceOf) const {
    constexpr size_t kLongest = 8;
    std::vector<std::tuple<double, bool, int64_t>> firsts;
    for (int64_t i = 0; i < std::ssize(entries); ++i)
      if (isStray[i] &&
          llvm::none_of(entries[i].operands, [&](int64_t operand) { return isStray[operand]; }))
        firsts.emplace_back(distanceOf(entries[i]), rejoins[i], i);
    if (firsts.empty())
      return {};
    Ints chain = {std::get<2>(*llvm::min_element(firsts))};
    for (int64_t i = chain[0]; i < std::ssize(entries) && chain.size() < kLongest; ++i)
      if (isStray[i] && llvm::is_contained(entries[i].operands, chain.back()))
        chain.push_back(i);
    return chain;
  }

  OpName nameOf(int64_t position) const {
    mlir::Value value = entries[position].value;
    mlir::Operation *op = value.getDefiningOp();
    return {op ? kindOf(op) : "input", sourceName(value.getLoc())};
  }

  /// The name of the latest operand of a first stray that is not its own op's, and its match.
  std::optional<std::pair<std::string, int64_t>> before(int64_t position) const {
    std::string own = nameOf(position).name;
    do {
      IntsRef operands = entries[position].operands;
      if (operands.empty())
        return std::nullopt;
      position = *llvm::max_element(operands);
    } while (!matches[position] || nameOf(position).name == own);
    return std::pair(nameOf(position).name, matches[position]->position);
  }

  /// The first of the equal tensors that end in one, such as its views.
  int64_t originOf(int64_t position) const {
    for (const Recording::Entry *entry; (entry = &entries[position])->operands.size() == 1;) {
      if (entries[entry->operands[0]].sketch.errorOf(entry->sketch, 0) > 0)
        break;
      position = entry->operands[0];
    }
    return position;
  }

private:
  ArrayRef<Recording::Entry> entries;
  Matches matches;
  std::vector<bool> isStray, rejoins;
};

} // namespace

Recording::Recording(const Subject &subject, ArrayRef<Tensor> inputs, int calls, bool mayRescale) {
  auto add = [&](mlir::Value value, const Tensor &tensor, const Ints &operands, bool isRandom) {
    std::optional<quant::Grid> grid = gridOf(value);
    positions[value] = std::ssize(entries);
    entries.push_back({value, operands, tensor.byteSize(),
                       Sketch(grid ? realsOf(tensor, *grid) : tensor, mayRescale), isRandom});
  };
  Function function = subject.function;
  outputs = subject.run(inputs, calls, [&](Interpreter &interpreter, mlir::Operation &op) {
    if (&op == &function.front().front())
      for (mlir::Value x : function.getArguments())
        add(x, interpreter.valueOf(x), {}, false);
    Ints operands;
    bool readsState = false, isRandom = false;
    op.walk([&](mlir::Operation *inner) {
      readsState |= isa<ReadOp>(inner);
      isRandom |= isa<RandomOp>(inner);
      for (mlir::Value x : inner->getOperands())
        if (auto known = positions.find(x); known != positions.end()) {
          operands.push_back(known->second);
          isRandom |= entries[known->second].isRandom;
        }
    });
    if ((readsState || isRandom || !operands.empty()) && !isa<ShapeOp>(op))
      interpreter.observer = [&](mlir::Value value, const Tensor &tensor) {
        if (value.getDefiningOp() == &op)
          add(value, tensor, operands, isRandom);
      };
    interpreter.step(op);
    interpreter.observer = nullptr;
  });
}

std::vector<std::optional<Counterpart>> findCounterparts(const Recording &a, const Recording &b) {
  // Unrelated tensors are about 1 apart.
  constexpr double kFarthest = 0.6, kRounding = 1e-5, kMostSlack = 1.5, kMostFading = 1000;
  Matches ofA = findNearest(a, b, true, kFarthest), ofB = findNearest(b, a, false, kFarthest);
  // A step on the way to a tensor may be near it too. Then another one is nearer still, other than
  // the one that it is only rounded or moved from,
  for (auto [entry, match] : llvm::zip(b.entries, ofB)) {
    mlir::Operation *op = entry.value.getDefiningOp();
    bool isCopy = op &&
                  (isa<QuantizeOp, DequantizeOp, CastOp>(op) || op->hasTrait<MovesElements>()) &&
                  !entry.operands.empty() && ofB[entry.operands[0]];
    if (match &&
        (entry.isRandom ||
         (!isCopy &&
          match->error > kMostSlack * ofA[match->position].value_or(*match).error + kRounding)))
      match.reset();
  }
  // or its error is gone in the next tensors that match.
  std::vector<std::optional<double>> ahead(ofB.size());
  for (int64_t i = std::ssize(ofB); i-- > 0;) {
    std::optional<Counterpart> &match = ofB[i];
    if (match && match->error > kMostFading * ahead[i].value_or(1) + 100 * kRounding)
      match.reset();
    for (int64_t operand : b.entries[i].operands)
      ahead[operand] = std::max(ahead[operand], match ? match->error : ahead[i]);
  }
  return ofB;
}

std::optional<Parting> findParting(const Recording &a, ArrayRef<mlir::Value> endsOfA,
                                   const Recording &b, ArrayRef<mlir::Value> endsOfB,
                                   double bound) {
  Strays inA(a, endsOfA, findNearest(a, b, true, bound));
  Strays inB(b, endsOfB, findNearest(b, a, false, bound));
  Ints chainA = inA.firstChain([](const Recording::Entry &) { return 0; });
  // Of several branches that differ, B's must be the one that starts where A's does.
  Ints chainB = inB.firstChain([&](const Recording::Entry &entry) {
    if (chainA.empty())
      return kInfinity;
    const Recording::Entry &first = a.entries[chainA[0]];
    for (int64_t i : first.operands)
      for (int64_t j : entry.operands)
        if (a.entries[i].sketch.errorOf(b.entries[j].sketch, bound) <= bound)
          return std::min(first.sketch.errorOf(entry.sketch, kInfinity),
                          std::numeric_limits<double>::max());
    return kInfinity;
  });
  if (chainA.empty() && chainB.empty())
    return std::nullopt;
  auto errorAt = [&](size_t i, size_t j) -> std::optional<double> {
    const Sketch &x = a.entries[chainA[i]].sketch, &y = b.entries[chainB[j]].sketch;
    return x.size() == y.size() ? std::optional(x.errorOf(y, kInfinity)) : std::nullopt;
  };
  // One model may pad in an op of its own, so the first two tensors of one size are taken. It may
  // also have a bias and a norm behind a layer that the other has folded them into.
  Parting parting;
  size_t atA = 0, atB = 0;
  for (size_t i = 0; i < chainA.size(); ++i)
    for (size_t j = 0; j < chainB.size(); ++j)
      if (errorAt(i, j) && (!parting.error || i + j < atA + atB))
        std::tie(atA, atB, parting.error) = std::tuple(i, j, errorAt(i, j));
  for (size_t i = atA, firstA = atA, firstB = atB; parting.error && i < chainA.size(); ++i)
    for (size_t j = firstB; j < (i == firstA ? chainB.size() : firstB + 1); ++j)
      if (errorAt(i, j).value_or(kInfinity) < *parting.error / 2)
        std::tie(atA, atB, parting.error) = std::tuple(i, j, errorAt(i, j));
  if (!chainA.empty())
    parting.a = inA.nameOf(chainA[atA]);
  if (!chainB.empty())
    parting.b = inB.nameOf(chainB[atB]);
  if (auto last = chainA.empty() ? std::nullopt : inA.before(chainA[0]))
    std::tie(parting.lastInA, parting.lastInB) =
        std::pair(last->first, inB.nameOf(inB.originOf(last->second)).name);
  else if (auto other = chainB.empty() ? std::nullopt : inB.before(chainB[0]))
    std::tie(parting.lastInB, parting.lastInA) =
        std::pair(other->first, inA.nameOf(inA.originOf(other->second)).name);
  // The other model may have that tensor only as a step inside the op that differs.
  for (auto [op, last] : {std::pair(&parting.a, &parting.lastInA), {&parting.b, &parting.lastInB}})
    if (*op && (*op)->name == *last)
      last->clear();
  return parting;
}

} // namespace lathe
