// Layouts in a model, and the collectives of a partitioned one. MeshOps.td says what each computes.
#pragma once

#include "ir/dialect/Mesh.h"
#include "ir/dialect/Ops.h"

#define GET_OP_CLASSES
#include "ir/MeshOps.h.inc"

namespace lathe {

/// Says how a model wants `x` laid out, in the syntax of --shard and --mesh.
Val withLayout(Val x, StringRef layout, StringRef mesh = "");
Val withLayoutOf(Val x, Val model);
/// Takes all of those out, for a program that stays whole.
void dropLayouts(mlir::Operation *root);

Val toBlocks(Val x, const Mesh &mesh, const Layout &layout);
Val fromBlocks(Val x, const Mesh &mesh, const Layout &layout);
/// The layout that one of those two has, on its own mesh.
Layout layoutOfBlocks(mlir::Operation *op);

Val deviceId();
/// This device's place among those that differ along `axes`, as an int32 scalar.
Val positionAlong(const Mesh &mesh, IntsRef axes);
Val allReduce(Combiner combiner, Val x, const Mesh &mesh, IntsRef axes);
Val allGather(Val x, int64_t joined, const Mesh &mesh, IntsRef axes);
Val reduceScatter(Combiner combiner, Val x, int64_t split, const Mesh &mesh, IntsRef axes);
Val allToAll(Val x, int64_t split, int64_t joined, const Mesh &mesh, IntsRef axes);
Val permute(Val x, IntsRef sources, const Mesh &mesh, IntsRef axes);

bool isCollective(mlir::Operation *op);
/// Of a collective, `to_blocks` or `from_blocks`. Its axes have no names.
Mesh meshOf(mlir::Operation *op);
/// The axes of that mesh that a collective works along.
IntsRef meshAxesOf(mlir::Operation *collective);
/// The groups of devices that a collective works within.
std::vector<Ints> groupsOf(mlir::Operation *collective);

void registerMeshOps(LatheDialect &dialect);

} // namespace lathe
