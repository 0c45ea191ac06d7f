#pragma once

#include "quantize/samples/Samples.h"
#include "run/Interpreter.h"

namespace lathe::quant {

/// One sample on its way through a program.
struct Run {
  int64_t index;
  Function function;
  Tensors inputs, outputs;
};

/// Runs a program on samples in waves, one sample on each core. With state, they run one by one.
struct Runner {
  /// `inputsOf` and `finish` are called on this thread, in the order of `indices`.
  void run(mlir::ModuleOp program, IntsRef indices) const;

  const Samples &samples;
  function_ref<Tensors(int64_t)> inputsOf;
  /// Takes each wave when it is done.
  function_ref<void(ArrayRef<Run>)> finish;
  /// If set, sees each input and each computed value, on the thread of its sample. The first
  /// argument is that sample's place in the wave, which is below `waveWidth()`.
  function_ref<void(size_t, mlir::Value, const Tensor &)> observe = nullptr;
  /// Whether samples must run one by one in any case.
  bool isSerial = false;
};

size_t waveWidth();

} // namespace lathe::quant
