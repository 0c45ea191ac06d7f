// --input and --output for a format that is parsed into MLIR functions.
#pragma once

#include "format/read/InnerTensors.h"

namespace lathe {

/// Names the arguments and results of a function of any dialect, as those of a program are named.
void namePorts(Function function, ArrayRef<std::string> inputs, ArrayRef<std::string> outputs);
/// The names of its arguments and results, or "arg0" and "result0". Each is numbered by its place.
Boundary portsOf(Function function);

bool takesOtherThanNumbers(Function function);

/// Gives the functions the chosen inputs and outputs, and each input its shape. An input that holds
/// no numbers is refused, unless there is an `onOthers`, which sees each function with
/// such an input or output before the cut.
void cutFunctions(ArrayRef<Function> functions, const Selection &selection,
                  const CalleeOf &calleeOf = nullptr, ArrayRef<std::string> otherNames = {},
                  function_ref<void(const Boundary &, InnerTensors &)> onOthers = nullptr);

} // namespace lathe
