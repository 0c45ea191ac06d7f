#include "formulas/Merge.h"

#include "ir/build/Build.h"

namespace lathe {

Vals Merge::operator()(ArrayRef<Val> earlier, ArrayRef<Val> later) const {
  if (!combiner) {
    Vals merged = function(join(earlier, later));
    LATHE_REQUIRE(merged.size() == earlier.size(), "the body gives {0} results, not {1}",
                  merged.size(), earlier.size());
    return merged;
  }
  Vals merged;
  for (auto [a, b] : llvm::zip_equal(earlier, later))
    merged.push_back(combine(*combiner, a, b));
  return merged;
}

Vals mapEach(ArrayRef<Val> xs, function_ref<Val(Val)> function) {
  Vals results;
  for (Val x : xs)
    results.push_back(function(x));
  return results;
}

Vals interleaved(ArrayRef<Val> left, ArrayRef<Val> right) {
  Vals pairs;
  for (auto [a, b] : llvm::zip(left, right))
    pairs.append({a, b});
  return pairs;
}

} // namespace lathe
