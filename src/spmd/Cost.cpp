#include "spmd/Cost.h"

#include "ir/analysis/Work.h"
#include "ir/dialect/MeshOps.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/loops/Progressions.h"
#include "spmd/Blocks.h"
#include "spmd/Resharding.h"

namespace lathe::spmd {

double tripsOf(mlir::Operation *op) {
  constexpr double kUnknownTrips = 8;
  auto loop = dyn_cast<WhileOp>(op);
  Dim count = loop ? Progressions(loop).count : Dim(1);
  return count.isStatic() ? static_cast<double>(std::max<int64_t>(count.value(), 1))
                          : kUnknownTrips;
}

/// An all-reduce is a reduce-scatter and an all-gather.
static double costOfCombining(int64_t bytes, int64_t devices, bool scatters) {
  return kLatency + static_cast<double>(bytes) * shareOfOthers(devices) * (scatters ? 1 : 2);
}

static double costOfCollective(mlir::Operation *op) {
  int64_t devices = meshOf(op).count(meshAxesOf(op));
  if (isa<AllReduceOp, ReduceScatterOp>(op))
    return costOfCombining(bytesOf(op->getOperand(0)), devices, isa<ReduceScatterOp>(op));
  return kLatency + static_cast<double>(bytesOf(op->getResult(0))) *
                        (isa<PermuteOp>(op) ? 1 : shareOfOthers(devices));
}

/// XLA fuses an op that moves elements into those that read them, so it costs next to nothing.
static double costOfWork(mlir::Operation *op) {
  constexpr double kMoving = 1.0 / 256;
  if (isa<ConstantOp, LayoutOp, LayoutLikeOp>(op))
    return 0;
  return workOf(op) / kOperationsPerByte * (op->hasTrait<MovesElements>() ? kMoving : 1);
}

double costOf(mlir::Block &block) {
  double cost = 0;
  for (mlir::Operation &op : block) {
    cost += isCollective(&op) ? costOfCollective(&op) : costOfWork(&op);
    for (mlir::Region &region : op.getRegions())
      cost += tripsOf(&op) * costOf(region.front());
  }
  return cost;
}

/// What such an op exchanges is written down once, where it is emitted.
static double costOfTrial(const Division &division) {
  mlir::Operation *op = division.op;
  std::vector<Port> inputs;
  for (auto [x, tensor] : llvm::zip(Vals(op->getOperands()), division.factors.operands))
    inputs.push_back(
        {"", Spec::of(x.dtype(), division.mesh->localShape(x.shape(), division.layoutOf(tensor)))});
  Program scratch = createProgram(op->getContext());
  Function function = addFunction(*scratch, "trial", inputs);
  Emitter emitter(&function.front(), op->getLoc());
  Vals results = emitBlock(division, mlir::ValueRange(function.getArguments()));
  setOutputs(function, std::vector<std::string>(results.size()), results);
  eraseDeadOps(function);
  return costOf(function.front());
}

double costOf(const Division &division) {
  if (division.exchanges())
    return costOfTrial(division);
  double cost = costOfWork(division.op);
  for (auto [factor, axes] : llvm::zip(division.factors.factors, division.axes))
    if (int64_t size = factor.size.value(); !axes.empty() && factor.kind != Factors::Kind::Indexed)
      cost *= static_cast<double>(llvm::divideCeilSigned(size, division.mesh->count(axes))) /
              static_cast<double>(size);
  return cost;
}

double costOfResult(const Division &division, size_t result, const Layout &goal) {
  const Mesh &mesh = *division.mesh;
  Val y = division.op->getResult(result);
  Layout layout = division.layoutOf(division.factors.results[result]);
  std::optional<int64_t> axis = division.scatteredAxis(result, goal);
  Ints partial = division.partialAxes();
  double cost = partial.empty() ? 0
                                : costOfCombining(bytesOf(y, mesh, layout), mesh.count(partial),
                                                  axis.has_value());
  if (axis)
    layout[*axis] = goal[*axis];
  return cost + Resharding(mesh, y.shape(), layout, goal).cost(y.dtype());
}

} // namespace lathe::spmd
