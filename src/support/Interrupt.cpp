#include "support/Interrupt.h"

#include "support/Refusal.h"

namespace lathe {

static thread_local InterruptScope *innermost = nullptr;

InterruptScope::InterruptScope(std::function<bool()> isWanted)
    : isWanted(std::move(isWanted)), outer(std::exchange(innermost, this)) {}

InterruptScope::~InterruptScope() { innermost = outer; }

void InterruptScope::check(bool isLast) {
  InterruptScope *scope = innermost;
  if (!scope)
    return;
  if (auto now = std::chrono::steady_clock::now(); isLast || now >= scope->next) {
    scope->next = now + std::chrono::milliseconds(100);
    scope->hasStopped = scope->hasStopped || scope->isWanted();
  }
  LATHE_REQUIRE(!scope->hasStopped, "interrupted");
}

} // namespace lathe
