// One signature of a model, to be run beside another model's.
#pragma once

#include "ir/dialect/Program.h"
#include "quantize/activations/Grid.h"
#include "run/Interpreter.h"

namespace lathe {

/// What the integers of `value` stand for, if the program says.
std::optional<quant::Grid> gridOf(mlir::Value value);

/// An input or an output, with what its numbers and axes mean.
struct End : Port {
  /// Takes its floats to be the levels of a quantized partner, as those of an ncnn port are.
  /// Returns whether the two are such a pair.
  bool takeLevelsOf(const End &other) {
    bool isMixed = other.grid && !grid && isFloat(spec.dtype);
    grid = isMixed ? other.grid : grid;
    return isMixed;
  }

  std::optional<quant::Grid> grid;
  bool hasChannelsFirst = false;
  /// Whether a random op may reach it.
  bool isRandom = false;
  /// Whether its integers count or measure something, where others name a class or a place.
  bool holdsAmounts = false;
};

class Subject {
public:
  /// Takes a copy of `function`. `state` has the initial values of its last inputs, whose next
  /// values are its last outputs.
  explicit Subject(Function function, ArrayRef<NamedTensor> state = {});

  bool hasState() const;
  /// The outputs of the last of so many calls in a row. `step` runs each op of that call.
  Tensors run(ArrayRef<Tensor> given, int calls = 1,
              function_ref<void(Interpreter &, mlir::Operation &)> step = nullptr) const;

  Program program;
  Function function;
  /// Without the state.
  std::vector<End> inputs, outputs;

private:
  Tensors state;
  /// Copies of it start from the initial variables, and share its weights.
  Interpreter fresh;
};

} // namespace lathe
