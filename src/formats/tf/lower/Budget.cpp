#include "formats/tf/lower/Budget.h"

#include "formats/tf/dialect/Inlining.h"
#include "ir/dialect/Program.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::tf {

/// A loop that is unrolled in full is lowered about a thousand times.
static constexpr int64_t kRepeats = 2000, kSpare = 100'000;

Budget::Budget(mlir::ModuleOp module) : allowed(kSpare + kRepeats * inlinedWeight(module)) {}

void Budget::spend(int64_t weight) {
  spent += weight;
  if (spent > limits::kOperations)
    refuseTooManyOperations();
  if (spent <= allowed)
    return;
  refuse(
      "the model's loops and recursive calls unfold into more than {0} times its size\nnote: {1}",
      kRepeats,
      failed ? format("{0} {1} could not be converted, which may be the cause",
                      printable(failed->getName().stripDialect()),
                      quoted(sourceName(failed->getLoc())))
             : "write recursion as a loop, and keep loops out of other loops' conditions");
}

void Budget::spendOnHidden(int64_t weight) {
  allowed += weight;
  spend(weight);
}

} // namespace lathe::tf
