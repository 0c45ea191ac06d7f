#include "spmd/Pins.h"

#include "ir/dialect/MeshOps.h"
#include "spmd/Varying.h"
#include "support/Names.h"

namespace lathe::spmd {

Pin Pin::parse(const Mesh &mesh, StringRef text, int64_t rank, StringRef tensor) {
  Pin pin;
  SmallVector<StringRef> items(llvm::split(text, ','));
  for (auto [dimension, item] : llvm::enumerate(items))
    if ((item = item.trim()).consume_back("?")) {
      pin.open.push_back(dimension);
      item = item.empty() ? "_" : item;
    }
  pin.layout = mesh.parseLayout(llvm::join(items, ","), rank, tensor);
  return pin;
}

bool Pin::admits(const Layout &other) const {
  for (auto [dimension, own, axes] : llvm::enumerate(layout, other))
    if (IntsRef(axes).take_front(isOpen(dimension) ? own.size() : axes.size()) != IntsRef(own))
      return false;
  return true;
}

static std::string runsOf(mlir::Operation *op) { return meshOf(op).runsText(layoutOfBlocks(op)); }

Mesh meshFor(Function function, const Mesh &mesh) {
  Mesh finer = mesh;
  function.walk([&](mlir::Operation *op) {
    if (auto wish = dyn_cast<LayoutOp>(op)) {
      LATHE_REQUIRE(wish.getMesh().empty() || Mesh::parse(wish.getMesh()).text() == mesh.text(),
                    "the model lays {0} out on the mesh {1}, but --mesh is {2}",
                    quoted(sourceName(op->getLoc())), printable(wish.getMesh()), mesh.text());
      finer = finer.splitFor(wish.getLayout());
    } else if (isCollective(op) || isa<ToBlocksOp, FromBlocksOp>(op)) {
      LATHE_REQUIRE(meshOf(op).devices() == mesh.devices(),
                    "the model has written {0} for {1} devices, but --mesh has {2}\n"
                    "note: without --mesh it becomes one program, which any mesh can then divide",
                    quoted(sourceName(op->getLoc())), meshOf(op).devices(), mesh.devices());
      finer = isCollective(op) ? finer : finer.splitFor(runsOf(op));
    }
  });
  return finer;
}

Layout layoutOfBlocksOn(const Mesh &mesh, mlir::Operation *op) {
  return mesh.parseLayout(runsOf(op), Val(op->getOperand(0)).rank(), sourceName(op->getLoc()));
}

Pins pinsOfModel(Function function, const Mesh &mesh) {
  Pins pins;
  Varying varying(function);
  function.walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation *op) {
    // Where devices take different ways, a collective that was added would wait for ever.
    bool isAside = pins.manual.contains(op->getParentOp());
    if (isa<FromBlocksOp>(op)) {
      pins.values[op->getResult(0)] = {layoutOfBlocksOn(mesh, op)};
    } else if (isAside || varying.computes(op)) {
      pins.manual.insert(op);
    } else if (auto wish = dyn_cast<LayoutOp>(op)) {
      pins.values[wish] = Pin::parse(mesh, wish.getLayout(), Val(wish.getResult()).rank(),
                                     sourceName(op->getLoc()));
    }
    SmallVector<mlir::Value> values(op->getResults());
    for (mlir::Region &region : op->getRegions())
      llvm::append_range(values, region.getArguments());
    for (Val value : values)
      if (pins.manual.contains(op) || varying.contains(value))
        pins.values[value] = {Layout(value.rank())};
  });
  return pins;
}

} // namespace lathe::spmd
