// Rotary positions turn pairs of features. Models spell that either as two halves that are joined,
// or as x * cosines + (x turned by a right angle) * sines, with each table's values twice.
#include "ir/rewrite/Fold.h"
#include "passes/layout/Arrangement.h"
#include "passes/raise/Algebra.h"
#include "passes/raise/Layers.h"

namespace lathe {
namespace {

using namespace raising;

/// How the features along an axis form pairs: as neighbours, or as the two halves.
struct Pairing {
  /// The first or the second of each pair.
  Val part(Val x, int which) const {
    int64_t pairs = x.shape()[axis] / 2;
    return sliceAxis(x, axis, interleaved ? which : which * pairs, pairs, interleaved ? 2 : 1);
  }

  int64_t axis;
  bool interleaved;
};

struct Pairs {
  Pairing pairing;
  Val first, second;
};

Val withoutUnitAxes(Val x) {
  for (ReshapeOp op; (op = x.getDefiningOp<ReshapeOp>()); x = op.getInput())
    if (Val from = op.getInput();
        pick(from.dims(), solidAxes(from)) != pick(x.dims(), solidAxes(x)))
      break;
  return x;
}

/// The two tensors that `x` joins.
std::optional<Pairs> pairsIn(Val x) {
  auto merged = x.getDefiningOp<ReshapeOp>();
  auto joined = (merged ? Val(merged.getInput()) : x).getDefiningOp<ConcatOp>();
  if (!joined || joined.getNumOperands() != 2)
    return std::nullopt;
  Val a = joined.getOperand(0), b = joined.getOperand(1);
  int64_t axis = joined.getAxis();
  if (a.dims() != b.dims() || !a.dim(axis).isStatic())
    return std::nullopt;
  if (!merged)
    return Pairs{{axis, false}, a, b};
  Dims dims = a.dims();
  if (axis == 0 || dims[axis] != 1 || !dims[axis - 1].isStatic())
    return std::nullopt;
  dims.erase(dims.begin() + axis);
  dims[axis - 1] = dims[axis - 1] * 2;
  if (dims != x.dims())
    return std::nullopt;
  return Pairs{{axis - 1, true}, withoutUnitAxes(a), withoutUnitAxes(b)};
}

/// The tensor that `part` is the first or second of each pair of.
Val wholeOf(Val part, const Pairing &pairing, int which) {
  auto cut = part ? part.getDefiningOp<SliceOp>() : nullptr;
  if (!cut || part.rank() <= pairing.axis || !part.dim(pairing.axis).isStatic())
    return {};
  Val whole = cut.getInput();
  Dims dims = part.dims();
  Ints starts(part.rank(), 0), strides(part.rank(), 1);
  starts[pairing.axis] = pairing.interleaved ? which : which * dims[pairing.axis].value();
  strides[pairing.axis] = pairing.interleaved ? 2 : 1;
  dims[pairing.axis] = dims[pairing.axis] * 2;
  if (Val(cut.getStarts()).ints() != starts || cut.getStrides() != IntsRef(strides))
    return {};
  // Where only the first features turn, slices of their slice are slices of all.
  Dims all = whole.dims();
  if (!all[pairing.axis].isStatic() || all[pairing.axis].value() < dims[pairing.axis].value())
    return {};
  all[pairing.axis] = dims[pairing.axis];
  return all == dims ? whole : Val();
}

/// Whether the two values of each pair are proved equal.
bool hasEqualPairs(Val table, const Pairing &pairing, int depth = 16) {
  if (table.dim(pairing.axis) == 1)
    return false;
  if (Tensor values = constantValue(table)) {
    auto bytes = [&](int which) { return constantValue(pairing.part(constant(values), which)); };
    Tensor first = bytes(0).dense(), second = bytes(1).dense();
    return first.bytes() == second.bytes();
  }
  if (std::optional<Pairs> pairs = pairsIn(table); pairs && pairs->first == pairs->second)
    return pairs->pairing.axis == pairing.axis && pairs->pairing.interleaved == pairing.interleaved;
  auto op = table.getDefiningOp<Computation>();
  if (!op || depth == 0 || !(op->hasTrait<Pointwise>() || op->hasTrait<MovesElements>()))
    return false;
  Factors factors = op.getFactors();
  const Factors::Axis &own = factors.results[0][pairing.axis];
  if (own.size() != 1 || !factors.isParallel(own))
    return false;
  int varying = 0;
  for (auto [x, axes] : llvm::zip(op->getOperands(), factors.operands))
    for (auto [axis, made] : llvm::enumerate(axes))
      if (llvm::is_contained(made, own[0]) &&
          (++varying > 1 || made != own ||
           !hasEqualPairs(x, {static_cast<int64_t>(axis), pairing.interleaved}, depth - 1)))
        return false;
  return varying == 1;
}

/// The other factor of `product`, if one is `x`.
Val factorBeside(Val x, Val product) {
  auto [a, b] = operandsOf(Binary::Mul, product);
  return a == x ? b : b == x ? a : Val();
}

Val turn(Val whole, Val y, Val cosines, Val sines, const Pairing &pairing) {
  auto last = [&](Val x) { return moveAxis(raiseRank(x, y.rank()), pairing.axis, -1); };
  Val x = sliceAxis(whole, pairing.axis, 0, y.shape()[pairing.axis]);
  if (x.dims() != y.dims())
    return {};
  return moveAxis(rotary(last(x), last(cosines), last(sines), pairing.interleaved), -1,
                  pairing.axis);
}

/// (a cos - b sin, b cos + a sin)
Val raiseJoined(Val y) {
  std::optional<Pairs> pairs = pairsIn(y);
  if (!pairs || pairs->first.rank() != y.rank())
    return {};
  auto [aCos, bSin] = operandsOf(Binary::Sub, pairs->first);
  auto [left, right] = operandsOf(Binary::Add, pairs->second);
  auto [p, q] = operandsOf(Binary::Mul, aCos);
  for (auto [a, cosines] : {std::pair(p, q), {q, p}})
    for (auto [bCos, aSin] : {std::pair(left, right), {right, left}})
      if (Val whole = wholeOf(a, pairs->pairing, 0); whole && a.dims() == pairs->first.dims()) {
        Val b = factorBeside(cosines, bCos), sines = factorBeside(a, aSin);
        if (b && sines && factorBeside(b, bSin) == sines && wholeOf(b, pairs->pairing, 1) == whole)
          return turn(whole, y, cosines, sines, pairs->pairing);
      }
  return {};
}

/// x cos + (-b, a) sin
Val raiseSum(Val y) {
  auto [left, right] = operandsOf(Binary::Add, y);
  for (auto [straight, across] : {std::pair(left, right), {right, left}}) {
    auto [p, q] = operandsOf(Binary::Mul, across);
    for (auto [turned, sines] : {std::pair(p, q), {q, p}}) {
      std::optional<Pairs> pairs = turned ? pairsIn(turned) : std::nullopt;
      if (!pairs || turned.dims() != y.dims())
        continue;
      const Pairing &pairing = pairs->pairing;
      Val whole = wholeOf(pairs->second, pairing, 0);
      auto [a, b] = operandsOf(Binary::Mul, straight);
      if (!whole || !a || wholeOf(operandOf(Unary::Neg, pairs->first), pairing, 1) != whole)
        continue;
      auto isInput = [&](Val x) {
        auto cut = x.getDefiningOp<SliceOp>();
        return x.dims() == y.dims() &&
               (x == whole || (cut && cut.getInput() == whole &&
                               Val(cut.getStarts()).ints() == Ints(y.rank(), 0) &&
                               cut.getStrides() == IntsRef(Ints(y.rank(), 1))));
      };
      if (!isInput(a) && !isInput(b))
        continue;
      Val tables[] = {raiseRank(isInput(a) ? b : a, y.rank()), raiseRank(sines, y.rank())};
      if (llvm::all_of(tables, [&](Val table) { return hasEqualPairs(table, pairing); }))
        return turn(whole, y, pairing.part(tables[0], 0), pairing.part(tables[1], 0), pairing);
    }
  }
  return {};
}

} // namespace

Val raiseRotary(mlir::Operation *op) {
  if (!isa<BinaryOp, ConcatOp, ReshapeOp>(op) || !isFloat(Val(op->getResult(0)).dtype()))
    return {};
  return (isa<BinaryOp>(op) ? raiseSum : raiseJoined)(op->getResult(0));
}

} // namespace lathe
