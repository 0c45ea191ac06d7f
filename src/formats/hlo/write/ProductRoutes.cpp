// Contractions, convolutions and Fourier transforms.
#include "formats/hlo/Precision.h"
#include "formats/hlo/write/Routes.h"

namespace lathe::hlo {
namespace {

/// Gives `product`, which was written for `op`, the precision that the source asked for.
void setPrecision(mlir::Operation *op, Val product) {
  if (op->getParentOfType<mlir::ModuleOp>()->hasAttr(kPreciseProducts))
    product.getDefiningOp()->setAttr("precision_config",
                                     mlir::Builder(op).getStrArrayAttr({"HIGHEST", "HIGHEST"}));
}

/// dot_general's result has the batch axes, then the rest of the left operand, then of the right.
Val writeContract(Writer &w, ContractOp op) {
  IntsRef left = op.getLhsLabels(), right = op.getRhsLabels(), wanted = op.getResultLabels();
  Ints leftBatch, rightBatch, leftSummed, rightSummed;
  for (auto [axis, label] : llvm::enumerate(left)) {
    const int64_t *twin = llvm::find(right, label);
    if (twin == right.end())
      continue;
    bool isBatch = llvm::is_contained(wanted, label);
    (isBatch ? leftBatch : leftSummed).push_back(static_cast<int64_t>(axis));
    (isBatch ? rightBatch : rightSummed).push_back(twin - right.begin());
  }
  auto rest = [](IntsRef labels, IntsRef shared) {
    return pick(labels, otherAxes(shared, std::ssize(labels)));
  };
  Ints order;
  for (int64_t label : join(pick(left, leftBatch), rest(left, join(leftBatch, leftSummed)),
                            rest(right, join(rightBatch, rightSummed))))
    order.push_back(llvm::find(wanted, label) - wanted.begin());
  mlir::Attribute numbers = w.fields({{"lhs_batching_dimensions", leftBatch},
                                      {"rhs_batching_dimensions", rightBatch},
                                      {"lhs_contracting_dimensions", leftSummed},
                                      {"rhs_contracting_dimensions", rightSummed}});
  Spec result = resultOf(op);
  Val product = w.op("dot_general", Spec::of(result.dtype, pick(result.sizes(), order)),
                     w[op->getOperands()], {{"dot_dimension_numbers", numbers}});
  setPrecision(op, product);
  return w.transpose(product, inversePermutation(order));
}

/// An axis along which one factor would be broadcast belongs to the other alone.
Verdict judgeMatMul(MatMulOp op) {
  Ints shape = resultOf(op).sizes();
  int64_t rank = std::ssize(shape), rows = rank - 2, columns = rank - 1, summed = rank;
  auto label = [&](Val x, const Ints &matrix) {
    Ints labels, sizes;
    for (int64_t axis = rank - x.rank(); axis < rows; ++axis)
      if (int64_t size = x.shape()[axis - rank + x.rank()]; size == shape[axis]) {
        labels.push_back(axis);
        sizes.push_back(size);
      }
    return std::pair(reshape(x, join(sizes, x.shape().take_back(2))), join(labels, matrix));
  };
  auto [a, left] =
      label(op.getLhs(), op.getTransposeLhs() ? Ints{summed, rows} : Ints{rows, summed});
  auto [b, right] =
      label(op.getRhs(), op.getTransposeRhs() ? Ints{columns, summed} : Ints{summed, columns});
  return Verdict::replace(contract(a, left, b, right, range(rank)));
}

/// XLA's CPU and GPU convolve no complex numbers.
Verdict judgeConv(ConvOp op) {
  Val x = op.getInput();
  if (llvm::is_contained(x.shape(), 0)) {
    Val nothing = zeros(x.dtype(), resultOf(op).sizes());
    return Verdict::replace(op.getBias() ? nothing + op.getBias() : nothing);
  }
  return isComplex(x.dtype()) || x.rank() == 2 ? Verdict::decompose() : Verdict::legal();
}

Verdict judgeConvTranspose(ConvTransposeOp op) {
  Val x = op.getInput();
  bool isPlain = !isComplex(x.dtype()) && x.rank() > 2 && !llvm::is_contained(x.shape(), 0);
  return isPlain ? Verdict::legal() : Verdict::decompose();
}

/// `spacing` is how far apart the image's elements are put first.
template <typename Op>
Val convolve(Writer &w, Op op, Val filter, const Window &window, const Ints &spacing) {
  int64_t first = 0, last = window.rank() + 1;
  mlir::Attribute numbers = w.fields({{"input_batch_dimension", first},
                                      {"input_feature_dimension", last},
                                      {"input_spatial_dimensions", range(1, last)},
                                      {"kernel_input_feature_dimension", last},
                                      {"kernel_output_feature_dimension", first},
                                      {"kernel_spatial_dimensions", range(1, last)},
                                      {"output_batch_dimension", first},
                                      {"output_feature_dimension", last},
                                      {"output_spatial_dimensions", range(1, last)}});
  Val y = w.op("convolution", resultOf(op), {w[op.getInput()], filter},
               {{"dimension_numbers", numbers},
                {"window_strides", window.strides},
                {"padding", w.padding(window.low, window.high)},
                {"lhs_dilation", spacing},
                {"rhs_dilation", window.dilations},
                {"feature_group_count", op.getGroups()},
                {"batch_group_count", int64_t{1}}});
  setPrecision(op, y);
  return op.getBias() ? w.binary("add", y, w.broadcast(w[op.getBias()], y.shape())) : y;
}

Val writeConv(Writer &w, ConvOp op) {
  return convolve(w, op, w[op.getFilter()], Window::of(op), Ints(op.getStrides().size(), 1));
}

Val writeConvTranspose(Writer &w, ConvTransposeOp op) {
  Val filter = w[op.getFilter()];
  Window window = Window::of(op);
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    int64_t overhang = window.reach(axis, filter.shape()[axis + 1]) - 1;
    window.low[axis] = overhang - window.low[axis];
    window.high[axis] = overhang - window.high[axis];
  }
  Ints spacing = std::exchange(window.strides, Ints(window.rank(), 1));
  filter = w.op("reverse", filter.spec(), filter, {{"dimensions", range(1, filter.rank() - 1)}});
  return convolve(w, op, filter, window, spacing);
}

Verdict judgeFft(FftOp op) { return inFloat32Or(op, Verdict::legal()); }

Val writeFft(Writer &w, FftOp op) {
  std::string kind = stringifyFftKind(op.getKind()).upper();
  return w.op("fft", resultOf(op), w[op.getInput()],
              {{"fft_type", StringRef(kind)}, {"fft_length", Ints{op.getLength()}}});
}

Verdict judgeDense(DenseOp) { return Verdict::decompose(); }

} // namespace

void addProductRoutes(Routes &routes) {
  routes.add(writeContract);
  routes.rewrite(judgeMatMul);
  routes.rewrite(judgeDense);
  routes.add(writeConv, judgeConv);
  routes.add(writeConvTranspose, judgeConvTranspose);
  routes.add(writeFft, judgeFft);
}

} // namespace lathe::hlo
