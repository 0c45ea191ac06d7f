#include "support/Counts.h"

#include "support/Refusal.h"

namespace lathe {

std::string roundedCount(double count) {
  if (count < 1000)
    return format("{0:F0} ", count);
  StringRef prefixes = "kMGT";
  for (count /= 1000; count >= 1000 && prefixes.size() > 1; count /= 1000)
    prefixes = prefixes.drop_front();
  return format("{0:F1} {1}", count, prefixes.take_front());
}

std::string counted(int64_t count, const char *noun) {
  return format("{0} {1}{2}", count, noun, count == 1 ? "" : "s");
}

} // namespace lathe
