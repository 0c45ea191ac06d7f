#pragma once

#include "quantize/samples/Samples.h"
#include "run/Cores.h"
#include "run/Interpreter.h"

namespace lathe::quant {

/// One sample on its way through a program.
struct Run {
  int64_t index;
  /// Samples that run at once differ in this, which is below `coreCount()`.
  size_t place;
};

/// Runs a program on samples, one on each core. With state, they run one by one.
struct Runner {
  /// `inputsOf`, `finish` and `pause` are called on this thread, in the order of `indices`.
  void run(mlir::ModuleOp program, IntsRef indices) const;

  const Samples &samples;
  function_ref<Tensors(int64_t)> inputsOf;
  /// Takes the outputs of each sample.
  function_ref<void(int64_t, const Tensors &)> finish;
  /// If set, sees each input and each computed value, on the thread of its sample. Each value is
  /// seen in the order of the samples, or at once in that of their places.
  function_ref<void(Run, mlir::Value, const Tensor &)> observe = nullptr;
  /// Whether samples must run one by one in any case.
  bool isSerial = false;
  /// If set, is called before the places go to other samples, or to later ops.
  function_ref<void()> pause = nullptr;
  /// As the interpreter has it.
  bool isRough = false;
};

} // namespace lathe::quant
