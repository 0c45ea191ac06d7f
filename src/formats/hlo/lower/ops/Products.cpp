// Matrix products, convolutions, Fourier transforms and batch normalization.
#include "formats/hlo/Precision.h"
#include "formats/hlo/lower/Node.h"
#include "formats/hlo/lower/ops/Resize.h"
#include "formulas/Fourier.h"
#include "formulas/GeneralIndexing.h"
#include "formulas/GeneralProducts.h"

namespace lathe::hlo {
namespace {

void notePrecision(const Node &node) {
  mlir::OpBuilder &builder = Emitter::current().builder;
  auto asked = llvm::dyn_cast_if_present<mlir::ArrayAttr>(node.get("precision_config"));
  auto isPlain = [&](mlir::Attribute level) { return level == builder.getStringAttr("DEFAULT"); };
  if (!node.has("algorithm") && (!asked || llvm::all_of(asked, isPlain)))
    return;
  if (auto program = builder.getInsertionBlock()->getParent()->getParentOfType<mlir::ModuleOp>())
    program->setAttr(kPreciseProducts, builder.getUnitAttr());
}

Val inResultType(const Node &node, function_ref<Val(Val, Val)> product) {
  notePrecision(node);
  return productIn(node.resultType(), node[0], node[1], product);
}

/// An image times a matrix, if that resizes it. The new axis goes to `place`.
Val asResize(Val image, int64_t axis, Val matrix, int64_t summed, int64_t place) {
  if (image.rank() != 4 || matrix.rank() != 2)
    return {};
  Val resized = productAsResize(image, axis, moveAxis(matrix, summed, 0));
  return resized ? moveAxis(resized, axis, place) : Val();
}

Val dotOf(Val a, Val b, const DotAxes &axes) {
  if (axes.aBatch.empty() && axes.bBatch.empty() && axes.aSummed.size() == 1 &&
      axes.bSummed.size() == 1) {
    requireAxes(axes.aSummed, a.rank(), "the left contracting dimensions");
    requireAxes(axes.bSummed, b.rank(), "the right contracting dimensions");
    if (Val resized = asResize(a, axes.aSummed[0], b, axes.bSummed[0], 3))
      return resized;
    if (Val resized = asResize(b, axes.bSummed[0], a, axes.aSummed[0], 0))
      return resized;
  }
  return dotGeneral(a, b, axes);
}

/// The axes of "input", "kernel" or "output", with the spatial ones between `first` and `last`.
Ints layoutOf(const Node &node, StringRef tensor, StringRef first, StringRef last) {
  Fields numbers = node.fields("dimension_numbers");
  auto axis = [&](StringRef role) {
    return Ints{numbers.integer((tensor + "_" + role + "_dimension").str(), 0)};
  };
  return join(axis(first), numbers.ints((tensor + "_spatial_dimensions").str()), axis(last));
}

Val convolution(const Node &node) {
  ConvAxes axes{layoutOf(node, "input", "batch", "feature"),
                layoutOf(node, "kernel", "output_feature", "input_feature"),
                layoutOf(node, "output", "batch", "feature")};
  int64_t rank = axes.input.size() - 2;
  GeneralConv form{.axes = axes,
                   .strides = node.ints("window_strides", rank, 1),
                   .inputDilations = node.ints("lhs_dilation", rank, 1),
                   .kernelDilations = node.ints("rhs_dilation", rank, 1),
                   .padding = node.inputs.size() > 2 ? Margins::ofPairs(node.sizesOperand(2), rank)
                                                     : paddingOf(node, rank),
                   .featureGroups = node.integer("feature_group_count", 1),
                   .batchGroups = node.integer("batch_group_count", 1)};
  for (auto [axis, isReversed] : llvm::enumerate(node.ints("window_reversal", rank, 0)))
    if (isReversed)
      form.reversed.push_back(axis + 1);
  return inResultType(node, form);
}

Val transform(const Node &node) {
  std::optional<FftKind> kind = symbolizeFftKind(node.text("fft_type").lower());
  LATHE_REQUIRE(kind, "its fft_type is not valid");
  return fourier(*kind, node[0], node.ints("fft_length"));
}

struct BatchNorm {
  explicit BatchNorm(const Node &node)
      : rank(node[0].rank()), feature(normalizeAxis(node.integer("feature_index"), rank)),
        epsilon(node.number("epsilon")) {}

  Val along(Val vector) const { return arrange(vector, feature, range(feature, rank)); }
  Val over(Combiner combiner, Val x) const { return reduce(combiner, x, otherAxes(feature, rank)); }
  Val apply(Val x, Val scale, Val offset, Val mean, Val variance) const {
    return (x - along(mean)) * along(scale * rsqrt(variance + epsilon)) + along(offset);
  }

  int64_t rank, feature;
  double epsilon;
};

Vals batchNormTraining(const Node &node) {
  BatchNorm batch(node);
  Val mean = batch.over(Combiner::Mean, node[0]);
  Val variance = batch.over(Combiner::Mean, square(node[0] - batch.along(mean)));
  return {batch.apply(node[0], node[1], node[2], mean, variance), mean, variance};
}

Vals batchNormGradient(const Node &node) {
  BatchNorm batch(node);
  Val inverse = rsqrt(node[3] + batch.epsilon), gradient = node[4];
  Val normalized = (node[0] - batch.along(node[2])) * batch.along(inverse);
  auto meanOf = [&](Val x) { return batch.along(batch.over(Combiner::Mean, x)); };
  return {batch.along(node[1] * inverse) *
              (gradient - meanOf(gradient) - normalized * meanOf(gradient * normalized)),
          batch.over(Combiner::Sum, gradient * normalized), batch.over(Combiner::Sum, gradient)};
}

} // namespace

void addProducts(Lowerings &table) {
  table["stablehlo.dot_general"] = {[](const Node &n) {
    Fields numbers = n.fields("dot_dimension_numbers");
    return inResultType(n, [&](Val a, Val b) {
      return dotOf(
          a, b,
          {numbers.ints("lhs_batching_dimensions"), numbers.ints("rhs_batching_dimensions"),
           numbers.ints("lhs_contracting_dimensions"), numbers.ints("rhs_contracting_dimensions")});
    });
  }};
  table["stablehlo.dot"] = {[](const Node &n) {
    return inResultType(
        n, [](Val a, Val b) { return dotOf(a, b, {{}, {}, Ints{a.rank() - 1}, Ints{0}}); });
  }};
  table["stablehlo.convolution"] = {convolution};
  table["stablehlo.dynamic_conv"] = {convolution};
  table["stablehlo.fft"] = {transform};
  table["stablehlo.batch_norm_inference"] = {
      [](const Node &n) { return BatchNorm(n).apply(n[0], n[1], n[2], n[3], n[4]); }};
  table["stablehlo.batch_norm_training"] = {batchNormTraining};
  table["stablehlo.batch_norm_grad"] = {batchNormGradient};
}

} // namespace lathe::hlo
