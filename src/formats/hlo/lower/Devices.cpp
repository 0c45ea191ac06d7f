#include "formats/hlo/lower/Devices.h"

#include "formats/hlo/form/Form.h"
#include "formats/hlo/lower/Matching.h"
#include "formats/hlo/lower/Shardings.h"
#include "ir/dialect/MeshLimits.h"
#include "support/Refusal.h"

namespace lathe::hlo {

Devices Devices::of(mlir::ModuleOp module) {
  Fields attributes(module.getOperation());
  Devices devices = {attributes.integer("mhlo.num_replicas", 1),
                     attributes.integer("mhlo.num_partitions", 1)};
  int64_t highest = 0, tiled = 1;
  bool exchanges = false, hasChannels = false, hasManualParts = false;
  module.walk([&](mlir::Operation *op) {
    StringRef name = stablehloName(op);
    auto target = op->getAttrOfType<mlir::StringAttr>("call_target_name");
    hasManualParts |= op->getName().getStringRef() == "sdy.manual_computation" ||
                      (target && target.getValue().starts_with("SPMD"));
    if (auto tiling = target ? op->getAttrOfType<mlir::StringAttr>("mhlo.sharding") : nullptr)
      if (std::optional<ModelLayout> layout = parseTiling(tiling))
        tiled = std::max(tiled, layout->devices);
    exchanges |= name == "replica_id" || name == "partition_id";
    if (!name.starts_with("all_") && !name.starts_with("collective_") && name != "reduce_scatter" &&
        name != "cross-replica-sum")
      return;
    exchanges = true;
    hasChannels |= Fields(op).fields("channel_handle").integer("handle", 0) > 0;
    for (StringRef table : {"replica_groups", "source_target_pairs"})
      for (const Ints &row : Fields(op).table(table))
        for (int64_t device : row)
          highest = std::max(highest, std::min(device, limits::kDevices));
  });
  // An HLO proto does not say how many there are.
  if (devices.replicas == 1 && devices.partitions == 1)
    (hasChannels || hasManualParts ? devices.partitions : devices.replicas) =
        std::max(highest + 1, hasManualParts ? tiled : 1);
  LATHE_REQUIRE(devices.replicas > 0 && devices.partitions > 0 &&
                    devices.replicas <= limits::kDevices / devices.partitions,
                "the module must be for 1 to {0} devices", limits::kDevices);
  devices.isPerDevice = exchanges && !hasManualParts && devices.count() > 1;
  return devices;
}

} // namespace lathe::hlo
