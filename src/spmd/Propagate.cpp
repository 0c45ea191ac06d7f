#include "spmd/Propagate.h"

#include "ir/dialect/MeshOps.h"
#include "spmd/Blocks.h"
#include "spmd/Division.h"

namespace lathe::spmd {

Layouts::Layouts(Function function, const Mesh &mesh, const Pins &pins) : mesh(mesh), pins(pins) {
  for (const auto &[value, pin] : pins.values)
    layouts[value] = pin.layout;
  for (const auto &[index, layout] : pins.outputs)
    extend(function.front().getTerminator()->getOperand(index), layout);
  SmallVector<mlir::Operation *> all, plain;
  function.walk([&](mlir::Operation *op) {
    all.push_back(op);
    if (op->hasTrait<Pointwise>() || isa<ReshapeOp, TransposeOp>(op))
      plain.push_back(op);
  });
  auto sweep = [&](ArrayRef<mlir::Operation *> ops) {
    bool changed = false;
    for (mlir::Operation *op : ops)
      changed |= spreadThrough(op);
    for (mlir::Operation *op : llvm::reverse(ops))
      changed |= spreadThrough(op);
    return changed;
  };
  // Ops that only pass a layout on go first, since they never have a reason to change it.
  do {
    while (sweep(plain)) {
    }
  } while (sweep(all));
}

Layout Layouts::operator[](mlir::Value value) const {
  auto found = layouts.find(value);
  return found == layouts.end() ? Layout(Val(value).rank()) : found->second;
}

/// Divides the axes of `value` that are whole, over mesh axes that it does not use yet.
bool Layouts::extend(mlir::Value value, const Layout &offered) {
  auto pin = pins.values.find(value);
  Layout layout = (*this)[value];
  Ints used = axesOf(layout);
  bool changed = false;
  for (auto [axis, own, axes, size] : llvm::enumerate(layout, offered, Val(value).shape())) {
    if (own.empty() && !axes.empty() && size > 1 &&
        (pin == pins.values.end() || pin->second.isOpen(axis)) &&
        std::ranges::find_first_of(axes, used) == axes.end()) {
      own = axes;
      changed = true;
    }
  }
  if (changed)
    layouts[value] = layout;
  return changed;
}

bool Layouts::tie(ArrayRef<mlir::Value> values) {
  bool changed = false;
  for (mlir::Value from : values)
    for (mlir::Value to : values)
      changed |= extend(to, (*this)[from]);
  return changed;
}

bool Layouts::spreadThrough(mlir::Operation *op) {
  bool changed = false;
  auto yielded = [&](unsigned region, unsigned index) {
    return op->getRegion(region).front().getTerminator()->getOperand(index);
  };
  if (isa<WhileOp, IfOp>(op)) {
    for (auto [i, result] : llvm::enumerate(op->getResults()))
      changed |= isa<IfOp>(op)
                     ? tie({result, yielded(0, i), yielded(1, i)})
                     : tie({op->getOperand(i), yielded(1, i), op->getRegion(0).getArgument(i),
                            op->getRegion(1).getArgument(i), result});
    return changed;
  }
  if (isa<ToBlocksOp>(op))
    return extend(op->getOperand(0), layoutOfBlocksOn(mesh, op));
  auto computation = dyn_cast<Computation>(op);
  SmallVector<mlir::Value> values(op->getOperands());
  llvm::append_range(values, op->getResults());
  if (!computation || pins.manual.contains(op) ||
      llvm::none_of(values, [&](mlir::Value value) { return layouts.contains(value); }))
    return false;

  Division division(computation, mesh);
  auto tensors = join(division.factors.operands, division.factors.results);
  Ints order = range(values.size());
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return std::pair(-bytesOf(values[a]), a) < std::pair(-bytesOf(values[b]), b);
  });
  for (int64_t index : order)
    division.adopt(tensors[index], (*this)[values[index]]);
  for (auto [value, tensor] : llvm::zip(values, tensors))
    changed |= extend(value, division.layoutOf(tensor));
  return changed;
}

} // namespace lathe::spmd
