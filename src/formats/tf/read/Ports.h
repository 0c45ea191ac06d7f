// The inputs and outputs of a module's public functions, whichever reader made it.
#pragma once

#include "format/Selection.h"
#include "ir/dialect/Program.h"

namespace lathe::tf {

/// The names that a selection asks for, those of its state included.
std::vector<std::string> chosenInputs(const Selection &selection);
std::vector<std::string> chosenOutputs(const Selection &selection);
bool isChosenInput(const Selection &selection, StringRef name);

void namePorts(Function function, ArrayRef<std::string> inputs, ArrayRef<std::string> outputs);

/// Gives each input its shape, and cuts at the chosen names that are not yet inputs or outputs.
/// An unknown name is refused with the nearest among the module's and `otherNames`.
void applySelection(mlir::ModuleOp module, const Selection &selection,
                    function_ref<std::vector<std::string>()> otherNames = nullptr);

} // namespace lathe::tf
