#pragma once

#include "support/LLVM.h"
#include "llvm/Support/FileSystem/UniqueID.h"

#include <chrono>
#include <functional>
#include <set>

namespace lathe {

/// One call of the library, on this thread and while this lives.
class Job {
public:
  using OnProgress = std::function<void(std::string_view, int64_t, int64_t)>;

  /// Either function may be null.
  explicit Job(OnProgress onProgress = nullptr, std::function<bool()> shouldStop = nullptr);
  Job(const Job &) = delete;
  ~Job();

  /// Whether `shouldStop` has said yes. The refusal that follows may be reworded on its way out.
  bool isInterrupted() const { return hasStopped; }

  /// Throws Interrupted if a stop is wanted, and from then on every time. It asks only a few times
  /// a second, unless `isLast`.
  static void checkInterrupt(bool isLast = false);

  static void reportProgress(StringRef task, int64_t done, int64_t total);

  /// Notes a file that is read, and so must not be replaced. A model may be many files, and an
  /// output may bring others beside it.
  static void addInput(llvm::sys::fs::UniqueID file);
  /// Throws a UsageError if `path` is such a file.
  static void requireNoInput(StringRef path);

private:
  OnProgress onProgress;
  std::function<bool()> shouldStop;
  std::chrono::steady_clock::time_point nextCheck;
  bool hasStopped = false;
  std::set<llvm::sys::fs::UniqueID> inputs;
  Job *outer;
};

} // namespace lathe
