// Sums of products: contract, matmul and dense.
#include "ir/analysis/Work.h"
#include "ir/ops/Kernels.h"
#include "tensor/kernels/MatrixProduct.h"

namespace lathe {
namespace {

Ints placesOf(IntsRef labels, IntsRef within) {
  return llvm::map_to_vector<6>(
      labels, [&](int64_t l) -> int64_t { return llvm::find(within, l) - within.begin(); });
}

/// A contraction's labels, by the part that they play in a batched matrix product.
struct Roles {
  template <typename Op> explicit Roles(Op op) {
    IntsRef lhs = op.getLhsLabels(), rhs = op.getRhsLabels(), result = op.getResultLabels();
    for (int64_t label : lhs)
      (!llvm::is_contained(rhs, label)     ? rows
       : llvm::is_contained(result, label) ? batch
                                           : summed)
          .push_back(label);
    for (int64_t label : rhs)
      if (!llvm::is_contained(lhs, label))
        columns.push_back(label);
    finalOrder = placesOf(result, join(batch, rows, columns));
  }

  Ints batch, rows, summed, columns;
  /// Takes [batch, rows, columns] to the result.
  Ints finalOrder;
};

/// Sums `x` over the labels that no other tensor has.
Val sumLoneLabels(Val x, Ints &labels, IntsRef others) {
  LATHE_REQUIRE(labels.size() == x.rank(), "{0} needs a label for each axis", typeText(x.spec()));
  Ints lone = range(labels.size());
  llvm::erase_if(lone, [&](int64_t axis) { return llvm::is_contained(others, labels[axis]); });
  labels = pick(labels, otherAxes(lone, labels.size()));
  return reduce(Combiner::Sum, x, lone);
}

Tensor swapLastAxes(const Tensor &x, bool swaps) {
  return swaps ? x.transpose(movingAxis(x.rank(), -1, -2)) : x;
}

Val swapLastAxes(Val x, bool swaps) { return swaps ? moveAxis(x, -1, -2) : x; }

} // namespace

Val contract(Val a, IntsRef aLabels, Val b, IntsRef bLabels, IntsRef resultLabels) {
  Ints left(aLabels), right(bLabels);
  a = sumLoneLabels(a, left, join(bLabels, resultLabels));
  b = sumLoneLabels(b, right, join(aLabels, resultLabels));
  return emit<ContractOp>(a, b, left, right, resultLabels);
}

Specs ContractOp::infer(Shapes op) {
  Spec a = op.getLhs(), b = op.getRhs(), result(a.dtype, {});
  requireSameType(a, b);
  requireType(a, kNumber, "a factor");
  requireRank(a, op.getLhsLabels().size(), "the left operand");
  requireRank(b, op.getRhsLabels().size(), "the right operand");
  Ints all = join(op.getLhsLabels(), op.getRhsLabels(), op.getResultLabels());
  for (IntsRef labels : {op.getLhsLabels(), op.getRhsLabels(), op.getResultLabels()})
    for (int64_t label : labels)
      LATHE_REQUIRE(llvm::count(labels, label) == 1 && llvm::count(all, label) > 1,
                    "the label {0} must stand once in each of at least two tensors", label);
  std::map<int64_t, Dim> sizes;
  for (auto [label, dim] : llvm::zip(all, join(a.shape, b.shape)))
    sizes[label] = unify(sizes[label], dim, "the operands' sizes");
  for (int64_t label : op.getResultLabels())
    result.shape.push_back(sizes[label]);
  return result;
}

Tensor ContractOp::evaluate(Args op, const Spec &result) {
  Roles roles(op);
  auto matrices = [&](const Tensor &x, IntsRef labels, IntsRef rows, IntsRef columns) {
    auto count = [&](IntsRef part) {
      return elementCount(pick(x.shape(), placesOf(part, labels)));
    };
    return x.transpose(placesOf(join(roles.batch, rows, columns), labels))
        .reshape({count(roles.batch), count(rows), count(columns)});
  };
  Tensor a = matrices(op.getLhs(), op.getLhsLabels(), roles.rows, roles.summed);
  Tensor b = matrices(op.getRhs(), op.getRhsLabels(), roles.columns, roles.summed);
  return matrixProduct(a, swapLastAxes(b, true))
      .reshape(pick(result.sizes(), inversePermutation(roles.finalOrder)))
      .transpose(roles.finalOrder);
}

/// The sizes of the left operand that a contraction sums over.
static Ints summedSizes(ContractOp op, IntsRef shape) {
  Ints summed;
  for (auto [label, size] : llvm::zip(op.getLhsLabels(), shape))
    summed.push_back(llvm::is_contained(op.getResultLabels(), label) ? 1 : size);
  return summed;
}

double ContractOp::getMultiplications() {
  return elementsIn(Val(getResult()).shape()) *
         elementsIn(summedSizes(*this, Val(getLhs()).shape()));
}

double ContractOp::getSteps(ArrayRef<Spec> operands, const Spec &result) {
  return productSteps(result, summedSizes(*this, operands[0].sizes()));
}

Factors ContractOp::getFactors() {
  Factors factors(*this);
  std::map<int64_t, Factors::Axis> byLabel;
  for (auto [axes, labels, operand] :
       llvm::zip(factors.operands, std::array{getLhsLabels(), getRhsLabels()}, getOperands())) {
    for (auto [axis, label, dim] : llvm::zip(axes, labels, Val(operand).dims())) {
      bool isKept = llvm::is_contained(getResultLabels(), label);
      if (!byLabel.contains(label))
        byLabel[label] =
            factors.add(dim, isKept ? Factors::Kind::Parallel : Factors::Kind::Reduced);
      axis = byLabel[label];
    }
  }
  for (auto [axis, label] : llvm::zip(factors.results[0], getResultLabels()))
    axis = byLabel[label];
  return factors;
}

Replacement ContractOp::decompose() {
  Roles roles(*this);
  Val a = getLhs(), b = getRhs();
  auto sizesOf = [](Val x, IntsRef labels, IntsRef part) {
    return Sizes(pick(x.sizes(), placesOf(part, labels)));
  };
  Sizes batch = sizesOf(a, getLhsLabels(), roles.batch),
        rows = sizesOf(a, getLhsLabels(), roles.rows);
  Sizes columns = sizesOf(b, getRhsLabels(), roles.columns);
  Size depth = sizesOf(a, getLhsLabels(), roles.summed).product();
  auto arrange = [&](Val x, IntsRef labels, IntsRef first, IntsRef second, const Sizes &shape) {
    return reshape(transpose(x, placesOf(join(roles.batch, first, second), labels)),
                   join(batch, shape));
  };
  // Without a batch, the axes of the rows can stay apart.
  Sizes lead = batch.empty() && !rows.empty() ? rows : Sizes{rows.product()};
  a = arrange(a, getLhsLabels(), roles.rows, roles.summed, join(lead, Sizes{depth}));
  bool endsInSum =
      !getRhsLabels().empty() && llvm::is_contained(roles.summed, getRhsLabels().back());
  b = endsInSum
          ? arrange(b, getRhsLabels(), roles.columns, roles.summed, {columns.product(), depth})
          : arrange(b, getRhsLabels(), roles.summed, roles.columns, {depth, columns.product()});
  return transpose(reshape(matmul(a, b, false, endsInSum), join(batch, rows, columns)),
                   roles.finalOrder);
}

Val matmul(Val a, Val b, bool transposeA, bool transposeB) {
  return emit<MatMulOp>(a, b, transposeA, transposeB);
}

Specs MatMulOp::infer(Shapes op) {
  Spec a = op.getLhs(), b = op.getRhs();
  requireSameType(a, b);
  requireType(a, kNumber, "a factor");
  requireMinRank(a, 2, "the left operand");
  requireMinRank(b, 2, "the right operand");
  int64_t left = op.getTransposeLhs(), right = op.getTransposeRhs();
  unify(a.dim(-1 - left), b.dim(-2 + right), "the inner sizes of the matrices");
  Spec result(a.dtype,
              broadcastDims(ArrayRef(a.shape).drop_back(2), ArrayRef(b.shape).drop_back(2)));
  result.shape.append({a.dim(-2 + left), b.dim(-1 - right)});
  return result;
}

Tensor MatMulOp::evaluate(Args op, const Spec &result) {
  Ints shape = result.sizes();
  auto prepare = [&](const Tensor &x, bool swaps) {
    return swapLastAxes(x.broadcast(join(IntsRef(shape).drop_back(2), x.shape().take_back(2))),
                        swaps);
  };
  return matrixProduct(prepare(op.getLhs(), op.getTransposeLhs()),
                       prepare(op.getRhs(), op.getTransposeRhs()));
}

double MatMulOp::getMultiplications() {
  return elementsIn(Val(getResult()).shape()) *
         elementsIn(Val(getLhs()).dim(getTransposeLhs() ? -2 : -1).value());
}

double MatMulOp::getSteps(ArrayRef<Spec> operands, const Spec &result) {
  return productSteps(result, operands[0].dim(getTransposeLhs() ? -2 : -1).value());
}

Factors MatMulOp::getFactors() {
  Factors factors = Factors::aligned(*this);
  Factors::Axes &result = factors.results[0];
  Factors::Axis rows = result.end()[-2], columns = result.back();
  Factors::Axis summed =
      factors.add(Val(getLhs()).dim(-1 - getTransposeLhs()), Factors::Kind::Reduced);
  factors.operands[0].end()[-2 + getTransposeLhs()] = rows;
  factors.operands[0].end()[-1 - getTransposeLhs()] = summed;
  factors.operands[1].end()[-2 + getTransposeRhs()] = summed;
  factors.operands[1].end()[-1 - getTransposeRhs()] = columns;
  return factors;
}

/// A product of rank 3 with nothing to broadcast or transpose, and from there a sum of products.
Replacement MatMulOp::decompose() {
  Val a = swapLastAxes(getLhs(), getTransposeLhs()), b = swapLastAxes(getRhs(), getTransposeRhs());
  if (getTransposeLhs() || getTransposeRhs())
    return matmul(a, b);
  int64_t rank = std::max(a.rank(), b.rank());
  if (rank <= 3 && a.rank() == b.rank() && (rank == 2 || !differs(a.dim(0), b.dim(0))))
    return reduce(Combiner::Sum, expandAxes(a, -2) * expandAxes(swapLastAxes(b, true), -3), -1);
  Sizes left = raiseRank(a, rank).sizes(), right = raiseRank(b, rank).sizes(), batch;
  for (int64_t axis = 0; axis < rank - 2; ++axis)
    batch.push_back(
        left[axis] == right[axis] || right[axis] == 1
            ? left[axis]
            : Size(select(equal(left[axis].val(), 1), right[axis].val(), left[axis].val())));
  auto flatten = [&](Val x, const Sizes &sizes) {
    Sizes matrix = sizes.sub(rank - 2);
    return reshape(broadcast(x, join(batch, matrix)), join(Sizes{batch.product()}, matrix));
  };
  a = flatten(a, left);
  return reshape(matmul(a, flatten(b, right)), join(batch, Sizes{left[rank - 2], right.back()}));
}

Val dense(Val x, Val weights, Val bias) { return emit<DenseOp>(x, weights, bias); }

Dim inferBiasedChannels(const Spec &x, const Spec &weights, const Spec &bias) {
  requireSameType(x, weights);
  requireType(x, kNumber, "the input");
  if (!bias)
    return weights.dim(0);
  requireSameType(x, bias);
  requireRank(bias, 1, "the bias");
  return unify(weights.dim(0), bias.dim(0), "the output channels and the bias");
}

Specs DenseOp::infer(Shapes op) {
  Spec x = op.getInput(), weights = op.getWeights(), result(x.dtype, x.shape);
  requireMinRank(x, 1, "the input");
  requireRank(weights, 2, "the weights");
  unify(x.dim(-1), weights.dim(1), "the input's last size and the weights");
  result.shape.back() = inferBiasedChannels(x, weights, op.getBias());
  return result;
}

Tensor DenseOp::evaluate(Args op, const Spec &result) {
  Tensor x = op.getInput(), rows = x.reshape({elementCount(x.shape().drop_back()), x.dim(-1)});
  return matrixProduct(rows, swapLastAxes(op.getWeights(), true), op.getBias())
      .reshape(result.sizes());
}

double DenseOp::getMultiplications() {
  return elementsIn(Val(getResult()).shape()) * elementsIn(Val(getWeights()).shape().back());
}

double DenseOp::getSteps(ArrayRef<Spec> operands, const Spec &result) {
  return productSteps(result, operands[0].dim(-1).value());
}

Factors DenseOp::getFactors() {
  Factors factors(*this);
  for (auto [axis, dim] : llvm::zip(factors.results[0], Val(getResult()).dims()))
    axis = factors.add(dim);
  factors.operands[0] = factors.results[0];
  factors.operands[0].back() = factors.add(Val(getInput()).dim(-1), Factors::Kind::Reduced);
  factors.operands[1] = {factors.results[0].back(), factors.operands[0].back()};
  if (getBias())
    factors.operands[2] = {factors.results[0].back()};
  return factors;
}

Replacement DenseOp::decompose() {
  Val x = getInput(), y = matmul(raiseRank(x, 2), getWeights(), false, true);
  y = x.rank() == 1 ? squeeze(y, 0) : y;
  return getBias() ? y + getBias() : y;
}

} // namespace lathe
