// The orders of axes in which an op can do its work. An order lists a tensor's axes as they lie in
// memory, from the outermost in.
#pragma once

#include "ir/dialect/Computation.h"

namespace lathe {

/// An order for each of an op's data operands, and then for each of its results.
using Arrangement = SmallVector<Ints, 3>;

/// The tensors that an arrangement is about.
Vals arrangedTensors(mlir::Operation *op);
Arrangement asWritten(mlir::Operation *op);

/// The axes of `order` whose size is not 1. Orders that agree in these hold the same bytes.
Ints solidAxes(Val x, IntsRef order);
inline Ints solidAxes(Val x) { return solidAxes(x, range(x.rank())); }

/// If `op` only transposes, though it may be written as a reshape, the permutation.
std::optional<Ints> transposition(mlir::Operation *op);

/// The arrangement of `op` in which its tensor `index` has `order`, if there is one and only one.
std::optional<Arrangement> arrangeBy(mlir::Operation *op, size_t index, IntsRef order);

/// Whether a runtime would have to transpose around `op`, to bring the axes it works along last.
bool worksAgainstTheGrain(mlir::Operation *op, const Arrangement &arrangement);

/// Emits `op` in that arrangement, between transposes from and to its tensors' own orders.
Vals emitArranged(mlir::Operation *op, const Arrangement &arrangement);

} // namespace lathe
