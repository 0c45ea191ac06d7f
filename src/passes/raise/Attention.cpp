// Follows a product's result through a scale, a mask and a softmax to a second product, however
// its axes are turned on the way.
#include "passes/attention/Repeated.h"
#include "passes/layout/Arrangement.h"
#include "passes/raise/Algebra.h"
#include "passes/raise/Layers.h"

namespace lathe {
namespace {

/// For each axis of a tensor, the axis of the first product that it is, or -1 if its size is 1.
using Labels = Ints;

Labels solid(Labels labels) {
  llvm::erase(labels, -1);
  return labels;
}

Labels labelled(Val x, IntsRef solidLabels) {
  Labels labels(x.rank(), -1);
  for (auto [axis, label] : llvm::zip(solidAxes(x), solidLabels))
    labels[axis] = label;
  return labels;
}

/// `x`, which broadcasts to a tensor with `labels`, with the `rank` axes of the first product.
Val inProductOrder(Val x, const Labels &labels, int64_t rank) {
  Ints present = solid(labels), sorted = normalizeAxes(present, rank), units;
  for (auto [axis, label] : llvm::enumerate(labels))
    if (label < 0)
      units.push_back(static_cast<int64_t>(axis));
  Ints perm = llvm::map_to_vector<6>(sorted, [&](int64_t label) -> int64_t {
    return llvm::find(present, label) - present.begin();
  });
  return expandAxes(transpose(squeeze(raiseRank(x, std::ssize(labels)), units), perm),
                    otherAxes(sorted, rank));
}

struct Scores {
  explicit Scores(Val product) : now(product), labels(labelled(now, solidAxes(now))) {}

  /// Moves on to the result of `op`, the one user, or else finds that it is no attention.
  bool advance(mlir::Operation *op) {
    Val y = op->getNumResults() == 1 ? op->getResult(0) : Val();
    if (auto moved = dyn_cast<TransposeOp>(op)) {
      labels = pick(labels, moved.getPerm());
    } else {
      if (!y || pick(y.dims(), solidAxes(y)) != pick(now.dims(), solidAxes(now)))
        return false;
      labels = labelled(y, solid(labels));
      if (!isa<ReshapeOp>(op) && (keys || !takeArithmetic(op)))
        return false;
    }
    now = y;
    return true;
  }

  bool takeArithmetic(mlir::Operation *op) {
    if (auto normal = dyn_cast<SoftmaxOp>(op)) {
      keys = labels[normal.getAxis()];
      return !normal.getLogarithm();
    }
    auto arithmetic = dyn_cast<BinaryOp>(op);
    if (auto choice = dyn_cast<SelectOp>(op); choice && masks.empty()) {
      isInverted = choice.getWhenFalse() == now;
      fill = raising::numberIn(isInverted ? choice.getWhenTrue() : choice.getWhenFalse());
      masks.emplace_back(choice.getCondition(), labels);
      return fill.has_value();
    }
    if (!arithmetic || fill)
      return false;
    bool isFirst = arithmetic.getLhs() == now;
    Val other = isFirst ? arithmetic.getRhs() : arithmetic.getLhs();
    if (arithmetic.getFunction() == Binary::Add) {
      masks.emplace_back(other, labels);
      return other != now;
    }
    if (!masks.empty())
      return false;
    bool divides = arithmetic.getFunction() == Binary::Div && isFirst;
    std::optional<double> number = raising::numberIn(other);
    scale *= divides ? 1 / number.value_or(1) : number.value_or(1);
    return number && (divides || arithmetic.getFunction() == Binary::Mul);
  }

  Val now;
  Labels labels;
  double scale = 1;
  /// One condition, or any number of terms, such as a bias for positions and a mask for padding.
  SmallVector<std::pair<Val, Labels>, 2> masks;
  bool isInverted = false;
  std::optional<double> fill;
  /// The label of the softmax's axis.
  std::optional<int64_t> keys;
};

Val turned(Val x, bool turns) { return turns ? moveAxis(x, -1, -2) : x; }

/// `x` before a constant factor, which goes into `scale`.
Val unscaled(Val x, double &scale) {
  raising::Line line = raising::Line::of(x);
  if (!line.base || line.offset != 0 || line.base.dims() != x.dims())
    return x;
  scale *= line.scale;
  return line.base;
}

/// The heads of which `x` repeats each, or else `x`.
Val unrepeated(Val x) {
  std::optional<Repeated> repeated = repeatedIn(x);
  return repeated && repeated->axis == x.rank() - 3 ? repeated->heads : x;
}

} // namespace

std::pair<mlir::Operation *, Val> raiseAttention(MatMulOp op) {
  Scores scores(op.getResult());
  while (scores.now.hasOneUse() && !isa<MatMulOp>(*scores.now.user_begin()))
    if (!scores.advance(*scores.now.user_begin()))
      return {};
  Val weights = scores.now, product = op.getResult();
  int64_t rank = product.rank();
  auto second = weights.hasOneUse() ? dyn_cast<MatMulOp>(*weights.user_begin()) : nullptr;
  if (!second || !scores.keys || *scores.keys < rank - 2 || weights.rank() != rank)
    return {};
  bool isLeft = second.getLhs() == weights, keysAreLast = *scores.keys == rank - 1;
  bool sumsLast = isLeft ? !second.getTransposeLhs() : second.getTransposeRhs();
  if (scores.labels.end()[sumsLast ? -1 : -2] != *scores.keys ||
      IntsRef(scores.labels).drop_back(2) !=
          IntsRef(labelled(product, solidAxes(product))).drop_back(2) ||
      ArrayRef<Dim>(Val(second.getResult()).dims()).drop_back(2) !=
          ArrayRef<Dim>(product.dims()).drop_back(2))
    return {};

  Emitter emitter(second);
  int64_t full = std::max<int64_t>(rank, 3);
  // Each with whether its last two axes are the other way round.
  std::pair<Val, bool> queries(unscaled(op.getLhs(), scores.scale), op.getTransposeLhs());
  std::pair<Val, bool> keys(unscaled(op.getRhs(), scores.scale), !op.getTransposeRhs());
  std::pair<Val, bool> values(isLeft ? second.getRhs() : second.getLhs(),
                              isLeft ? second.getTransposeRhs() : !second.getTransposeLhs());
  if (!keysAreLast)
    std::swap(queries, keys);
  auto operand = [&](std::pair<Val, bool> given, bool dropsRepeats = false) {
    Val x = turned(dropsRepeats ? unrepeated(given.first) : given.first, given.second);
    return raiseRank(x, full);
  };
  bool sharesHeads = operand(keys, true).dim(-3) == operand(values, true).dim(-3);
  Val query = operand(queries), key = operand(keys, sharesHeads),
      value = operand(values, sharesHeads);
  Dim heads = query.dim(-3), groups = key.dim(-3);
  if ((rank > 2 && heads != product.dim(-3)) || groups != value.dim(-3) ||
      (heads != groups && heads % groups != 0))
    return {};
  Val mask;
  for (auto [term, labels] : scores.masks) {
    term = turned(inProductOrder(scores.isInverted ? ~term : term, labels, rank), !keysAreLast);
    mask = mask ? mask + term : term;
  }
  Val y = attention(query, key, value, scores.scale, mask, scores.fill.value_or(0));
  return {second, turned(squeeze(y, range(full - rank)), !isLeft)};
}

} // namespace lathe
