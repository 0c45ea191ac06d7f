#include "ir/build/Bounds.h"

#include "ir/build/Emitter.h"
#include "ir/rewrite/Account.h"
#include "support/Limits.h"
#include "support/Refusal.h"
#include "tensor/Shape.h"

namespace lathe {

bool isWithinLimits(IntsRef shape) {
  int64_t count = 1;
  for (int64_t size : shape)
    if (size != kUnknown && (size < 0 || size > kMaxSize ||
                             llvm::MulOverflow(count, std::max<int64_t>(size, 1), count)))
      return false;
  return count <= limits::kElements && std::ssize(shape) <= limits::kRank;
}

void requireWithinLimits(IntsRef shape) {
  if (isWithinLimits(shape))
    return;
  LATHE_REQUIRE(std::ssize(shape) <= limits::kRank, "a tensor of rank {0} is over the limit of {1}",
                shape.size(), limits::kRank);
  for (int64_t size : shape) {
    LATHE_REQUIRE(size >= 0 || size == kUnknown, "a tensor cannot have the size {0}", size);
    LATHE_REQUIRE(size <= kMaxSize, "the size {0} does not fit in 32 bits", size);
  }
  refuse("a tensor of shape {0} is over the limit of {1} elements", shapeText(shape),
         limits::kElements);
}

void requireAmount(int64_t amount, StringRef what) {
  LATHE_REQUIRE(amount >= -kMaxSize && amount <= kMaxSize, "{0} of {1} does not fit in 32 bits",
                what, amount);
}

void requireFewToUnroll(int64_t count, StringRef things) {
  constexpr int64_t kMost = 8192;
  LATHE_REQUIRE(count <= kMost, "it would take ops for each of {0} {1}, over the limit of {2}",
                count, things, kMost);
  Account::Budget &budget = Account::of(Emitter::current().context()).unrolledPlaces;
  LATHE_REQUIRE(budget.pay(static_cast<double>(std::max<int64_t>(count, 0))),
                "the model would take ops for each of more than {0} {1}", budget.total, things);
}

} // namespace lathe
