// Ops that rearrange axes: reshape and transpose.
#include "ir/ops/Kernels.h"
#include "support/Limits.h"

namespace lathe {

Val reshape(Val x, const Sizes &shape) { return emit<ReshapeOp>(x, shape.vector()); }

static void requireModestRank(int64_t rank) {
  LATHE_REQUIRE(rank <= limits::kRank, "a tensor of rank {0} is over the limit of {1}", rank,
                limits::kRank);
}

Val expandAxes(Val x, IntsRef axes) {
  requireModestRank(x.rank() + std::ssize(axes));
  Ints places = normalizeAxes(axes, x.rank() + axes.size());
  LATHE_REQUIRE(places.size() == axes.size(), "an axis to add is named twice");
  if (axes.empty())
    return x;
  Sizes shape = x.sizes();
  for (int64_t axis : places)
    shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Val squeeze(Val x, IntsRef axes) {
  Ints dropped = normalizeAxes(axes, x.rank());
  for (int64_t axis : dropped)
    LATHE_REQUIRE(!differs(x.dim(axis), 1), "axis {0} of {1} does not have size 1", axis,
                  typeText(x.spec()));
  return dropped.empty() ? x : reshape(x, pick(x.sizes(), otherAxes(dropped, x.rank())));
}

Val raiseRank(Val x, int64_t rank) {
  requireModestRank(rank);
  return rank > x.rank() ? expandAxes(x, range(rank - x.rank())) : x;
}

Specs ReshapeOp::infer(Shapes op) {
  Spec x = op.getInput(), result(x.dtype, op.getShape().elements());
  Ints asked = result.sizes();
  Dim count = product(x.shape);
  auto isOpen = [](const Dim &dim) { return dim.isUnknown() || dim == -1; };
  LATHE_REQUIRE(llvm::count(asked, -1) <= 1, "a shape may have only one -1");
  if (llvm::count_if(result.shape, isOpen) == 1) {
    Dim &open = *llvm::find_if(result.shape, isOpen);
    bool isRest = open == -1;
    open = 1;
    Dim others = product(result.shape);
    // As in TensorFlow, sizes of 0 on both sides take no part.
    auto nonzero = [](Dims dims) { return llvm::erase(dims, Dim(0)), product(dims); };
    open = others != 0 ? count / others : isRest ? nonzero(x.shape) / nonzero(result.shape) : Dim();
  } else {
    llvm::replace(result.shape, Dim(-1), Dim());
  }
  LATHE_REQUIRE(!differs(count, product(result.shape)), "cannot reshape {0} to {1}",
                shapeText(x.sizes()), shapeText(asked));
  return result;
}

Tensor ReshapeOp::evaluate(Args op, const Spec &result) {
  return op.getInput().reshape(result.sizes());
}

Replacement ReshapeOp::simplify() {
  Val x = getInput(), result = getResult();
  if (x.dims() == result.dims())
    return x;
  // Where at most one size is unknown, the shape needs no arithmetic at run time.
  Ints plain(result.shape());
  llvm::replace(plain, kUnknown, int64_t{-1});
  bool isPlain =
      result.isStatic() || (llvm::count(plain, -1) == 1 && !llvm::is_contained(plain, 0));
  if (isPlain && Val(getShape()).ints() != plain)
    return reshape(x, plain);
  if (auto inner = x.getDefiningOp<ReshapeOp>())
    return emit<ReshapeOp>(inner.getInput(), getShape());
  return {};
}

/// Matches sizes from the front. Axes whose sizes do not divide each other get no factors.
Factors ReshapeOp::getFactors() {
  Factors factors(*this);
  Dims from = Val(getInput()).dims(), to = Val(getResult()).dims();
  auto divides = [](const Dim &a, const Dim &b) { return a == b || (b / a) * a == b; };
  for (size_t i = 0, j = 0; i < from.size() && j < to.size();) {
    if (from[i] == 1 || to[j] == 1) {
      ++(from[i] == 1 ? i : j);
      continue;
    }
    bool splits = divides(to[j], from[i]);
    Dim size = splits ? to[j] : from[i];
    if (size == 0 || (!splits && !divides(from[i], to[j])))
      break;
    int64_t factor = factors.add(size).front();
    factors.operands[0][i].push_back(factor);
    factors.results[0][j].push_back(factor);
    from[i] = from[i] / size;
    to[j] = to[j] / size;
  }
  // An axis that was matched only in part ends in a factor that the op needs whole.
  for (auto [axes, rests] : {std::pair(&factors.operands[0], &from), {&factors.results[0], &to}})
    for (auto [axis, rest] : llvm::zip(*axes, *rests))
      if (!axis.empty() && rest != 1)
        axis.append(factors.add(rest, Factors::Kind::Whole));
  return factors;
}

Val transpose(Val x, IntsRef perm) {
  auto normalized = [&](int64_t axis) { return normalizeAxis(axis, x.rank()); };
  return emit<TransposeOp>(x, llvm::map_to_vector<6>(perm, normalized));
}

Val moveAxis(Val x, int64_t from, int64_t to) {
  return transpose(x, movingAxis(x.rank(), from, to));
}

Specs TransposeOp::infer(Shapes op) {
  Spec x = op.getInput();
  LATHE_REQUIRE(op.getPerm().size() == x.shape.size() && isPermutation(op.getPerm()),
                "[{0}] is no permutation of the axes of {1}", llvm::iterator_range(op.getPerm()),
                typeText(x));
  return Spec(x.dtype, pick(x.shape, op.getPerm()));
}

Tensor TransposeOp::evaluate(Args op, const Spec &) {
  return op.getInput().transpose(op.getPerm());
}

Replacement TransposeOp::simplify() {
  Val x = getInput();
  if (isIdentity(getPerm()))
    return x;
  if (auto inner = x.getDefiningOp<TransposeOp>())
    return transpose(inner.getInput(), pick(inner.getPerm(), getPerm()));
  Ints moved(getPerm());
  llvm::erase_if(moved, [&](int64_t axis) { return x.dim(axis) == 1; });
  if (llvm::is_sorted(moved) && llvm::count(x.shape(), kUnknown) <= 1)
    return reshape(x, pick(x.sizes(), getPerm()));
  return {};
}

Factors TransposeOp::getFactors() {
  Factors factors(*this);
  for (auto [axis, source] : llvm::enumerate(getPerm()))
    factors.results[0][axis] = factors.operands[0][source] =
        factors.add(Val(getInput()).dim(source));
  return factors;
}

/// Transpositions of lower rank.
Replacement TransposeOp::decompose() {
  Val x = getInput();
  IntsRef perm = getPerm();
  Sizes sizes = x.sizes();
  // Axes that stay neighbours travel as one.
  SmallVector<Ints> runs;
  for (int64_t axis : perm) {
    if (runs.empty() || runs.back().back() != axis - 1)
      runs.emplace_back();
    runs.back().push_back(axis);
  }
  if (runs.size() < perm.size()) {
    AxisMap merging{{runs.begin(), runs.end()}};
    llvm::sort(merging.groups);
    Ints order = llvm::map_to_vector<6>(runs, [&](Ints &run) { return merging.newAxis(run[0]); });
    return reshape(transpose(reshape(x, merging.shape(sizes)), order), pick(sizes, perm));
  }
  if (x.rank() <= 3)
    return {};
  // Brings each axis to the front in turn, from the one that ends up last.
  Ints order = range(x.rank());
  for (int64_t axis : llvm::reverse(perm)) {
    int64_t place = llvm::find(order, axis) - order.begin();
    Sizes now = pick(sizes, order);
    x = transpose(
        reshape(x, {now.sub(0, place).product(), now[place], now.sub(place + 1).product()}),
        {1, 0, 2});
    std::rotate(order.begin(), order.begin() + place, order.begin() + place + 1);
  }
  return reshape(x, pick(sizes, perm));
}

} // namespace lathe
