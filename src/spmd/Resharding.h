#pragma once

#include "ir/build/Val.h"
#include "ir/dialect/Mesh.h"

namespace lathe::spmd {

/// The way from one layout of a tensor to another.
class Resharding {
public:
  Resharding(const Mesh &mesh, IntsRef shape, Layout from, const Layout &to);

  /// How many elements reach each device.
  double elements() const { return moved; }
  /// In the units of Cost.h.
  double cost(DType dtype) const;
  bool gathers() const;
  Val emit(Val block) const;

private:
  enum class Kind : uint8_t { Slice, Gather, AllToAll, Permute };
  struct Step {
    Kind kind;
    /// The tensor's axis that is divided, and the one that is joined.
    int64_t split, joined;
    /// The mesh axes that come or go.
    Ints axes;
    Layout before, after;
  };

  bool addStep(const Layout &to);
  void add(Kind kind, int64_t split, int64_t joined, IntsRef axes, Layout after);
  bool nests(int64_t axis, IntsRef outer, IntsRef all) const;
  Ints sourcesFor(const Step &step) const;

  const Mesh &mesh;
  Ints shape;
  Layout now;
  SmallVector<Step, 2> steps;
  double moved = 0;
};

/// `x` padded along `axis` to a multiple of `count`.
Val padToMultiple(Val x, int64_t axis, int64_t count);

} // namespace lathe::spmd
