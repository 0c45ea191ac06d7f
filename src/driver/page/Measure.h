// What the layers of a written model do in the interpreter. A layer is all ops of one name.
#pragma once

#include "format/Placement.h"
#include "verify/Pairing.h"

namespace lathe::page {

struct LayerFigures {
  double seconds = 0, flops = 0;
  /// Of the results that other layers read.
  int64_t resultBytes = 0;
  /// The source's tensor that its result stands for, and the error against that.
  std::optional<std::pair<std::string, double>> counterpart;
};

struct Measurement {
  llvm::StringMap<LayerFigures> layers;
  /// How often the layers were timed.
  int runs = 0;
  std::vector<OutputPair> outputs;
  /// If each layer's results had bytes of their own.
  MemoryChart memory;
};

/// Errors are against the first of `sources`, and there are none without. A layer is held against
/// whichever is nearest. `example` is for the inputs of `written`, and is used if no `inputs` are
/// given. If that is empty too, they are seeded.
Measurement measure(Subject &written, ArrayRef<Subject> sources, const Inputs &inputs,
                    ArrayRef<Tensor> example);

} // namespace lathe::page
