#pragma once

#include "driver/Targets.h"

namespace lathe {

/// Takes a program that was just read through all that `convert` does with default options, up to
/// where the writer makes its first file, and refuses as that would. It leaves the program legal.
void rehearse(Program &program, const TargetKind &kind);

} // namespace lathe
