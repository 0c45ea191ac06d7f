// Lets a program that embeds the library stop a long job.
#pragma once

#include <chrono>
#include <functional>

namespace lathe {

/// While one lives, jobs on its thread ask `isWanted` a few times a second whether to stop.
class InterruptScope {
public:
  explicit InterruptScope(std::function<bool()> isWanted);
  InterruptScope(const InterruptScope &) = delete;
  ~InterruptScope();

  /// Refuses if a stop is wanted, and from then on every time. It is cheap, unless `isLast`,
  /// which asks however recently it has.
  static void check(bool isLast = false);

private:
  std::function<bool()> isWanted;
  std::chrono::steady_clock::time_point next;
  bool hasStopped = false;
  InterruptScope *outer;
};

} // namespace lathe
