// Code that a model has written for each device is emitted once for each, side by side, and a
// collective becomes arithmetic on those copies. Devices with the same operands share an op.
#include "formulas/Merge.h"
#include "ir/analysis/Contains.h"
#include "ir/dialect/MeshOps.h"
#include "ir/rewrite/Rewrite.h"
#include "spmd/Blocks.h"
#include "spmd/Spmd.h"
#include "spmd/Varying.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/Support/SaveAndRestore.h"

namespace lathe::spmd {
namespace {

class Joiner {
public:
  Joiner(Function function, const Varying &varying) : function(function), varying(varying) {
    function.walk([&](mlir::Operation *op) {
      if (!isCollective(op) && !isa<ToBlocksOp, FromBlocksOp>(op))
        return;
      LATHE_REQUIRE(!devices || meshOf(op).devices() == devices,
                    "parts of the model are written for {0} devices, and others for {1}", devices,
                    meshOf(op).devices());
      devices = meshOf(op).devices();
      LATHE_REQUIRE(devices <= kMostDevices,
                    "the model is written for {0} devices, and one file can stand for {1}\n"
                    "note: convert it with --mesh, or export it for fewer devices",
                    devices, kMostDevices);
    });
    active = range(devices);
  }

  void run() {
    SmallVector<mlir::Operation *> replaced;
    for (mlir::Operation &op : function.front()) {
      auto stops = [&](mlir::Operation *inner) {
        bool isOwn = isa<FromBlocksOp>(inner) ||
                     llvm::any_of(inner->getResults(), [&](Val y) { return varying.contains(y); });
        return isOwn ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
      };
      if (!op.walk(stops).wasInterrupted())
        continue;
      Emitter before(&op);
      visit(&op);
      for (mlir::Value result : op.getResults())
        if (!varying.contains(result))
          result.replaceAllUsesWith(at(result, 0));
      replaced.push_back(&op);
    }
    for (mlir::Operation *op : llvm::reverse(replaced))
      op->erase();
  }

private:
  Val at(mlir::Value value, int64_t device) const {
    auto found = copies.find(value);
    return found == copies.end() ? Val(value) : found->second[varying.contains(value) ? device : 0];
  }

  void set(mlir::Value value, int64_t device, Val copy) {
    Vals &own = copies[value];
    own.resize(varying.contains(value) ? devices : 1);
    own[varying.contains(value) ? device : 0] = copy;
  }

  /// The devices that need a copy of `value` of their own.
  IntsRef holdersOf(mlir::Value value) const {
    return IntsRef(active).take_front(varying.contains(value) ? devices : 1);
  }

  /// The copies of `values` in one list, with as many of each as of its place in `slots`.
  Vals pack(mlir::ValueRange values, mlir::ValueRange slots) const {
    Vals all;
    for (auto [value, slot] : llvm::zip(values, slots))
      for (int64_t device : holdersOf(slot))
        all.push_back(at(value, device));
    return all;
  }

  void unpack(mlir::ValueRange slots, ArrayRef<Val> all) {
    for (mlir::Value slot : slots)
      for (int64_t device : holdersOf(slot))
        set(slot, device, all.consume_front());
  }

  void visit(mlir::Operation *op) {
    Emitter located(op->getLoc());
    emitted += varying.computes(op) ? std::ssize(active) : 1;
    LATHE_REQUIRE(emitted <= limits::kOperations,
                  "the programs of {0} devices together have more than {1} operations\n"
                  "note: convert it with --mesh, or export it for fewer devices",
                  devices, limits::kOperations);
    if (op->getNumRegions() > 0) {
      for (const Ints &together : inStep(op)) {
        llvm::SaveAndRestore narrowed(active, together);
        steer(op);
      }
    } else if (isCollective(op)) {
      for (const Ints &group : groupsOf(op))
        if (llvm::binary_search(active, group.front()))
          exchange(op, group);
    } else if (isa<ToBlocksOp>(op)) {
      cut(op);
    } else if (isa<FromBlocksOp>(op)) {
      LATHE_REQUIRE(std::ssize(active) == devices, "not all devices reach {0}",
                    quoted(sourceName(op->getLoc())));
      set(op->getResult(0), 0, assemble(op));
    } else {
      repeat(op);
    }
  }

  void repeat(mlir::Operation *op) {
    std::map<SmallVector<void *>, Vals> known;
    for (int64_t device : IntsRef(active).take_front(varying.computes(op) ? devices : 1)) {
      Vals operands = mapEach(Vals(op->getOperands()), [&](Val x) { return at(x, device); });
      auto [entry, isNew] = known.try_emplace(
          llvm::map_to_vector(operands, [](Val x) { return x.getAsOpaquePointer(); }));
      if (isa<DeviceIdOp>(op))
        entry->second = scalarOf(DType::I32, device);
      else if (isNew)
        entry->second = reemit(op, operands);
      for (auto [result, copy] : llvm::zip(op->getResults(), entry->second))
        set(result, device, copy);
    }
  }

  /// The sets of devices that take one way through `op`, as they meet in collectives within it.
  std::vector<Ints> inStep(mlir::Operation *op) const {
    if (!varying.computes(op))
      return {active};
    llvm::IntEqClasses classes(devices);
    op->walk([&](mlir::Operation *inner) {
      for (const Ints &group : isCollective(inner) ? groupsOf(inner) : std::vector<Ints>())
        for (int64_t device : group)
          classes.join(group.front(), device);
    });
    classes.compress();
    std::vector<Ints> sets(classes.getNumClasses());
    for (int64_t device : active)
      sets[classes[device]].push_back(device);
    std::erase_if(sets, std::mem_fn(&Ints::empty));
    return sets;
  }

  void steer(mlir::Operation *op) {
    auto region = [&](unsigned index, ArrayRef<Val> arguments) {
      mlir::Block &block = op->getRegion(index).front();
      unpack(block.getArguments(), arguments);
      for (mlir::Operation &inner : block.without_terminator())
        visit(&inner);
      return isa<WhileOp>(op) && index == 0
                 ? Vals(at(controlOf(op), active.front()))
                 : pack(block.getTerminator()->getOperands(), op->getResults());
    };
    unpack(op->getResults(),
           isa<WhileOp>(op) ? whileLoop(
                                  pack(op->getOperands(), op->getResults()),
                                  [&](ArrayRef<Val> now) { return region(0, now)[0]; },
                                  [&](ArrayRef<Val> now) { return region(1, now); })
                            : ifElse(
                                  at(controlOf(op), active.front()), [&] { return region(0, {}); },
                                  [&] { return region(1, {}); }));
  }

  void exchange(mlir::Operation *op, IntsRef group) {
    Val result = op->getResult(0);
    Vals inputs =
        llvm::map_to_vector(group, [&](int64_t one) { return at(op->getOperand(0), one); });
    auto split = op->getAttrOfType<mlir::IntegerAttr>("split");
    auto joined = op->getAttrOfType<mlir::IntegerAttr>("joined");
    if (auto combiner = op->getAttrOfType<CombinerAttr>("combiner"))
      inputs = std::accumulate(inputs.begin() + 1, inputs.end(), inputs[0],
                               [&](Val a, Val b) { return combine(combiner.getValue(), a, b); });
    Val common;
    for (auto [place, device] : llvm::enumerate(group)) {
      auto partOf = [&](Val x) {
        int64_t size = x.shape()[split.getInt()] / std::ssize(group);
        return sliceAxis(x, split.getInt(), place * size, size);
      };
      if (auto moving = dyn_cast<PermuteOp>(op)) {
        int64_t source = moving.getSources()[place];
        common = source < 0 ? zeros(result.dtype(), result.sizes()) : inputs[source];
      } else if (split || !common) {
        Vals parts = split ? mapEach(inputs, partOf) : inputs;
        emitted += std::ssize(parts);
        LATHE_REQUIRE(emitted <= limits::kOperations, "a collective has too many parts");
        common = joined ? concat(parts, joined.getInt()) : parts[0];
      }
      set(result, device, common);
    }
  }

  void cut(mlir::Operation *op) {
    Mesh mesh = meshOf(op);
    Layout layout = layoutOfBlocks(op);
    Val result = op->getResult(0);
    std::map<Ints, Val> blocks;
    for (int64_t device : active) {
      Ints starts;
      for (auto [axes, size] : llvm::zip(layout, result.shape()))
        starts.push_back(mesh.position(device, axes) * size);
      Val &block = blocks[starts];
      block = block ? block : slice(at(op->getOperand(0), device), starts, result.shape());
      set(result, device, block);
    }
  }

  Val assemble(mlir::Operation *op) {
    Mesh mesh = meshOf(op);
    Layout layout = layoutOfBlocks(op);
    Vals parts = llvm::map_to_vector(mesh.groups(axesOf(layout)).front(),
                                     [&](int64_t one) { return at(op->getOperand(0), one); });
    for (int64_t axis = std::ssize(layout) - 1; axis >= 0; --axis) {
      Vals joined;
      for (ArrayRef<Val> rest = parts; !rest.empty();
           rest = rest.drop_front(mesh.count(layout[axis])))
        joined.push_back(concat(rest.take_front(mesh.count(layout[axis])), axis));
      parts = joined;
    }
    return parts.front();
  }

  Function function;
  const Varying &varying;
  int64_t devices = 0, emitted = 0;
  /// The devices that are being emitted, in order.
  Ints active;
  llvm::DenseMap<mlir::Value, Vals> copies;
};

} // namespace

void joinDevices(mlir::ModuleOp program) {
  dropLayouts(program);
  for (Function function : program.getOps<Function>()) {
    // Collectives alone are in the program of one device, as --mesh writes it, which stays that.
    if (!contains<ToBlocksOp>(function) && !contains<FromBlocksOp>(function))
      continue;
    Varying varying(function);
    Joiner(function, varying).run();
    eraseDeadOps(function);
    inferShapes(function);
  }
}

} // namespace lathe::spmd
