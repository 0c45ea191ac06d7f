#include "driver/page/Measure.h"

#include "ir/analysis/Work.h"
#include "support/Refusal.h"
#include "verify/Inputs.h"
#include "verify/Recording.h"

#include <chrono>

namespace lathe::page {
namespace {

/// The first of these runs lays the weights out, so there are at least two.
void timeLayers(const Subject &subject, ArrayRef<Tensor> inputs, Measurement &found) {
  using Clock = std::chrono::steady_clock;
  constexpr int kFewestRuns = 2, kMostRuns = 7;
  constexpr std::chrono::seconds kEnough(1);
  llvm::MapVector<mlir::Operation *, double> fastest;
  for (auto end = Clock::now() + kEnough;
       found.runs < kFewestRuns || (found.runs < kMostRuns && Clock::now() < end); ++found.runs)
    subject.run(inputs, 1, [&](Interpreter &interpreter, mlir::Operation &op) {
      auto start = Clock::now();
      interpreter.step(op);
      double seconds = std::chrono::duration<double>(Clock::now() - start).count();
      double &least = fastest.try_emplace(&op, seconds).first->second;
      least = std::min(least, seconds);
    });
  for (auto [op, seconds] : fastest) {
    LayerFigures &layer = found.layers[sourceName(op->getLoc())];
    layer.seconds += seconds;
    op->walk([&](mlir::Operation *inner) { layer.flops += 2 * multiplicationsOf(inner); });
  }
}

/// Only what goes from one layer to another counts, and not the steps in which a reader spells one
/// out.
void weighResults(const Recording &recording, Measurement &found) {
  std::vector<MemoryChart::Step> &steps = found.memory.steps;
  Ints first, last;
  for (const Recording::Entry &entry : recording.entries) {
    std::string name = sourceName(entry.value.getLoc());
    if (entry.value.getDefiningOp() && (steps.empty() || steps.back().name != name))
      steps.push_back({.name = name});
    first.push_back(std::ssize(steps) - 1);
    last.push_back(first.back());
    for (int64_t operand : entry.operands)
      last[operand] = first.back();
  }
  Ints changes(steps.size() + 2);
  for (auto [entry, from, to] : llvm::zip(recording.entries, first, last)) {
    if (llvm::any_of(entry.value.getUsers(), llvm::IsaPred<mlir::func::ReturnOp>))
      to = std::ssize(steps);
    if (from == to)
      continue;
    if (from >= 0)
      found.layers[steps[from].name].resultBytes += entry.bytes;
    changes[std::max<int64_t>(from, 0)] += entry.bytes;
    changes[to + 1] -= entry.bytes;
  }
  int64_t alive = 0;
  for (auto [step, change] : llvm::zip(steps, changes))
    step.bytes = alive += change;
  found.memory.method = "The bytes of the results that are alive at each layer, if the layers run "
                        "in the file's order and no two share memory. A runtime may need less.";
}

/// A layer's error is that of its last result.
void findErrors(const Recording &source, const Recording &written, Measurement &found) {
  llvm::StringMap<std::optional<Counterpart>> matches;
  for (auto [entry, match] : llvm::zip(written.entries, findCounterparts(source, written)))
    if (entry.value.getDefiningOp())
      matches[sourceName(entry.value.getLoc())] = match;
  for (const auto &[name, match] : matches)
    if (auto &known = found.layers[name].counterpart;
        match && (!known || match->error < known->second))
      known.emplace(sourceName(source.entries[match->position].value.getLoc()), match->error);
}

} // namespace

Measurement measure(Subject &written, ArrayRef<Subject> sources, const Inputs &inputs,
                    ArrayRef<Tensor> example) {
  const Subject &first = sources.empty() ? written : sources.front();
  // A writer keeps the order of the ports and their numbers, but not always their names and types.
  std::vector<std::pair<std::string, std::string>> ports;
  for (auto side : {&Subject::inputs, &Subject::outputs})
    for (auto [theirs, own] : llvm::zip(first.*side, written.*side)) {
      ports.emplace_back(theirs.name, own.name);
      own.takeLevelsOf(theirs);
    }
  Pairing pairing(first, written, ports);
  Feed feed;
  std::optional<Recording> after;
  auto record = [&](Feed chosen) {
    feed = std::move(chosen);
    after.emplace(written, feed.b);
  };
  if (isGiven(inputs))
    record(pairing.read(inputs).front()());
  else if (!example.empty())
    record(pairing.feed(example, false));
  else if (auto reason =
               tryOpenSizes([&](int64_t, int64_t extent) { record(pairing.seeded(1, extent, 0)); }))
    refuse("{0}", *reason);

  Measurement found;
  for (const Subject &source : sources) {
    Recording before(source, feed.a);
    findErrors(before, *after, found);
    if (&source == &first)
      found.outputs = pairing.compare(Feed{before.outputs, after->outputs}, ports).outputs;
  }
  timeLayers(written, feed.b, found);
  weighResults(*after, found);
  return found;
}

} // namespace lathe::page
