#include "ir/analysis/Factors.h"

#include "ir/dialect/Computation.h"

namespace lathe {

/// Gives each axis of the results a factor, which the first `data` operands share.
static void align(Factors &factors, mlir::Operation *op, unsigned data, IntsRef whole) {
  Dims shape = Val(op->getResult(0)).dims();
  for (int64_t axis = 0, rank = shape.size(); axis < rank; ++axis) {
    bool isWhole = llvm::is_contained(whole, axis);
    Factors::Axis factor =
        factors.add(shape[axis], isWhole ? Factors::Kind::Whole : Factors::Kind::Parallel);
    for (Factors::Axes &axes : factors.results)
      axes[axis] = factor;
    for (unsigned index = 0; index < data; ++index) {
      Val operand = op->getOperand(index);
      int64_t own = axis - (rank - operand.rank());
      if (own < 0 || (!isWhole && operand.dim(own) == 1 && shape[axis] != 1))
        continue;
      factors.operands[index][own] = factor;
      // Whether this operand broadcasts is known only at run time.
      if (!isWhole && operand.dim(own) != shape[axis] && op->hasTrait<Pointwise>())
        factors.factors.back().kind = Factors::Kind::Whole;
    }
  }
}

Factors::Factors(mlir::Operation *op) {
  for (Val operand : op->getOperands())
    operands.emplace_back(operand.rank());
  for (Val result : mlir::ValueRange(op->getResults()))
    results.emplace_back(result.rank());
  if (op->hasTrait<Pointwise>())
    align(*this, op, op->getNumOperands(), {});
}

Factors Factors::aligned(mlir::Operation *op, IntsRef whole) {
  Factors factors(op);
  if (!op->hasTrait<Pointwise>())
    align(factors, op, llvm::cast<Computation>(op).getNumDataOperands(), whole);
  return factors;
}

Factors::Axis Factors::add(Dim size, Kind kind, Combiner combiner) {
  factors.push_back({size, kind, combiner});
  return {static_cast<int64_t>(factors.size()) - 1};
}

bool Factors::isParallel(const Axis &axis) const {
  return axis.size() == 1 && factors[axis.front()].kind == Kind::Parallel;
}

AxisMap AxisMap::permutation(IntsRef perm) {
  AxisMap map;
  for (int64_t axis : perm)
    map.groups.push_back({axis});
  return map;
}

int64_t AxisMap::newAxis(int64_t oldAxis) const {
  auto holds = [&](const Ints &group) { return llvm::is_contained(group, oldAxis); };
  return llvm::find_if(groups, holds) - groups.begin();
}

Ints AxisMap::newAxes(IntsRef oldAxes) const {
  Ints axes = llvm::map_to_vector<6>(oldAxes, [&](int64_t axis) { return newAxis(axis); });
  return normalizeAxes(axes, groups.size());
}

Sizes AxisMap::perAxis(const Sizes &old, int64_t neutral) const {
  Sizes result;
  for (const Ints &group : groups)
    result.push_back(group.size() == 1 ? old[group.front()] : Size(neutral));
  return result;
}

Sizes AxisMap::shape(const Sizes &old) const {
  Sizes result;
  for (const Ints &group : groups)
    result.push_back(Sizes(pick(old, group)).product());
  return result;
}

} // namespace lathe
