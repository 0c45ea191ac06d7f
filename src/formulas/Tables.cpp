#include "formulas/Tables.h"

#include "formulas/Search.h"
#include "ir/ops/Kernels.h"

namespace lathe {

LookupTable LookupTable::of(const Tensor &keys, const Tensor &values, IntsRef ignored) {
  LATHE_REQUIRE((keys.dtype() == DType::I32 || keys.dtype() == DType::I64) && keys.rank() == 1 &&
                    values.rank() > 0 && values.dim(0) == keys.dim(0),
                "a table cannot have the keys {0} and the values {1}", typeText(keys),
                typeText(values));
  Ints all = keys.toVector<int64_t>(), order = range(all.size());
  llvm::erase_if(order, [&](int64_t place) { return llvm::is_contained(ignored, all[place]); });
  llvm::sort(order, [&](int64_t a, int64_t b) { return all[a] < all[b]; });
  auto repeats = [&](int64_t a, int64_t b) {
    LATHE_REQUIRE(all[a] != all[b] ||
                      takeAlong(values, 0, {a}).bytes() == takeAlong(values, 0, {b}).bytes(),
                  "its table has two values for the key {0}", all[a]);
    return all[a] == all[b];
  };
  order.erase(llvm::unique(order, repeats), order.end());
  return {constant(takeAlong(keys, 0, order)), constant(takeAlong(values, 0, order))};
}

/// For each of `ids`, the only place among `keys` where it could be.
static Val placesAmong(Val keys, Val ids) {
  // Keys that fill a quarter of their range need no search.
  constexpr uint64_t kSparsest = 4;
  Ints sorted = keys.constant().toVector<int64_t>();
  uint64_t span = static_cast<uint64_t>(sorted.back()) - static_cast<uint64_t>(sorted.front());
  if (span / kSparsest >= sorted.size()) {
    Val below = insertionPoints(expandAxes(keys, {0}), reshape(ids, {1, ids.sizes().product()}),
                                Binary::Less);
    return reshape(min(below, sorted.size() - 1), ids.sizes());
  }
  Val offsets = cast(min(max(ids, sorted.front()), sorted.back()) - sorted.front(), DType::I32);
  if (span + 1 == sorted.size())
    return offsets;
  std::vector<int32_t> places(span + 1);
  for (auto [place, key] : llvm::enumerate(sorted))
    places[key - sorted.front()] = static_cast<int32_t>(place);
  return gather(constant(Tensor::of<int32_t>(places)), offsets);
}

Val LookupTable::find(Val ids, Val fallback) const {
  LATHE_REQUIRE(ids.dtype() == keys.dtype(), "a table of {0} keys cannot look up {1}",
                nameOf(keys.dtype()), typeText(ids.spec()));
  if (keys.dim(0) == 0)
    return broadcast(fallback, join(ids.sizes(), values.sizes().sub(1)));
  Val places = placesAmong(keys, ids), found = gather(values, places);
  return select(expandAxes(equal(gather(keys, places), ids), range(ids.rank(), found.rank())),
                found, fallback);
}

} // namespace lathe
