// Large numbers, for people.
#pragma once

#include <string>

namespace lathe {

/// "25.6 M", for `count` of 25600000. A unit may follow it without a space.
std::string roundedCount(double count);

} // namespace lathe
