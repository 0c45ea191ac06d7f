#pragma once

#include "driver/Formats.h"

namespace lathe {

/// Takes a program that was just read through all that `convert` does with default options, up to
/// where the writer makes its first file, and refuses as that would.
std::optional<Forecast> rehearse(Program &program, const TargetKind &kind, DeviceKind device);
/// The same for a copy, with any refusal as data. It names neither the target nor the device.
Survey::Outlook outlookOf(mlir::ModuleOp program, const TargetKind &kind, DeviceKind device);

} // namespace lathe
