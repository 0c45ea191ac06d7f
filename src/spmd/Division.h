#pragma once

#include "ir/dialect/Computation.h"
#include "ir/dialect/Mesh.h"

namespace lathe::spmd {

/// A way to divide an op's work: for each of its factors, the mesh axes that share it.
class Division {
public:
  Division(Computation op, const Mesh &mesh);

  /// Takes over as much of a tensor's layout as the op allows and earlier ones left free.
  void adopt(const Factors::Axes &tensor, const Layout &layout);
  /// Puts the mesh axes `spare`, if they are free, on the largest parallel factor that is whole.
  void place(IntsRef spare);

  /// Adds mesh axes to those of `factor`, if the op allows it.
  bool append(int64_t factor, IntsRef more);

  Layout layoutOf(const Factors::Axes &tensor) const;
  /// The mesh axes along which devices hold partial results, and how those combine.
  Ints partialAxes() const;
  Combiner combiner() const;
  /// The axis over which a partial result is scattered as it is combined, on its way to `goal`.
  std::optional<int64_t> scatteredAxis(size_t result, const Layout &goal) const;
  /// Whether a device needs parts of other devices' blocks to compute its own.
  bool exchanges() const;

  Computation op;
  const Mesh *mesh;
  Factors factors;
  SmallVector<Ints, 4> axes;

private:
  bool allows(int64_t factor, int64_t count) const;
  void assign(int64_t factor, IntsRef wanted);

  Ints used;
};

/// XLA's collectives drop NaN from a max or a min.
bool mayLoseNan(Combiner combiner, DType dtype);

/// The op's block of results, partial along `partialAxes`, from its operands' blocks.
Vals emitBlock(const Division &division, Vals operands);

} // namespace lathe::spmd
