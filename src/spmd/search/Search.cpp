#include "spmd/search/Search.h"

#include "spmd/search/Problem.h"

namespace lathe::spmd {

namespace {

/// A few seconds of one core. A limit on memory may take four times as much in each round.
constexpr double kEffort = 2e9;
constexpr size_t kMostRounds = 12;
constexpr double kMargin = 0.005;

/// A limit holds at each moment, but the solver takes one sum. So it gets the mean over the moments
/// that have been too full, with a limit that each plan that is emitted corrects.
Solution fit(const Problem &problem, Solution last, int64_t memory,
             function_ref<Plan(const Picks &)> emit) {
  Plan plan = emit(last.picks);
  auto rank = [&] { return std::pair(std::max(plan.peakBytes, memory), plan.cost); };
  auto least = rank();
  if (plan.peakBytes <= memory)
    return last;
  Solution best = last;
  Costs weights;
  double spent = 0;
  for (size_t round = 0; round < kMostRounds; ++round) {
    double share = static_cast<double>(memory) / static_cast<double>(plan.peakBytes);
    // Where rounds are dear, it aims a little lower so as to need fewer.
    if (share < 1 && spent > kEffort)
      share *= 1 - kMargin * static_cast<double>(round);
    Costs held = problem.bytesOverTime(last.picks);
    double allowed = share * *llvm::max_element(held);
    for (double &bytes : held)
      bytes = std::max(bytes - allowed, 0.0);
    weights.resize(held.size());
    for (double excess = llvm::sum_of(held); auto [weight, over] : llvm::zip(weights, held))
      weight += over > 0 ? over / excess : 0;

    Choices bytes = problem.meanBytes(weights);
    Effort effort{4 * kEffort};
    Solution next = minimizeWithin(problem.costs, bytes, share * bytes.costOf(last.picks), effort);
    spent += 4 * kEffort - effort.left;
    if (next.picks == last.picks && share >= 1)
      break;
    last = next;
    plan = emit(last.picks);
    if (rank() < least)
      std::tie(least, best) = std::pair(rank(), last);
    if (spent > (least.first <= memory ? 2 : 16) * kEffort)
      break;
  }
  return best;
}

} // namespace

double search(Function function, const Mesh &mesh, const Pins &pins, std::optional<int64_t> memory,
              Decisions &decisions) {
  const Layouts given = decisions.layouts;
  Problem problem(function, mesh, pins, given);
  Effort effort{kEffort};
  Solution best = minimize(problem.costs, effort);
  // The solver's own bound under a limit rests on an estimate of the bytes.
  double bound = best.bound;
  if (memory)
    best = fit(problem, best, *memory, [&](const Picks &picks) {
      problem.decide(picks, decisions);
      Program scratch = createProgram(function.getContext());
      return partitionFunction(function, mesh, pins, decisions, memory, *scratch);
    });
  problem.decide(best.picks, decisions);
  best.bound = bound;
  return best.isProved() ? 0 : 1 - best.bound / best.cost;
}

} // namespace lathe::spmd
