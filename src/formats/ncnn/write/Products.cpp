#include "formats/ncnn/write/Attention.h"
#include "formats/ncnn/write/Int8Layers.h"

namespace lathe::ncnn {
namespace {

Verdict judgeDense(DenseOp op) {
  Val x = op.getInput(), weights = op.getWeights(), bias = op.getBias();
  if (!isFloat(x.dtype()))
    return Verdict::refuse("ncnn computes in floats");
  if (!weights.constant() || isShared(weights))
    return Verdict::decompose();
  if (bias && !bias.constant())
    return Verdict::replace(dense(x, weights) + bias);
  LATHE_REQUIRE(llvm::count(x.shape(), kUnknown) <= 1 || solidAxes(x).size() <= 3, "{0}",
                kFixShapes);
  return Verdict::legal();
}

SmallVector<Weight> weightsOf(const Tensor &matrix, const Tensor &bias, bool tagsBias) {
  SmallVector<Weight> weights = {{matrix, true}};
  if (bias)
    weights.push_back({bias, tagsBias});
  return weights;
}

/// InnerProduct flattens any blob, so the weights are permuted to suit it, and not the data.
void writeOneRow(DenseOp op, const LayerOperands &operands, Writer &writer) {
  Val x = operands.input;
  if (auto flatten = x.getDefiningOp<ReshapeOp>(); flatten && Val(flatten.getInput()).isStatic())
    x = flatten.getInput();
  Ints layout = writer.layoutOf(x), perm = {0};
  if (layout.size() == 2) // It would take a blob of one row for a matrix.
    layout = solidAxes(x, layout);
  for (int64_t axis : permutationOf(x.rank(), layout))
    perm.push_back(axis + 1);
  Tensor matrix = operands.weights;
  Params params = {{0, matrix.dim(0)}, {1, bool(operands.bias)}, {2, matrix.size()}};
  matrix = matrix.reshape(join(Ints{matrix.dim(0)}, x.shape())).transpose(perm);
  Val y = fuseActivation(op.getResult(), params);
  SmallVector<Weight> weights = weightsOf(matrix, operands.bias, false);
  weights.front().areLevels = operands.isInt8();
  operands.addScales(params, weights, matrix.dim(0));
  writer.place(y, writer.add("InnerProduct", writer.blob(x, layout), params, weights),
               y.rank() - 1);
}

Params gemmParams(const Tensor &matrix, bool hasBias) {
  constexpr int kNoBias = -1, kBiasForEachColumn = 4;
  return {{3, 1},
          {5, 1},
          {6, 1},
          {8, matrix.dim(0)},
          {9, matrix.dim(1)},
          {10, hasBias ? kBiasForEachColumn : kNoBias}};
}

/// Gemm has one scale for all its weights. That is the coarsest, and each column is then made
/// finer.
Blob addInt8Gemm(DenseOp op, const LayerOperands &operands, Blob rows, Writer &writer) {
  const Tensor &matrix = operands.weights;
  float coarsest = *llvm::max_element(operands.weightSteps);
  Params params = gemmParams(matrix, false);
  params[kInt8Matrix] = 2;
  Blob product =
      writer.add("Gemm", rows, params, {{matrix, true, true}, {Tensor::of<float>(1 / coarsest)}});
  auto byColumn = [&](BinaryCode code, const Tensor &values) {
    Blob row = writer.add("MemoryData", {}, shapeParams({1, matrix.dim(0)}, 0), Weight{values});
    product = writer.add("BinaryOp", {product, row}, {{0, code}});
  };
  byColumn(BinaryCode::Mul,
           Tensor::of<float>(llvm::map_to_vector(operands.weightSteps,
                                                 [&](float step) { return step / coarsest; })));
  if (Val bias = op.getBias())
    byColumn(BinaryCode::Add, bias.constant());
  return product;
}

void writeDense(DenseOp op, Writer &writer) {
  if (writeAttention(op, writer))
    return;
  LayerOperands operands(op);
  Val x = operands.input, y = op.getResult();
  const Tensor &matrix = operands.weights;
  int64_t features = x.rank() - 1;
  Ints layout = writer.layoutOf(x), rows = solidAxes(x, layout);
  llvm::erase(rows, features);
  if (rows.empty())
    return writeOneRow(op, operands, writer);

  // With the features first, it is a convolution of one pixel.
  if (!operands.isInt8() && rows.size() <= 2 &&
      (layout.front() == features || llvm::count(x.shape(), kUnknown) > 1)) {
    layout = join(Ints{features}, rows);
    Params params = {{0, matrix.dim(0)}, {1, 1}, {5, op.getBias() != nullptr}, {6, matrix.size()}};
    y = fuseActivation(y, params);
    return writeConvolution(x, y, layout, "Convolution", params,
                            weightsOf(matrix, operands.bias, false), writer);
  }
  layout = join(rows, Ints{features});
  int64_t height = x.isStatic() ? elementCount(pick(x.shape(), rows)) : kUnknown;
  Blob input = writer.blob(x, layout, {height, matrix.dim(1)});
  Blob product = operands.isInt8()
                     ? addInt8Gemm(op, operands, input, writer)
                     : writer.add("Gemm", input, gemmParams(matrix, op.getBias() != nullptr),
                                  weightsOf(matrix, operands.bias, true));
  writer.place(y, writer.reshaped(product, {height, matrix.dim(0)}, blobShape(y.shape(), layout)),
               layout);
}

Verdict judgeMatMul(MatMulOp op) {
  Val y = op.getResult();
  if (!isFloat(y.dtype()))
    return Verdict::refuse("ncnn computes in floats");
  return legalIf(solidAxes(y, range(y.rank() - 2)).size() <= kBlobRank - 2);
}

void writeMatMul(MatMulOp op, Writer &writer) {
  Val a = op.getLhs(), b = op.getRhs(), y = op.getResult();
  int64_t rank = y.rank(), row = rank - 2, column = rank - 1;
  Ints batch = solidAxes(y, range(row));
  auto blob = [&](Val x, bool swaps) {
    Ints layout = join(batch, swaps ? Ints{column, row} : Ints{row, column});
    return writer.blob(x, aligned(layout, rank, x.rank()));
  };
  // The layer takes its second operand either way round, so that one stays as it is.
  Ints order = permutationOf(b.rank(), solidAxes(b, writer.layoutOf(b)));
  bool isSwapped = llvm::find(order, b.rank() - 1) < llvm::find(order, b.rank() - 2);
  Blob left = blob(a, op.getTransposeLhs()), right = blob(b, isSwapped);
  writer.place(y, writer.add("MatMul", {left, right}, {{0, isSwapped != op.getTransposeRhs()}}),
               join(batch, Ints{row, column}));
}

} // namespace

void addProducts(Routes &routes) {
  routes.add(judgeDense, writeDense);
  routes.add(judgeMatMul, writeMatMul);
}

} // namespace lathe::ncnn
