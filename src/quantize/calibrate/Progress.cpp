#include "quantize/calibrate/Progress.h"

#include "support/Refusal.h"
#include "llvm/Support/raw_ostream.h"

namespace lathe::quant {

Progress::Progress(StringRef task, int64_t total) : task(task), total(total) {
  if (total > 0 && llvm::errs().is_displayed())
    draw();
}

Progress::~Progress() {
  if (drawnWidth > 0)
    llvm::errs() << format("\r{0}\r", std::string(drawnWidth, ' '));
}

void Progress::advance(int64_t steps) {
  constexpr std::chrono::milliseconds kFrame(100);
  done = std::min(done + steps, total);
  if (drawnWidth > 0 && (done == total || std::chrono::steady_clock::now() - drawnAt > kFrame))
    draw();
}

void Progress::draw() {
  constexpr int64_t kWidth = 24;
  std::string bar(kWidth * done / total, '#');
  bar.resize(kWidth, ' ');
  std::string line = format("\r{0} [{1}] {2}/{3}", task, bar, done, total);
  llvm::errs() << line;
  drawnWidth = line.size() - 1;
  drawnAt = std::chrono::steady_clock::now();
}

} // namespace lathe::quant
