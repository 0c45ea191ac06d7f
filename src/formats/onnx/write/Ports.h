// The names of a model's inputs and outputs, and of their unknown sizes.
#pragma once

#include "formats/onnx/write/Graph.h"
#include "ir/dialect/Program.h"

namespace lathe::onnx::writer {

/// Refuses ports whose types or names a model cannot have.
void requireWritablePorts(Function function);

/// Gives the ports of `model` the names of those of `function`, which no other tensor then has.
void namePorts(Model &model, Function function);

} // namespace lathe::onnx::writer
