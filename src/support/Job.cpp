#include "support/Job.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/Signals.h"

#include <mutex>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace lathe {

static thread_local Job *innermost = nullptr;
static std::mutex counting;
static int running = 0;

Job::Job(OnProgress onProgress, std::function<bool()> shouldStop)
    : onProgress(std::move(onProgress)), shouldStop(std::move(shouldStop)),
      outer(std::exchange(innermost, this)) {
#ifndef _WIN32
  [[maybe_unused]] static int registered =
      pthread_atfork([] { counting.lock(); }, [] { counting.unlock(); },
                     [] {
                       counting.unlock();
                       // LLVM's pool does not survive a fork, and work given to it would never end.
                       llvm::parallel::strategy = llvm::hardware_concurrency(1);
                     });
#endif
  std::scoped_lock lock(counting);
  ++running;
}

Job::~Job() {
  innermost = outer;
  std::scoped_lock lock(counting);
  // LLVM takes over the signals to remove temporary files, of which the last job leaves none.
  if (--running == 0)
    llvm::sys::unregisterHandlers();
}

void Job::checkInterrupt(bool isLast) {
  Job *job = innermost;
  if (!job || !job->shouldStop)
    return;
  if (auto now = std::chrono::steady_clock::now(); isLast || now >= job->nextCheck) {
    job->nextCheck = now + std::chrono::milliseconds(100);
    job->hasStopped = job->hasStopped || job->shouldStop();
  }
  if (job->hasStopped)
    throw Interrupted();
}

void Job::reportProgress(StringRef task, int64_t done, int64_t total) {
  if (innermost && innermost->onProgress)
    innermost->onProgress(task, done, total);
}

void Job::addInput(llvm::sys::fs::UniqueID file) {
  if (innermost)
    innermost->inputs.insert(file);
}

void Job::requireNoInput(StringRef path) {
  if (llvm::sys::fs::UniqueID file;
      innermost && !llvm::sys::fs::getUniqueID(path, file) && innermost->inputs.contains(file))
    throw UsageError(format("writing {0} would replace the model or another input", quoted(path)));
}

} // namespace lathe
