#include "quantize/measure/Search.h"

#include "quantize/calibrate/Progress.h"
#include "tensor/Shape.h"
#include "llvm/ADT/DenseSet.h"

#include <queue>

namespace lathe::quant {
namespace {

Ints without(IntsRef all, IntsRef some) {
  llvm::DenseSet<int64_t> excluded(some.begin(), some.end());
  return Ints(llvm::make_filter_range(all, [&](int64_t at) { return !excluded.contains(at); }));
}

/// Single layers if there are trials for all, or else so many runs that half the trials are left.
int64_t countRuns(int64_t layers, int64_t trials) { return layers <= trials ? layers : trials / 2; }

} // namespace

std::vector<Harm> measureHarm(int64_t layers, int64_t trials,
                              function_ref<double(IntsRef)> errorOf) {
  Progress progress("measuring layers", std::min(layers, trials));
  std::vector<Harm> harms(layers);
  std::priority_queue<std::tuple<double, int64_t, int64_t>> runs;
  auto measure = [&](int64_t begin, int64_t end) {
    double error = errorOf(range(begin, end));
    std::fill(harms.begin() + begin, harms.begin() + end, Harm{error, end - begin});
    if (end - begin > 1)
      runs.emplace(error, begin, end);
    --trials;
    progress.advance();
  };
  for (int64_t run = 0, count = countRuns(layers, trials); run < count; ++run)
    measure(run * layers / count, (run + 1) * layers / count);
  while (!runs.empty() && trials >= 2) {
    auto [error, begin, end] = runs.top();
    runs.pop();
    measure(begin, (begin + end) / 2);
    measure((begin + end) / 2, end);
  }
  return harms;
}

static Ints greatestFirst(int64_t count, function_ref<double(int64_t)> valueOf) {
  Ints ranked = range(count);
  llvm::sort(ranked, [&](int64_t a, int64_t b) {
    return std::pair(-valueOf(a), a) < std::pair(-valueOf(b), b);
  });
  return ranked;
}

Ints worstFirst(ArrayRef<Harm> harms) {
  return greatestFirst(std::ssize(harms), [&](int64_t layer) { return harms[layer].error; });
}

Ints bestBuys(ArrayRef<Harm> harms, IntsRef prices, int64_t budget) {
  auto worthOf = [&](int64_t layer) {
    auto [error, groupSize] = harms[layer];
    return error * error / static_cast<double>(groupSize * prices[layer]);
  };
  Ints bought;
  // An op without weights is free in bytes, but not in time.
  for (int64_t layer : greatestFirst(std::ssize(harms), [&](int64_t layer) {
         return prices[layer] > 0 ? worthOf(layer) : 0;
       }))
    if (prices[layer] > 0 && prices[layer] <= budget) {
      bought.push_back(layer);
      budget -= prices[layer];
    }
  return bought;
}

Ints extend(Ints kept, IntsRef ranked, Suffices suffices) {
  Ints rest = without(ranked, kept);
  Progress progress("keeping layers in float", 2 * std::bit_width(rest.size()));
  auto with = [&](size_t count) { return Ints(join(kept, ArrayRef(rest).take_front(count))); };
  // Error need not fall with each layer, so short starts get their chance first.
  size_t tooFew = 0, enough = rest.size();
  while (tooFew + 1 < enough) {
    size_t count = std::min(2 * tooFew + 1, (tooFew + enough) / 2);
    (suffices(with(count)) ? enough : tooFew) = count;
    progress.advance();
  }
  return with(enough);
}

Ints prune(Ints kept, int64_t trials, Suffices suffices) {
  const Ints harmlessFirst(llvm::reverse(kept));
  int64_t size = std::ssize(kept);
  Progress progress("sparing layers", std::min(size, trials));
  std::queue<IntsRef> runs;
  for (int64_t run = 0, count = countRuns(size, trials); run < count; ++run)
    runs.push(
        ArrayRef(harmlessFirst).take_front((run + 1) * size / count).slice(run * size / count));
  for (; !runs.empty() && trials > 0; runs.pop(), --trials) {
    IntsRef run = runs.front();
    if (Ints fewer = without(kept, run); suffices(fewer)) {
      kept = fewer;
    } else if (run.size() > 1) {
      runs.push(run.take_front(run.size() / 2));
      runs.push(run.drop_front(run.size() / 2));
    }
    progress.advance();
  }
  return kept;
}

} // namespace lathe::quant
