#pragma once

#include "lathe/Options.h"
#include "support/LLVM.h"

namespace lathe {

/// What --device calls each.
constexpr std::pair<StringRef, DeviceKind> kDevices[] = {{"cpu", DeviceKind::Cpu},
                                                         {"gpu", DeviceKind::Gpu},
                                                         {"micro", DeviceKind::Micro},
                                                         {"ethos-u", DeviceKind::EthosU}};

inline bool isMicrocontroller(DeviceKind device) {
  return device == DeviceKind::Micro || device == DeviceKind::EthosU;
}

} // namespace lathe
