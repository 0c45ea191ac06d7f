// One layer does an attention with its four projections, and moves no heads between them.
#include "formats/ncnn/write/Attention.h"

#include "formats/ncnn/write/Precision.h"
#include "formats/ncnn/write/Term.h"
#include "ir/analysis/Match.h"
#include "ir/rewrite/Fold.h"

namespace lathe::ncnn {
namespace {

template <typename Op> Op privateOp(Val x) {
  return x.hasOneUse() ? x.getDefiningOp<Op>() : nullptr;
}

/// A tensor behind the reshapes and transposes that lead from it to `x` alone.
struct Moves {
  explicit Moves(Val x) : source(x) {
    for (; privateOp<ReshapeOp>(source) || privateOp<TransposeOp>(source);
         source = ops.back()->getOperand(0))
      ops.push_back(source.getDefiningOp());
  }

  /// Whether they move the elements as a transpose of this shape does. They are tried, since
  /// each framework spells that in its own way.
  bool transpose(IntsRef shape, IntsRef perm) const {
    Tensor all = Tensor::of<int64_t>(range(elementCount(shape))).cast(DType::I32).dense();
    Tensor moved = all.reshape(source.shape());
    for (mlir::Operation *op : llvm::reverse(ops)) {
      auto turn = dyn_cast<TransposeOp>(op);
      moved = turn ? moved.transpose(turn.getPerm()) : moved.reshape(Val(op->getResult(0)).shape());
    }
    return moved.dense().bytes() == all.reshape(shape).transpose(perm).dense().bytes();
  }

  Val source;
  SmallVector<mlir::Operation *> ops;
};

/// The op that gives `x`, or the same with other leading axes of size 1.
template <typename Op> Op behindBatch(Val x) {
  auto shaped = privateOp<ReshapeOp>(x);
  bool isSame = shaped && Val(shaped.getInput()).shape().take_back(3) == x.shape().take_back(3);
  return privateOp<Op>(isSame ? Val(shaped.getInput()) : x);
}

int64_t rowsOf(Val x) { return elementCount(x.shape().drop_back()); }

/// The layer whose `width` outputs `x` holds as [heads, places, features], or the last two swapped.
DenseOp projectionIn(Val x, bool isSwapped, int64_t heads, int64_t width) {
  Moves moves(x);
  auto op = privateOp<DenseOp>(moves.source);
  if (!op || !Val(op.getWeights()).constant() || isShared(op.getWeights()) ||
      !moves.source.isStatic() || moves.source.shape().back() != width)
    return nullptr;
  Ints shape = {rowsOf(moves.source), heads, width / heads};
  Ints perm = isSwapped ? Ints{1, 2, 0} : Ints{1, 0, 2};
  bool fits = x.shape().take_back(3) == IntsRef(pick(shape, perm)) && moves.transpose(shape, perm);
  return fits ? op : nullptr;
}

/// The layout that has the rows of `x` in order, and then its features.
Ints byRows(Val x) { return including(x, solidAxes(x), x.rank() - 1); }

/// A constant for each query and key, and perhaps each head, that is added to the scores, or that
/// says which of them take part.
struct Mask {
  explicit Mask(Val masked) : scores(masked) {
    // A score that is put so low takes no part.
    constexpr double kNegligible = -1e9;
    if (auto sum = behindBatch<BinaryOp>(masked); computes(sum, Binary::Add)) {
      scores = sum.getLhs(), values = sum.getRhs();
    } else if (auto choice = behindBatch<SelectOp>(masked)) {
      hides = Val(choice.getWhenTrue()).splat().has_value();
      if (Val(choice->getOperand(hides ? 1 : 2)).splat().value_or(0) <= kNegligible)
        scores = choice->getOperand(hides ? 2 : 1), values = choice.getCondition();
    }
  }

  /// Each query must keep a key whose score float16 still holds.
  bool fits(int64_t heads) const {
    constexpr double kLargestShift = 256;
    if (!values.constant() || values.rank() < 2 ||
        values.shape().take_back(2) != scores.shape().take_back(2) ||
        (elementCount(values.shape().drop_back(2)) != 1 &&
         (elementCount(values.shape().drop_back(2)) != heads || values.dim(-3) != heads)))
      return false;
    Val shifts =
        values.dtype() != DType::Bool ? values : select(hides ? ~values : values, 0.0, -kInfinity);
    Tensor peaks = constantValue(reduce(Combiner::Max, shifts, -1));
    return peaks && llvm::all_of(peaks.toVector<double>(),
                                 [](double peak) { return std::abs(peak) <= kLargestShift; });
  }

  /// The flags are stored once for all layers.
  Blob addend(Writer &writer) const {
    int64_t rank = values.rank();
    Term x{&writer,
           writer.blob(values, including(values, solidAxes(values), {rank - 2, rank - 1}))};
    return (values.dtype() != DType::Bool ? x : (hides ? x : !x) * -kLargestFloat).blob;
  }

  Val scores, values;
  /// Whether a true flag takes its score out.
  bool hides = false;
};

} // namespace

bool writeAttention(DenseOp last, Writer &writer) {
  constexpr int64_t kMostTried = 1 << 20;
  Val y = last.getResult();
  Moves back(last.getInput());
  auto mixed = privateOp<MatMulOp>(back.source);
  auto shares = mixed ? behindBatch<SoftmaxOp>(mixed.getLhs()) : nullptr;
  if (!shares)
    return false;
  Mask mask(shares.getInput());
  auto scores = behindBatch<MatMulOp>(mask.scores);
  if (!scores || !y.isStatic() || !Val(scores).isStatic() || back.source.rank() < 3 ||
      mixed.getTransposeLhs() || shares.getAxis() != Val(shares).rank() - 1 ||
      needsOf(shares).isFragile || isTestedForNan(shares.getResult()))
    return false;
  IntsRef shape = back.source.shape().take_back(3);
  int64_t heads = shape[0], width = heads * shape[2];
  if (!Val(last.getWeights()).constant() || Val(last.getInput()).shape() != y.shape() ||
      y.shape().back() != width || rowsOf(y) != shape[1] || shape[1] == 1 ||
      std::max(shape[1], Val(scores).shape().back()) * width > kMostTried)
    return false;
  DenseOp layers[] = {projectionIn(scores.getLhs(), scores.getTransposeLhs(), heads, width),
                      projectionIn(scores.getRhs(), !scores.getTransposeRhs(), heads, width),
                      projectionIn(mixed.getRhs(), mixed.getTransposeRhs(), heads, width), last};
  if (llvm::is_contained(layers, nullptr) || Val(layers[0].getInput()).shape().back() != width ||
      !back.transpose(shape, {1, 0, 2}))
    return false;

  Emitter before(last);
  if (mask.values && !mask.fits(heads))
    return false;
  bool isSelf = llvm::all_equal({layers[0].getInput(), layers[1].getInput(), layers[2].getInput()});
  SmallVector<Blob> inputs;
  SmallVector<Weight> weights;
  double multiplications = needsOf(scores).multiplications + needsOf(mixed).multiplications;
  for (DenseOp op : layers) {
    Val bias = op.getBias() ? Val(op.getBias()) : zeros(y.dtype(), {width});
    // The layer divides the scores by this, and only recent releases take another number.
    double factor = std::sqrt(static_cast<double>(width) / static_cast<double>(heads));
    auto stored = [&](Val x) { return constantValue(op == layers[0] ? x * factor : x); };
    weights.append({{stored(op.getWeights()), true}, {stored(bias)}});
    multiplications += needsOf(op).multiplications;
    if (Val x = op.getInput(); op != last && !(isSelf && !inputs.empty()))
      inputs.push_back(writer.blob(x, byRows(x), {rowsOf(x), x.shape().back()}));
  }
  if (!llvm::all_of(weights, [](const Weight &weight) { return bool(weight.values); }))
    return false;
  auto featuresOf = [](DenseOp op) { return Val(op.getInput()).shape().back(); };
  Params params = {{0, width},
                   {1, heads},
                   {2, width * width},
                   {3, featuresOf(layers[1])},
                   {4, featuresOf(layers[2])}};
  if (mask.values) {
    params[5] = 1;
    inputs.push_back(mask.addend(writer));
  }
  Blob rows = writer.add("MultiHeadAttention", inputs, params, weights);
  writer.net.layers.back().needs.multiplications = multiplications;
  writer.net.layers.back().needs.bends = true;
  writer.place(y, writer.reshaped(rows, {rowsOf(y), width}, blobShape(y.shape(), byRows(y))),
               byRows(y));
  return true;
}

} // namespace lathe::ncnn
