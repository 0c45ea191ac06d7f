// An op over blocks. Most are emitted as they are; these few need to know where their block lies.
#include "ir/dialect/MeshOps.h"
#include "spmd/Across.h"
#include "spmd/Blocks.h"
#include "spmd/Division.h"
#include "spmd/Halo.h"

namespace lathe::spmd {
namespace {

using Kind = Factors::Kind;

class BlockEmitter {
public:
  BlockEmitter(const Division &division, Vals operands)
      : division(division), mesh(*division.mesh), op(division.op), operands(std::move(operands)) {}

  Vals emit() {
    if (division.exchanges() && !isa<ConvOp, PoolOp>(op))
      return emitAcross(division, operands);
    neutralizePadding();
    countStartOnce();
    Ints shape = mesh.localShape(Val(op->getResult(0)).shape(),
                                 division.layoutOf(division.factors.results[0]));
    return llvm::TypeSwitch<mlir::Operation *, Vals>(op)
        .Case<LayoutOp, LayoutLikeOp>([&](auto) { return operands[0]; })
        .Case([&](ReshapeOp) { return reshape(operands[0], shape); })
        .Case([&](BroadcastOp) { return broadcast(operands[0], shape); })
        .Case([&](SliceOp) { return reemit(op, {operands[0], operands[1], intsConstant(shape)}); })
        .Case([&](ReduceOp reduction) { return reduceBlock(reduction); })
        .Case<ConvOp, PoolOp>([&](auto) { return slideOverBlock(); })
        .Case<GatherOp, GatherNdOp>([&](auto) { return gatherFromBlock(); })
        .Case([&](ScatterOp scattering) { return scatterIntoBlock(scattering); })
        .Case([&](ConvTransposeOp layer) {
          return convTranspose(operands[0], operands[1], Window::of(layer), groups(), bias());
        })
        .Default([&](mlir::Operation *) { return reemit(op, operands); });
  }

private:
  Val neutral(Val x) const { return constant(identityOf(division.combiner(), x.dtype())); }
  IntsRef axesAt(int64_t operand, int64_t axis) const {
    const Factors::Axis &factors = division.factors.operands[operand][axis];
    return factors.empty() ? IntsRef() : division.axes[factors.front()];
  }
  Kind kindAt(int64_t operand, int64_t axis) const {
    return division.factors.factors[division.factors.operands[operand][axis].front()].kind;
  }

  /// Padding must add nothing to a reduction, and must be an index that is in range.
  void neutralizePadding() {
    for (auto [index, x] : llvm::enumerate(operands)) {
      bool isIndices = isa<GatherOp, GatherNdOp>(op) && index == 1;
      bool isData = index < Computation(division.op).getNumDataOperands();
      for (int64_t axis = 0; axis < x.rank(); ++axis)
        if (IntsRef axes = axesAt(index, axis);
            !axes.empty() && (isIndices || (isData && kindAt(index, axis) == Kind::Reduced)))
          x = fillPadding(x, axis, Val(op->getOperand(index)).shape()[axis], mesh, axes,
                          isIndices ? scalarOf(x.dtype(), 0) : neutral(x));
    }
  }

  /// A bias, or what is scattered into, counts on only one of the devices with partial results.
  void countStartOnce() {
    Ints partial = division.partialAxes();
    bool hasBias = op->hasTrait<HasWeights>() && operands.size() == 3;
    if (partial.empty() || !(hasBias || isa<ScatterOp>(op)))
      return;
    Val &start = hasBias ? operands.back() : operands.front();
    start = select(equal(positionAlong(mesh, partial), 0), start, neutral(start));
  }

  Vals reduceBlock(ReduceOp reduction) {
    if (reduction.getCombiner() != Combiner::Mean || division.partialAxes().empty())
      return reemit(op, operands);
    // The block's mean times its share cannot overflow, as a sum or a count in float16 could.
    auto countOf = [&](Val x) {
      return static_cast<double>(elementCount(pick(x.shape(), reduction.getAxes())));
    };
    return reemit(op, operands)[0] * (countOf(operands[0]) / countOf(reduction.getInput()));
  }

  int64_t groups() const {
    int64_t all = op->getAttrOfType<mlir::IntegerAttr>("groups").getInt();
    return all == 1 ? 1 : all / mesh.count(axesAt(0, operands[0].rank() - 1));
  }
  Val bias() const { return operands.size() > 2 ? operands[2] : Val(); }

  Val slideOverBlock() {
    auto pooling = dyn_cast<PoolOp>(op);
    Window window = Halo::windowOf(op);
    Val x = operands[0],
        fill = constant(identityOf(pooling ? pooling.getCombiner() : Combiner::Sum, x.dtype()));
    Val isInside;
    for (int64_t axis = 1; axis <= window.rank(); ++axis) {
      if (IntsRef axes = axesAt(0, axis); !axes.empty()) {
        Halo halo(op, axis, mesh.count(axes));
        x = halo.exchange(x, mesh, axes, fill);
        if (Val own = halo.isInside(x.rank(), mesh, axes);
            window.low[axis - 1] > 0 || window.high[axis - 1] > 0)
          isInside = isInside ? isInside & own : own;
        window.low[axis - 1] = window.high[axis - 1] = 0;
      }
    }
    if (!pooling)
      return conv(x, operands[1], window, groups(), bias());
    auto pooled = [&](Val y) {
      return pool(pooling.getCombiner(), y, pooling.getExtent(), window);
    };
    if (!isInside || pooling.getCombiner() != Combiner::Mean)
      return pooled(x);
    // The halo has brought the padding into the count.
    Sizes plane = x.sizes().with(0, 1).with(x.rank() - 1, 1);
    return pooled(x) / pooled(broadcast(cast(isInside, x.dtype()), plane));
  }

  /// The first operand's axes that the last one picks along.
  Ints indexedAxes() const {
    return isa<GatherOp>(op) ? Ints{GatherOp(op).getAxis()} : range(operands.back().shape().back());
  }

  /// The indices, counted from the start of this block.
  Val ownIndices() const {
    Vals starts;
    for (int64_t axis : indexedAxes())
      starts.push_back(positionAlong(mesh, axesAt(0, axis)) * operands[0].shape()[axis]);
    Val indices = operands.back();
    return starts.empty()
               ? indices
               : indices - cast(isa<GatherOp>(op) ? starts[0] : stack(starts, 0), indices.dtype());
  }

  /// What another device has is zero here.
  Vals gatherFromBlock() {
    if (division.partialAxes().empty())
      return reemit(op, operands);
    auto along = dyn_cast<GatherOp>(op);
    Val x = operands[0], indices = ownIndices();
    Val bounds = intsConstant(pick(x.shape(), indexedAxes()), indices.dtype());
    Val isOwn = greaterEqual(indices, 0) & less(indices, along ? reshape(bounds, {}) : bounds);
    Val found = reemit(op, {x, select(isOwn, indices, 0)})[0];
    isOwn = along ? expandAxes(isOwn, range(along.getBatchAxes(), along.getAxis()))
                  : reduce(Combiner::Min, isOwn, -1);
    return select(expandAxes(isOwn, range(isOwn.rank(), found.rank())), found, neutral(found));
  }

  /// Updates that belong to another block are out of range here, and so are dropped.
  Val scatterIntoBlock(ScatterOp scattering) {
    return scatter(scattering.getCombiner(), operands[0], ownIndices(), operands[1]);
  }

  const Division &division;
  const Mesh &mesh;
  mlir::Operation *op;
  Vals operands;
};

} // namespace

Vals emitBlock(const Division &division, Vals operands) {
  return BlockEmitter(division, std::move(operands)).emit();
}

} // namespace lathe::spmd
