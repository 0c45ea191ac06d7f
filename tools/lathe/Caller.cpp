#include "Caller.h"

#include "lathe/Lathe.h"
#include "support/Refusal.h"

#include <chrono>

namespace lathe {

/// A bar on the standard error, which is gone once it is full.
static void drawProgress(std::string_view task, int64_t done, int64_t total) {
  constexpr int64_t kWidth = 24;
  constexpr std::chrono::milliseconds kFrame(100);
  static std::chrono::steady_clock::time_point drawnAt;
  auto now = std::chrono::steady_clock::now();
  if (done > 0 && done < total && now - drawnAt < kFrame)
    return;
  drawnAt = now;
  std::string bar(kWidth * done / total, '#');
  bar.resize(kWidth, ' ');
  std::string line = format("{0} [{1}] {2}/{3}", task, bar, done, total);
  llvm::errs() << '\r' << line;
  if (done == total)
    llvm::errs() << format("\r{0}\r", std::string(line.size(), ' '));
}

void Caller::prepare(ModelOptions &options) const {
  if (exportModel && options.models.empty())
    options.origin = std::exchange(options.model, exportModel(options.model));
  for (NamedModel &model : options.models)
    if (exportModel)
      model.origin = std::exchange(model.path, exportModel(model.path));
  options.shouldStop = shouldStop;
  if (llvm::errs().is_displayed())
    options.onProgress = drawProgress;
}

void Caller::prepare(CompareOptions &options) const {
  prepare(static_cast<ModelOptions &>(options));
  if (exportModel)
    options.otherOrigin = std::exchange(options.other, exportModel(options.other));
}

void Caller::convert(ConvertOptions options) const {
  prepare(options);
  if (options.verify)
    options.verify->findRuntime = findRuntime;
  llvm::outs() << toText(lathe::convert(options));
}

} // namespace lathe
