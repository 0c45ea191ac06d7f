// Layouts in a model, and the collectives of a partitioned one. MeshOps.td says what each computes.
#pragma once

#include "ir/dialect/Mesh.h"
#include "ir/dialect/Ops.h"

#define GET_OP_CLASSES
#include "ir/MeshOps.h.inc"

namespace lathe {

/// Says how a model wants `x` laid out, in the syntax of --shard and --mesh.
Val withLayout(Val x, StringRef layout, StringRef mesh = "");
/// Takes all of those out, for a program that stays whole.
void dropLayouts(mlir::Operation *root);

Val deviceId();
Val allReduce(Combiner combiner, Val x, const Mesh &mesh, IntsRef axes);
Val allGather(Val x, int64_t joined, const Mesh &mesh, IntsRef axes);
Val reduceScatter(Combiner combiner, Val x, int64_t split, const Mesh &mesh, IntsRef axes);
Val allToAll(Val x, int64_t split, int64_t joined, const Mesh &mesh, IntsRef axes);
Val permute(Val x, IntsRef sources, const Mesh &mesh, IntsRef axes);

bool isCollective(mlir::Operation *op);
/// The groups of devices that a collective works within.
std::vector<Ints> groupsOf(mlir::Operation *collective);

void registerMeshOps(LatheDialect &dialect);

} // namespace lathe
