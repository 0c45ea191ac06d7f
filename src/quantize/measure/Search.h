// Which layers lose accuracy, and which to keep in float. Layers are numbers in program order.
// Each trial runs the whole model, so their number is bounded, and time stays linear in its size.
#pragma once

#include "support/LLVM.h"

#include <vector>

namespace lathe::quant {

struct Harm {
  /// When only the layers of its group are quantized.
  double error = 0;
  /// How many neighbours were measured at once, itself included.
  int64_t groupSize = 1;
};

/// With fewer `trials` than layers, it measures runs of neighbours, and halves the worst run for as
/// long as trials are left.
std::vector<Harm> measureHarm(int64_t layers, int64_t trials,
                              function_ref<double(IntsRef quantized)> errorOf);

using Suffices = function_ref<bool(IntsRef kept)>;

/// `kept` and the shortest start of the rest of `ranked` that suffices with it. All of `ranked` is
/// taken to suffice, and `kept` alone not to.
Ints extend(Ints kept, IntsRef ranked, Suffices suffices);

/// `kept`, which suffices and has the worst first, less those that it can spare.
Ints prune(Ints kept, int64_t trials, Suffices suffices);

/// The layers by their errors.
Ints worstFirst(ArrayRef<Harm> harms);

/// The layers that take away most squared error for their `prices`, which add up to at most
/// `budget`.
Ints bestBuys(ArrayRef<Harm> harms, IntsRef prices, int64_t budget);

} // namespace lathe::quant
