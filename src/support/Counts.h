// Large numbers, for people.
#pragma once

#include <cstdint>
#include <string>

namespace lathe {

/// "25.6 M", for `count` of 25600000. A unit may follow it without a space.
std::string roundedCount(double count);

/// "1 layer" or "2 layers".
std::string counted(int64_t count, const char *noun);

} // namespace lathe
