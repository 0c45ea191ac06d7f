// The search only estimates, so its best choices are planned in full.
#include "formats/tflite/devices/micro/Fit.h"

#include "formats/tflite/devices/micro/Arena.h"
#include "formats/tflite/devices/micro/Search.h"
#include "formats/tflite/graph/InPlace.h"
#include "formats/tflite/graph/Restore.h"
#include "support/Job.h"

namespace lathe::tflite::writer::micro {
namespace {

constexpr double kMostAddedWork = 0.15;
/// Strips make a file larger and harder to read, so they must gain this much.
constexpr double kLeastGain = 1.1;
constexpr size_t kMostPlans = 6;

struct Planned {
  Graph graph;
  Plan plan;
  int64_t bytes = 0;
  double addedWork = 0;
};

Planned planned(Graph graph, const Strips &strips, const Choice &choice, bool overlaps) {
  Job::checkInterrupt();
  graph.subgraphs[0] = strips.apply(choice.runs);
  for (Subgraph &subgraph : graph.subgraphs) {
    guardSharedBytes(subgraph);
    mergeIndexConstants(subgraph);
  }
  Plan plan = planArena(graph, overlaps);
  int64_t bytes = arenaBytes(graph, plan);
  return {std::move(graph), std::move(plan), bytes, choice.addedWork};
}

double bytesOf(const Choice &choice) {
  return static_cast<double>(choice.peakBytes + choice.addedBytes);
}

/// The few with the least `key`, among those for which it is finite.
std::vector<Choice> bestBy(std::vector<Choice> choices, function_ref<double(const Choice &)> key) {
  llvm::erase_if(choices, [&](const Choice &choice) { return std::isinf(key(choice)); });
  std::ranges::sort(choices, {},
                    [&](const Choice &one) { return std::pair(key(one), one.addedBytes); });
  choices.resize(std::min(choices.size(), kMostPlans));
  return choices;
}

Planned bestPlan(const Graph &graph, std::optional<int64_t> limit, bool optimizes) {
  Strips strips(graph.subgraphs[0]);
  Planned best = planned(graph, strips, {}, optimizes);
  if (!optimizes || (limit && best.bytes <= *limit))
    return best;
  std::vector<Choice> all = findChoices(strips);
  std::vector<Choice> usual = bestBy(all, [](const Choice &one) {
    return one.addedWork <= kMostAddedWork ? bytesOf(one) * (1 + one.addedWork) : INFINITY;
  });
  if (!limit) {
    double price = static_cast<double>(best.bytes) / kLeastGain;
    for (const Choice &choice : usual) {
      Planned next = planned(graph, strips, choice, true);
      if (double own = static_cast<double>(next.bytes) * (1 + next.addedWork); own < price) {
        price = own;
        best = std::move(next);
      }
    }
    return best;
  }
  // Those that are tried for any limit come last, so that the least which a refusal names will do.
  auto room = static_cast<double>(*limit - keptBytes(graph));
  std::vector<Choice> likely = bestBy(
      all, [&](const Choice &one) { return bytesOf(one) <= room ? one.addedWork : INFINITY; });
  std::vector<Choice> smallest = bestBy(all, bytesOf);
  for (const Choice &choice : llvm::concat<Choice>(likely, usual, smallest))
    if (best.bytes > *limit)
      if (Planned next = planned(graph, strips, choice, true); next.bytes < best.bytes)
        best = std::move(next);
  return best;
}

} // namespace

int64_t fitArena(Graph &graph, std::optional<int64_t> limit, bool optimizes) {
  Planned best = bestPlan(graph, limit, optimizes);
  LATHE_REQUIRE(!limit || best.bytes <= *limit,
                "the model does not fit an arena of {0} bytes; the least that was found is {1}\n"
                "note: smaller inputs take less, and so does int8 in place of floats",
                *limit, best.bytes);
  graph = std::move(best.graph);
  best.plan.record(graph);
  return best.bytes;
}

} // namespace lathe::tflite::writer::micro
