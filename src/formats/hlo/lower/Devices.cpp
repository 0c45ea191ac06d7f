#include "formats/hlo/lower/Devices.h"

#include "formats/hlo/form/Form.h"
#include "formats/hlo/lower/Matching.h"
#include "formats/hlo/lower/Shardings.h"
#include "ir/dialect/MeshLimits.h"
#include "support/Refusal.h"

namespace lathe::hlo {

bool hasChannel(mlir::Operation *op) {
  return Fields(op).fields("channel_handle").integer("handle", 0) > 0;
}

/// The devices of the layouts that `op` states, or 0.
static int64_t devicesInLayouts(mlir::Operation *op, const Shardings &shardings) {
  std::vector<std::optional<ModelLayout>> layouts;
  if (auto tiling = op->getAttrOfType<mlir::StringAttr>("mhlo.sharding"))
    layouts.push_back(parseTiling(tiling));
  if (mlir::Attribute axes = op->getAttr("manual_axes"))
    for (StringRef name : {"in_shardings", "out_shardings"})
      llvm::append_range(layouts, shardings.blocksOf(op->getAttr(name), axes));
  int64_t count = 0;
  for (const auto &layout : layouts)
    if (auto placed = layout ? layout->resolve() : std::nullopt)
      count = std::max(count, placed->first.devices());
  return count;
}

Devices Devices::of(mlir::ModuleOp module, const Shardings &shardings) {
  Fields attributes(module.getOperation());
  Devices devices = {attributes.integer("mhlo.num_replicas", 1),
                     attributes.integer("mhlo.num_partitions", 1)};
  // Groups and layouts name every device. The pairs of a permutation need not.
  Devices named = {0, 0};
  int64_t laidOut = 0;
  bool exchanges = false, spansPartitions = false, hasManualParts = false;
  module.walk([&](mlir::Operation *op) {
    StringRef name = stablehloName(op);
    auto target = op->getAttrOfType<mlir::StringAttr>("call_target_name");
    hasManualParts |= op->getName().getStringRef() == "sdy.manual_computation" ||
                      (target && target.getValue().starts_with("SPMD"));
    laidOut = std::max(laidOut, devicesInLayouts(op, shardings));
    exchanges |= name == "replica_id" || name == "partition_id";
    spansPartitions |= name == "partition_id";
    if (!name.starts_with("all_") && !name.starts_with("collective_") && name != "reduce_scatter" &&
        name != "cross-replica-sum")
      return;
    exchanges = true;
    spansPartitions |= hasChannel(op);
    bool namesPartitions =
        hasChannel(op) && (Fields(op).has("use_global_device_ids") || name == "all_to_all" ||
                           name == "collective_broadcast");
    int64_t &count = namesPartitions ? named.partitions : named.replicas;
    for (const Ints &group : Fields(op).table("replica_groups"))
      for (int64_t device : group)
        count = std::max(count, std::min(device, limits::kDevices) + 1);
  });
  if (hasManualParts)
    named.partitions = std::max(named.partitions, laidOut);
  // An HLO proto does not say how many there are.
  if (devices.replicas == 1 && devices.partitions == 1) {
    LATHE_REQUIRE(!exchanges || attributes.has("mhlo.num_replicas") ||
                      attributes.has("mhlo.num_partitions") ||
                      (spansPartitions || hasManualParts ? named.partitions : named.replicas) > 0,
                  "the module is written for each device, and does not say how many there are\n"
                  "note: export the model as StableHLO, with mhlo.num_replicas or "
                  "mhlo.num_partitions");
    devices = {std::max<int64_t>(named.replicas, 1), std::max<int64_t>(named.partitions, 1)};
  }
  LATHE_REQUIRE(devices.replicas > 0 && devices.partitions > 0 &&
                    devices.replicas <= limits::kDevices / devices.partitions,
                "the module must be for 1 to {0} devices", limits::kDevices);
  devices.isPerDevice = exchanges && !hasManualParts && devices.count() > 1;
  return devices;
}

} // namespace lathe::hlo
