#include "spmd/Division.h"

#include "ir/dialect/Ops.h"
#include "spmd/Across.h"
#include "spmd/Halo.h"

namespace lathe::spmd {

using Kind = Factors::Kind;

/// The op's factors, with those that only a mesh can make use of.
static Factors factorsOnMesh(Computation op) {
  if (isa<RandomOp>(*op) && drawsByBlock(op))
    return Factors::aligned(op);
  Factors factors = op.getFactors();
  auto leadBy = [&](const Factors::Axis &major, const Dim &size) -> Factors::Axis {
    Dim minor = size / factors.factors[major.front()].size;
    return minor == 1 ? major
                      : Factors::Axis{major.front(), factors.add(minor, Kind::Whole).front()};
  };
  Val result = op->getResult(0);
  auto groups = op->getAttrOfType<mlir::IntegerAttr>("groups");
  if (isa<ConvOp, ConvTransposeOp>(*op) && groups.getInt() > 1) {
    Factors::Axis group = factors.add(groups.getInt());
    factors.operands[0].back() = leadBy(group, Val(op->getOperand(0)).dim(-1));
    factors.results[0].back() = leadBy(group, result.dim(-1));
    for (Factors::Axes &weights : llvm::drop_begin(factors.operands))
      weights.front() = factors.results[0].back();
  } else if (isa<DepthToSpaceOp, SpaceToDepthOp>(*op) && elementCount(result.shape()) > 0) {
    Val x = op->getOperand(0);
    for (int64_t axis : {1, 2}) {
      Factors::Axis blocks = factors.add(std::min(x.shape()[axis], result.shape()[axis]));
      factors.operands[0][axis] = leadBy(blocks, x.dim(axis));
      factors.results[0][axis] = leadBy(blocks, result.dim(axis));
    }
  } else if (isa<TopKOp>(*op)) {
    factors.factors[factors.operands[0].back().front()].size = Val(op->getOperand(0)).dim(-1);
    for (Factors::Axes &axes : factors.results)
      axes.back().clear();
  }
  return factors;
}

Division::Division(Computation op, const Mesh &mesh)
    : op(op), mesh(&mesh), factors(factorsOnMesh(op)), axes(factors.factors.size()) {}

bool Division::allows(int64_t factor, int64_t count) const {
  auto [size, kind, combiner] = factors.factors[factor];
  if (size == 0)
    return false;
  if (kind == Kind::Whole)
    return worksAcross(op, size.value(), count);
  // The parts of an integer mean would each be rounded.
  if (kind == Kind::Reduced && combiner == Combiner::Mean &&
      isInteger(Val(op->getOperand(0)).dtype()))
    return false;
  // Blocks of a factor are blocks of an axis only if it leads, and others follow it evenly.
  for (const Factors::Axes &tensor :
       llvm::concat<const Factors::Axes>(factors.operands, factors.results))
    for (const Factors::Axis &axis : tensor)
      if (axis.size() > 1 && llvm::is_contained(axis, factor) &&
          (axis.front() != factor || size % count != 0))
        return false;
  if (kind != Kind::Windowed)
    return true;
  // A mean next to a halo is rescaled, and one of integers would be rounded twice.
  if (auto pooling = dyn_cast<PoolOp>(*op); pooling && pooling.getCombiner() == Combiner::Mean &&
                                            isInteger(Val(pooling.getInput()).dtype()))
    return false;
  const Factors::Axes &image = factors.operands.front();
  return Halo(op, llvm::find(image, Factors::Axis{factor}) - image.begin(), count).isNear();
}

void Division::assign(int64_t factor, IntsRef wanted) {
  wanted = wanted.take_until([&](int64_t axis) { return llvm::is_contained(used, axis); });
  while (!wanted.empty() && !allows(factor, mesh->count(wanted)))
    wanted = wanted.drop_back();
  axes[factor].assign(wanted);
  llvm::append_range(used, wanted);
}

bool Division::append(int64_t factor, IntsRef more) {
  if (factors.factors[factor].size == 1 ||
      !allows(factor, mesh->count(axes[factor]) * mesh->count(more)))
    return false;
  llvm::append_range(axes[factor], more);
  llvm::append_range(used, more);
  return true;
}

void Division::adopt(const Factors::Axes &tensor, const Layout &layout) {
  for (auto [axis, wanted] : llvm::zip(tensor, layout))
    if (!axis.empty() && axes[axis.front()].empty())
      assign(axis.front(), wanted);
}

void Division::place(IntsRef spare) {
  std::optional<int64_t> best;
  for (auto [index, factor] : llvm::enumerate(factors.factors))
    if (factor.kind == Kind::Parallel && axes[index].empty() && factor.size != 1 &&
        allows(index, mesh->count(spare)) &&
        (!best || factor.size.value() > factors.factors[*best].size.value()))
      best = index;
  if (best)
    assign(*best, spare);
}

Layout Division::layoutOf(const Factors::Axes &tensor) const {
  return llvm::map_to_vector<4>(tensor, [&](const Factors::Axis &axis) {
    return axis.empty() ? Ints() : axes[axis.front()];
  });
}

Ints Division::partialAxes() const {
  Ints partial;
  for (auto [factor, shared] : llvm::zip(factors.factors, axes))
    if (factor.kind == Kind::Reduced || (factor.kind == Kind::Indexed && !isa<ScatterOp>(*op)))
      partial.append(shared);
  return partial;
}

bool mayLoseNan(Combiner combiner, DType dtype) {
  return isFloat(dtype) && (combiner == Combiner::Max || combiner == Combiner::Min);
}

std::optional<int64_t> Division::scatteredAxis(size_t result, const Layout &goal) const {
  Ints partial = partialAxes();
  if (partial.empty() || mayLoseNan(combiner(), Val(op->getResult(result)).dtype()))
    return std::nullopt;
  for (auto [axis, own, wanted] : llvm::enumerate(layoutOf(factors.results[result]), goal))
    if (own.empty() && std::ranges::is_permutation(wanted, partial))
      return axis;
  return std::nullopt;
}

bool Division::exchanges() const {
  return isa<RandomOp>(*op) || llvm::any_of(llvm::zip(factors.factors, axes), [](const auto &pair) {
           auto &[factor, shared] = pair;
           return !shared.empty() && (factor.kind == Kind::Whole || factor.kind == Kind::Windowed);
         });
}

Combiner Division::combiner() const {
  for (const Factors::Factor &factor : factors.factors)
    if (factor.kind == Kind::Reduced && factor.combiner != Combiner::Mean)
      return factor.combiner;
  return Val(op->getResult(0)).dtype() == DType::Bool ? Combiner::Max : Combiner::Sum;
}

} // namespace lathe::spmd
