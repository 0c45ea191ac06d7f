#include "spmd/Division.h"

#include "ir/dialect/Ops.h"
#include "spmd/Halo.h"

namespace lathe::spmd {

using Kind = Factors::Kind;

Division::Division(Computation op, const Mesh &mesh)
    : op(op), mesh(&mesh), factors(Computation(op).getFactors()), axes(factors.factors.size()) {}

bool Division::allows(int64_t factor, int64_t count) const {
  auto [size, kind, combiner] = factors.factors[factor];
  if (kind == Kind::Whole || size == 0)
    return false;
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
  if (Halo::isPaddedMean(op))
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

Combiner Division::combiner() const {
  for (const Factors::Factor &factor : factors.factors)
    if (factor.kind == Kind::Reduced && factor.combiner != Combiner::Mean)
      return factor.combiner;
  return Val(op->getResult(0)).dtype() == DType::Bool ? Combiner::Max : Combiner::Sum;
}

} // namespace lathe::spmd
