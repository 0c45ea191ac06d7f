// The inner tensors of one call. Formats keep neither names nor layouts, and optimizers merge
// layers, so the tensors of two models are matched by their values.
#pragma once

#include "lathe/Compare.h"
#include "verify/Sketch.h"
#include "verify/Subject.h"

namespace lathe {

struct Recording {
  struct Entry {
    mlir::Value value;
    /// The positions of the entries that it is computed from.
    Ints operands;
    int64_t bytes;
    /// Of its reals, if it is quantized.
    Sketch sketch;
    /// Whether random numbers have gone into it.
    bool isRandom;
  };

  /// Records the last of so many calls. `mayRescale` is as for a Sketch.
  Recording(const Subject &subject, ArrayRef<Tensor> inputs, int calls = 1,
            bool mayRescale = false);

  /// The inputs, and outside loops and branches all that depends on their values, on state or on
  /// random numbers.
  std::vector<Entry> entries;
  llvm::DenseMap<mlir::Value, int64_t> positions;
  Tensors outputs;
};

/// A tensor of the other model, and the relative error between the two.
struct Counterpart {
  int64_t position;
  double error;
};

/// For each entry of `b`, the entry of `a` that it stands for, if there is one.
std::vector<std::optional<Counterpart>> findCounterparts(const Recording &a, const Recording &b);

/// Goes back from outputs that differ, as far as no tensor of the other model is within `bound`.
/// The kinds of its ops are the hub's. Nothing if both models have these outputs' values somewhere.
std::optional<Parting> findParting(const Recording &a, ArrayRef<mlir::Value> endsOfA,
                                   const Recording &b, ArrayRef<mlir::Value> endsOfB, double bound);

} // namespace lathe
