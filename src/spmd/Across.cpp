#include "spmd/Across.h"

#include "formulas/Merge.h"
#include "formulas/RandomBits.h"
#include "ir/dialect/MeshOps.h"
#include "ir/ops/Kernels.h"
#include "spmd/Blocks.h"

namespace lathe::spmd {
namespace {

using enum Combiner;

/// A key costs as much to send as a draw of about this many numbers.
constexpr int64_t kMostSharedNumbers = 64;

/// The block of an op's first operand.
class Divided {
public:
  Divided(const Division &division, Val x)
      : mesh(*division.mesh), layout(division.layoutOf(division.factors.operands[0])),
        whole(Val(division.op->getOperand(0)).shape()), x(x) {}

  Val softmaxOf(SoftmaxOp op) const {
    Val wide = filled(cast(x, accumulatorOf(x.dtype())), op.getAxis(), Max);
    Val shifted = wide - reduced(Max, wide, op.getAxis()), powers = exp(shifted);
    Val sum = reduced(Sum, powers, op.getAxis());
    return cast(op.getLogarithm() ? shifted - log(sum) : powers / sum, x.dtype());
  }

  Val normOf(NormOp op) const {
    IntsRef axes = op.getAxes();
    auto mean = [&](Val y) {
      return reduced(Sum, filled(y, axes, Sum), axes) / elementCount(pick(whole, axes));
    };
    Val wide = cast(x, accumulatorOf(x.dtype())), y = op.getCentered() ? wide - mean(wide) : wide;
    return cast(y * rsqrt(mean(square(y)) + op.getEpsilon()), x.dtype());
  }

  Val positionOf(ArgReduceOp op) const {
    int64_t axis = op.getAxis();
    Val y = filled(x, axis, op.getCombiner());
    Val wins = equal(y, reduced(op.getCombiner(), y, axis));
    wins = isFloat(y.dtype()) ? wins | isNan(y) : wins;
    Val places = iota(y.size(axis), axis, y.rank()) + start(axis);
    return squeeze(min(reduced(Min, select(wins, places, INT32_MAX), axis), whole[axis] - 1), axis);
  }

  /// Each block starts from what the blocks before it come to.
  Val scanOf(ScanOp op) const {
    int64_t axis = op.getAxis();
    Combiner combiner = op.getCombiner();
    Val y = filled(x, axis, combiner);
    Val totals = allGather(reduce(combiner, y, axis, true), axis, mesh, layout[axis]);
    Val before = sliceAxis(scan(combiner, totals, axis, true, op.getBackwards()), axis,
                           Size(positionAlong(mesh, layout[axis])), 1);
    return combine(combiner, before, scan(combiner, y, axis, op.getExclusive(), op.getBackwards()));
  }

  /// The best of each block's best. Equal ones keep their order, so the padding comes last.
  Vals bestOf(TopKOp op) const {
    int64_t last = x.rank() - 1, count = Val(op.getValues()).shape().back();
    Vals own = topK(filled(x, last, Max), std::min(count, x.shape().back()));
    own[1] = own[1] + start(last);
    Vals all = mapEach(own, [&](Val y) { return allGather(y, last, mesh, layout[last]); });
    Vals best = topK(all[0], count);
    return {best[0], gather(all[1], best[1], last, last)};
  }

  /// Cooley and Tukey's split of n * m points over n devices: transforms of n points across the
  /// blocks, a turn of each result, and transforms of m points. Device k then has the frequencies
  /// k, k + n, ..., which the last exchange puts back into blocks.
  Val transformOf(FftOp op) const {
    int64_t rows = x.rank() - 1, columns = rows + 1;
    IntsRef axes = layout.back();
    int64_t n = mesh.count(axes), m = x.shape().back();
    auto turned = [&](Val column) { return allToAll(column, rows, columns, mesh, axes); };
    Val y = fft(op.getKind(), turned(expandAxes(x, columns)), n);
    Val steps = (iota(m / n, 0, 2) + positionAlong(mesh, axes) * (m / n)) * iota(n, 1, 2);
    double turn = (op.getKind() == FftKind::Fft ? -2 : 2) * std::numbers::pi;
    Val angles = cast(steps, real(y).dtype()) * (turn / static_cast<double>(n * m));
    y = allToAll(y * makeComplex(cos(angles), sin(angles)), columns, rows, mesh, axes);
    y = fft(op.getKind(), squeeze(y, columns), m);
    return reshape(turned(expandAxes(y, columns)), x.sizes());
  }

private:
  Val start(int64_t axis) const { return positionAlong(mesh, layout[axis]) * x.shape()[axis]; }

  /// `y` with a padding that `combiner` passes over.
  Val filled(Val y, IntsRef axes, Combiner combiner) const {
    for (int64_t axis : axes)
      y = fillPadding(y, axis, whole[axis], mesh, layout[axis],
                      constant(identityOf(combiner, y.dtype())));
    return y;
  }

  Val reduced(Combiner combiner, Val y, IntsRef axes) const {
    return allReduce(combiner, reduce(combiner, y, axes, true), mesh, axesOf(pick(layout, axes)));
  }

  const Mesh &mesh;
  Layout layout;
  IntsRef whole;
  Val x;
};

/// A runtime may give all devices the same numbers, or each its own. So only the first one's count,
/// and they are the key of a generator whose counter starts from the block's number.
Val draw(const Division &division, RandomOp op) {
  const Mesh &mesh = *division.mesh;
  auto shared = [&](Distribution distribution, IntsRef shape) {
    Val own = random(distribution, shape, op.getSeed(), op.getSeed2());
    return allReduce(Sum, select(equal(deviceId(), 0), own, 0), mesh, range(mesh.sizes.size()));
  };
  IntsRef whole = Val(op.getResult()).shape();
  if (!drawsByBlock(op))
    return shared(op.getDistribution(), whole);
  constexpr int kBits = 24;
  Layout layout = division.layoutOf(division.factors.results[0]);
  Val key = cast(shared(Distribution::Uniform, {2}) * (1 << kBits), DType::U32);
  Val counter = cast(positionAlong(mesh, axesOf(layout)) * intsConstant({0, 1}), DType::U32);
  Val state = bitcast(stack({key, counter}, 0), DType::U64);
  auto uniform = [&] {
    Vals next =
        randomBits(BitGenerator::ThreeFry, state, DType::U32, mesh.localShape(whole, layout));
    state = next[0];
    return cast(shiftRight(next[1], 32 - kBits), DType::F32) * std::ldexp(1.0, -kBits);
  };
  Val first = uniform();
  // Box and Muller's transform.
  return op.getDistribution() == Distribution::Uniform
             ? first
             : sqrt(-2.0 * log(1.0 - first)) * cos(2 * std::numbers::pi * uniform());
}

} // namespace

bool worksAcross(mlir::Operation *op, int64_t size, int64_t count) {
  if (auto transform = dyn_cast<FftOp>(op))
    return llvm::is_contained({FftKind::Fft, FftKind::Ifft}, transform.getKind()) &&
           size % (count * count) == 0;
  return isa<SoftmaxOp, NormOp, ArgReduceOp, ScanOp, TopKOp>(op);
}

bool drawsByBlock(mlir::Operation *op) {
  return elementCount(Val(op->getResult(0)).shape()) > kMostSharedNumbers;
}

Vals emitAcross(const Division &division, ArrayRef<Val> operands) {
  if (auto drawn = dyn_cast<RandomOp>(*division.op))
    return draw(division, drawn);
  Divided block(division, operands[0]);
  return llvm::TypeSwitch<mlir::Operation *, Vals>(division.op)
      .Case([&](SoftmaxOp op) { return block.softmaxOf(op); })
      .Case([&](NormOp op) { return block.normOf(op); })
      .Case([&](ArgReduceOp op) { return block.positionOf(op); })
      .Case([&](ScanOp op) { return block.scanOf(op); })
      .Case([&](TopKOp op) { return block.bestOf(op); })
      .Case([&](FftOp op) { return block.transformOf(op); });
}

} // namespace lathe::spmd
