// Each device is a replica, so collectives need only replica groups.
#include "formats/hlo/write/Routes.h"
#include "ir/dialect/MeshOps.h"

namespace lathe::hlo {
namespace {

Setting replicaGroups(mlir::Operation *op) {
  return {"replica_groups", tableAttribute(groupsOf(op), op->getContext())};
}

Val writeDeviceId(Writer &w, DeviceIdOp op) {
  return w.op("convert", resultOf(op), w.op("replica_id", Spec(DType::U32, {}), {}));
}

Val writeAllReduce(Writer &w, AllReduceOp op) {
  return w.combining(w.create("all_reduce", resultOf(op), w[op.getInput()], replicaGroups(op), 1),
                     op.getCombiner());
}

Val writeReduceScatter(Writer &w, ReduceScatterOp op) {
  return w.combining(w.create("reduce_scatter", resultOf(op), w[op.getInput()],
                              {{"scatter_dimension", op.getSplit()}, replicaGroups(op)}, 1),
                     op.getCombiner());
}

Val writeAllGather(Writer &w, AllGatherOp op) {
  return w.op("all_gather", resultOf(op), w[op.getInput()],
              {{"all_gather_dim", op.getJoined()}, replicaGroups(op)});
}

Val writeAllToAll(Writer &w, AllToAllOp op) {
  return w.op("all_to_all", resultOf(op), w[op.getInput()],
              {{"split_dimension", op.getSplit()},
               {"concat_dimension", op.getJoined()},
               {"split_count", elementCount(pick(op.getMesh(), op.getAxes()))},
               replicaGroups(op)});
}

Val writePermute(Writer &w, PermuteOp op) {
  std::vector<Ints> pairs;
  for (const Ints &group : groupsOf(op))
    for (auto [target, source] : llvm::zip(group, op.getSources()))
      if (source >= 0)
        pairs.push_back({group[source], target});
  return w.op("collective_permute", resultOf(op), w[op.getInput()],
              {{"source_target_pairs", tableAttribute(pairs, op.getContext())}});
}

} // namespace

void addCollectiveRoutes(Routes &routes) {
  routes.add(writeDeviceId);
  routes.add(writeAllReduce);
  routes.add(writeReduceScatter);
  routes.add(writeAllGather);
  routes.add(writeAllToAll);
  routes.add(writePermute);
}

} // namespace lathe::hlo
