#include "run/Cores.h"

#include "llvm/Support/Parallel.h"
#include "llvm/Support/SaveAndRestore.h"

namespace lathe {

size_t coreCount() { return llvm::parallel::strategy.compute_thread_count(); }

static thread_local bool hasTask = false;

bool isOneOfMany() { return hasTask; }

void onAllCores(size_t count, function_ref<void(size_t)> run) {
  // Its kernels then use them all.
  if (count == 1)
    return run(0);
  std::vector<std::exception_ptr> failures(count);
  llvm::parallelFor(0, count, [&](size_t place) {
    llvm::SaveAndRestore busy(hasTask, true);
    try {
      run(place);
    } catch (...) {
      failures[place] = std::current_exception();
    }
  });
  for (const std::exception_ptr &failure : failures)
    if (failure)
      std::rethrow_exception(failure);
}

} // namespace lathe
