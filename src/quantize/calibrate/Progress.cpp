#include "quantize/calibrate/Progress.h"

#include "support/Job.h"

namespace lathe::quant {

void Progress::advance(int64_t steps) {
  if (done == total)
    return;
  done = std::min(done + steps, total);
  Job::reportProgress(task, done, total);
}

} // namespace lathe::quant
