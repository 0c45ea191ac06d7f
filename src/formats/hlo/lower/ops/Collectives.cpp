// Code that is written for each device: shard_map, and collectives.
#include "formats/hlo/lower/Lowerer.h"
#include "formats/hlo/lower/Matching.h"
#include "formulas/Merge.h"
#include "ir/dialect/MeshOps.h"
#include "llvm/Support/SaveAndRestore.h"

namespace lathe::hlo {
namespace {

const Devices &devicesOf(const Node &node) {
  const Devices &devices = node.lowerer.devices;
  LATHE_REQUIRE(devices.replicas == 1 || devices.partitions == 1,
                "it is written for both replicas and partitions; export it for one of them");
  return devices;
}

/// Whether the numbers in the op's groups or pairs are those of the devices. If not, they count
/// along the other of replicas and partitions, of which there is one.
bool numbersDevices(const Node &node, bool namesPartitions) {
  return node.has("use_global_device_ids") ||
         (hasChannel(node.op) && namesPartitions) == (devicesOf(node).partitions > 1);
}

std::vector<Ints> groupsOf(const Node &node, bool namesPartitions) {
  int64_t count = devicesOf(node).count();
  std::vector<Ints> groups = ArrayRef(node.table("replica_groups")).vec();
  if (!numbersDevices(node, namesPartitions)) {
    // With a channel, a group of replicas takes in all their partitions.
    bool joinsAll = !namesPartitions && hasChannel(node.op);
    return Mesh{.sizes = {count}}.groups(joinsAll ? Ints{0} : Ints());
  }
  for (Ints &group : groups)
    llvm::erase(group, -1);
  std::erase_if(groups, std::mem_fn(&Ints::empty));
  return groups.empty() ? std::vector{range(count)} : groups;
}

using Exchange = function_ref<Val(Val, const Mesh &, IntsRef axes)>;

/// Has each group do `exchange`. Groups that are no axes of any mesh are first lined up.
Val withinGroups(const Node &node, std::vector<Ints> groups, Val x, Exchange exchange) {
  int64_t count = devicesOf(node).count(), size = std::ssize(groups.front());
  Ints order;
  for (const Ints &group : groups) {
    LATHE_REQUIRE(std::ssize(group) == size, "its groups differ in size");
    order.append(group);
  }
  LATHE_REQUIRE(std::ssize(order) == count && isPermutation(order),
                "its groups must name each of the {0} devices once", count);
  if (size == 1)
    return x;
  llvm::sort(groups);
  ModelLayout runs = {.dimensions = {runsOf([&](int64_t place) { return groups[0][place]; }, size)},
                      .devices = count};
  if (auto placed = runs.resolve(); placed && placed->first.groups(placed->second[0]) == groups)
    return exchange(x, placed->first, placed->second[0]);
  Mesh line = {.sizes = {count}}, rows = {.sizes = {count / size, size}};
  return permute(exchange(permute(x, order, line, 0), rows, 1), inversePermutation(order), line, 0);
}

/// The inputs of a group, along a new first axis.
Val stacked(Val x, const Mesh &mesh, IntsRef axes) {
  return allGather(expandAxes(x, 0), 0, mesh, axes);
}

Val ownPart(Val x, int64_t axis, const Mesh &mesh, IntsRef axes) {
  Size size = x.size(axis) / mesh.count(axes);
  return sliceAxis(x, axis, Size(positionAlong(mesh, axes)) * size, size);
}

Vals reduced(const Node &node, std::optional<int64_t> split) {
  std::optional<Combiner> combiner = combinerOf(node.region(0));
  auto exchange = [&](Val x, const Mesh &mesh, IntsRef axes) {
    if (combiner && combiner != Combiner::Replace)
      return split ? reduceScatter(*combiner, x, *split, mesh, axes)
                   : allReduce(*combiner, x, mesh, axes);
    Val all = stacked(x, mesh, axes);
    Val sofar = forLoop(mesh.count(axes) - 1, pickAt(all, 0, 0), [&](Val step, ArrayRef<Val> now) {
      return node.lowerer.emitForEach(node.region(0), {now[0], pickAt(all, 0, Size(step + 1))});
    })[0];
    return split ? ownPart(sofar, *split, mesh, axes) : sofar;
  };
  Vals results;
  for (auto [place, x] : llvm::enumerate(node.inputs))
    results.push_back(
        withinGroups(node, groupsOf(node, false), cast(x, node.resultType(place)), exchange));
  return results;
}

Vals forEachInput(const Node &node, bool namesPartitions, Exchange exchange) {
  return mapEach(node.inputs, [&](Val x) {
    return withinGroups(node, groupsOf(node, namesPartitions), x, exchange);
  });
}

Vals gathered(const Node &node) {
  return forEachInput(node, false, [&](Val x, const Mesh &mesh, IntsRef axes) {
    return allGather(x, node.integer("all_gather_dim"), mesh, axes);
  });
}

Vals traded(const Node &node) {
  return forEachInput(node, true, [&](Val x, const Mesh &mesh, IntsRef axes) {
    return allToAll(x, node.integer("split_dimension"), node.integer("concat_dimension"), mesh,
                    axes);
  });
}

Vals fromFirst(const Node &node) {
  LATHE_REQUIRE(!node.has("has_dynamic_root"), "its sender is chosen at run time");
  return forEachInput(node, true, [](Val x, const Mesh &mesh, IntsRef axes) {
    return pickAt(stacked(x, mesh, axes), 0, 0);
  });
}

Vals permuted(const Node &node) {
  int64_t count = numbersDevices(node, true) ? devicesOf(node).count() : 1;
  Ints sources(count, -1);
  for (const Ints &pair : node.table("source_target_pairs")) {
    auto isDevice = [&](int64_t device) { return device >= 0 && device < count; };
    LATHE_REQUIRE(pair.size() == 2 && llvm::all_of(pair, isDevice),
                  "its pairs must be of the {0} devices", count);
    sources[pair[1]] = pair[0];
  }
  if (count > 1)
    return permute(node[0], sources, {.sizes = {count}}, 0);
  return sources[0] == 0 ? node[0] : zeros(node[0].dtype(), node[0].sizes());
}

template <int64_t Devices::*count> Vals deviceNumber(const Node &node) {
  return cast(devicesOf(node).*count > 1 ? deviceId() : scalarOf(DType::I32, 0), node.resultType());
}

/// Within code that is for each device already, a block is cut further, or joined by a collective.
Val changeBlocks(const Node &node, Val x, const std::optional<ModelLayout> &stated, bool joins) {
  auto placed = stated ? stated->resolve() : std::nullopt;
  LATHE_REQUIRE(placed && std::ssize(placed->second) == x.rank(),
                "its blocks lie on the devices in no order of a mesh");
  auto &[mesh, layout] = *placed;
  if (mesh.devices() == 1)
    return x;
  const Devices &devices = node.lowerer.devices;
  LATHE_REQUIRE(devices.count() == mesh.devices(), "its mesh has {0} devices, and the module {1}",
                mesh.devices(), devices.count());
  if (!node.lowerer.isManual)
    return joins ? fromBlocks(x, mesh, layout) : toBlocks(x, mesh, layout);
  for (auto [axis, axes] : llvm::enumerate(layout))
    if (!axes.empty())
      x = joins ? allGather(x, axis, mesh, axes) : ownPart(x, axis, mesh, axes);
  return x;
}

Vals manualComputation(const Node &node) {
  auto changed = [&](Vals xs, StringRef name, bool joins) {
    auto layouts = node.lowerer.shardings.blocksOf(node.get(name), node.get("manual_axes"));
    LATHE_REQUIRE(layouts.size() == xs.size(), "it needs one of {0} for each tensor", name);
    for (auto [x, layout] : llvm::zip(xs, layouts))
      x = changeBlocks(node, x, layout, joins);
    return xs;
  };
  Vals blocks = changed(node.inputs, "in_shardings", false);
  {
    llvm::SaveAndRestore inside(node.lowerer.isManual, true);
    blocks = node.lowerer.emitBlock(node.region(0), blocks);
  }
  return changed(blocks, "out_shardings", true);
}

/// Before Shardy, shard_map was a pair of custom calls. The whole tensor has the layout.
template <bool joins> Vals changeShape(const Node &node) {
  mlir::Operation *whole = joins ? node.op : node.op->getOperand(0).getDefiningOp();
  StringRef text = whole ? Fields(whole).text("mhlo.sharding", "") : "";
  std::optional<ModelLayout> layout = parseTiling(text);
  if (text == "{replicated}")
    layout = {.dimensions = std::vector<std::string>(node[0].rank(), "_"),
              .devices = node.lowerer.devices.count()};
  return changeBlocks(node, node[0], layout, joins);
}

} // namespace

void addCollectives(Lowerings &table) {
  auto row = [&](StringRef name, auto emit) { table[name] = {emit, OpKind::Passing}; };
  row("sdy.manual_computation", manualComputation);
  row("@SPMDFullToShardShape", changeShape<false>);
  row("@SPMDShardToFullShape", changeShape<true>);
  row("stablehlo.all_reduce", [](const Node &n) { return reduced(n, std::nullopt); });
  row("stablehlo.reduce_scatter",
      [](const Node &n) { return reduced(n, n.integer("scatter_dimension")); });
  row("stablehlo.cross-replica-sum", [](const Node &n) {
    return forEachInput(n, false, [](Val x, const Mesh &mesh, IntsRef axes) {
      return allReduce(Combiner::Sum, x, mesh, axes);
    });
  });
  row("stablehlo.all_gather", gathered);
  row("stablehlo.all_to_all", traded);
  row("stablehlo.collective_broadcast", fromFirst);
  row("stablehlo.collective_permute", permuted);
  row("stablehlo.replica_id", deviceNumber<&Devices::replicas>);
  row("stablehlo.partition_id", deviceNumber<&Devices::partitions>);
}

} // namespace lathe::hlo
