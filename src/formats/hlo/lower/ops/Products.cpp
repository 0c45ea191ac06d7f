// Matrix products, convolutions, Fourier transforms and batch normalization.
#include "formats/hlo/Precision.h"
#include "formats/hlo/lower/Node.h"
#include "formats/hlo/lower/ops/Resize.h"
#include "formulas/Fourier.h"
#include "formulas/GeneralIndexing.h"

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

/// `product` of the first two operands, in a type that holds them and the result.
Val inResultType(const Node &node, function_ref<Val(Val, Val)> product) {
  notePrecision(node);
  DType result = node.resultType(), dtype = result == DType::Bool ? DType::I32 : result;
  for (Val x : node.operands(0, 2))
    if (isFloat(dtype) && isFloat(x.dtype()) && !holdsAllOf(dtype, x.dtype()))
      dtype = x.dtype() == DType::F64 ? DType::F64 : DType::F32;
  return cast(product(cast(node[0], dtype), cast(node[1], dtype)), result);
}

/// An image times a matrix, if that resizes it. The new axis goes to `place`.
Val asResize(Val image, int64_t axis, Val matrix, int64_t summed, int64_t place) {
  if (image.rank() != 4 || matrix.rank() != 2)
    return {};
  Val resized = productAsResize(image, axis, moveAxis(matrix, summed, 0));
  return resized ? moveAxis(resized, axis, place) : Val();
}

Val dotGeneral(Val a, Val b, IntsRef aBatch, IntsRef bBatch, IntsRef aSummed, IntsRef bSummed) {
  Ints aPaired = join(aBatch, aSummed), bPaired = join(bBatch, bSummed);
  requireAxes(aPaired, a.rank(), "the left batching and contracting dimensions");
  requireAxes(bPaired, b.rank(), "the right batching and contracting dimensions");
  LATHE_REQUIRE(aBatch.size() == bBatch.size() && aSummed.size() == bSummed.size(),
                "the batching and contracting dimensions do not pair up");
  if (aBatch.empty() && aSummed.size() == 1) {
    if (Val resized = asResize(a, aSummed[0], b, bSummed[0], 3))
      return resized;
    if (Val resized = asResize(b, bSummed[0], a, aSummed[0], 0))
      return resized;
  }
  Ints bLabels = range(a.rank(), a.rank() + b.rank());
  for (auto [left, right] : llvm::zip(aPaired, bPaired))
    bLabels[right] = left;
  return contract(
      a, range(a.rank()), b, bLabels,
      join(aBatch, otherAxes(aPaired, a.rank()), pick(bLabels, otherAxes(bPaired, b.rank()))));
}

/// The axes of "input", "kernel" or "output", with the spatial ones between `first` and `last`.
Ints layoutOf(const Node &node, StringRef tensor, StringRef first, StringRef last) {
  Fields numbers = node.fields("dimension_numbers");
  auto axis = [&](StringRef role) {
    return Ints{numbers.integer((tensor + "_" + role + "_dimension").str(), 0)};
  };
  Ints order = join(axis(first), numbers.ints((tensor + "_spatial_dimensions").str()), axis(last));
  LATHE_REQUIRE(order.size() == node[0].rank() && isPermutation(order),
                "the dimension numbers do not name each axis of the {0} once", tensor);
  return order;
}

/// Groups of the batch as groups of channels.
Val batchToChannels(Val x, int64_t groups) {
  Sizes shape = x.sizes().with(0, x.size(0) / groups);
  x = moveAxis(reshape(x, join(Sizes{groups}, shape)), 0, x.rank() - 1);
  return reshape(x, shape.with(-1, shape.back() * groups));
}

Val slide(Val x, Val filter, Window window, IntsRef spreads, const Sizes &low, const Sizes &high,
          int64_t groups) {
  auto allAre = [](IntsRef steps, int64_t value) {
    return llvm::count(steps, value) == steps.size();
  };
  Ints amounts = llvm::map_to_vector<6>(join(low, high), std::mem_fn(&Size::value));
  bool isStatic = !llvm::is_contained(amounts, kUnknown);
  Ints spatial = range(1, x.rank() - 1);
  if (!allAre(spreads, 1) && allAre(window.strides, 1) && isStatic && filter.isStatic()) {
    for (int64_t axis : range(window.rank())) {
      int64_t full = window.reach(axis, filter.shape()[axis + 1]) - 1;
      window.low[axis] = full - low[axis].value();
      window.high[axis] = full - high[axis].value();
    }
    window.strides.assign(spreads.begin(), spreads.end());
    return convTranspose(x, lathe::reverse(filter, spatial), window, groups);
  }
  if (allAre(spreads, 1) && *llvm::min_element(amounts) >= 0) {
    window.low.assign(amounts.begin(), amounts.begin() + window.rank());
    window.high.assign(amounts.begin() + window.rank(), amounts.end());
  } else {
    Ints gaps(x.rank());
    for (int64_t axis : spatial)
      gaps[axis] = spreads[axis - 1] - 1;
    x = padAndSpread(x, scalarOf(x.dtype(), 0), join(Sizes{0}, low, Sizes{0}),
                     join(Sizes{0}, high, Sizes{0}), gaps);
  }
  return conv(x, filter, window, groups);
}

Val convolution(const Node &node) {
  Ints input = layoutOf(node, "input", "batch", "feature");
  Ints kernel = layoutOf(node, "kernel", "output_feature", "input_feature");
  Ints output = layoutOf(node, "output", "batch", "feature");
  int64_t rank = input.size() - 2, batchGroups = node.integer("batch_group_count", 1);
  int64_t groups = node.integer("feature_group_count", 1);
  LATHE_REQUIRE(std::min(groups, batchGroups) == 1, "one group count must be 1, and none less");
  groups *= batchGroups;
  auto [low, high] =
      node.inputs.size() > 2 ? Margins::ofPairs(node.sizesOperand(2), rank) : paddingOf(node, rank);
  Window window{node.ints("window_strides", rank, 1), node.ints("rhs_dilation", rank, 1),
                Ints(rank), Ints(rank)};
  Ints reversed;
  for (auto [axis, isReversed] : llvm::enumerate(node.ints("window_reversal", rank, 0)))
    if (isReversed)
      reversed.push_back(axis + 1);
  return inResultType(node, [&](Val x, Val filter) {
    x = transpose(x, input);
    x = batchGroups == 1 ? x : batchToChannels(x, batchGroups);
    filter = lathe::reverse(transpose(filter, kernel), reversed);
    Val y =
        rank > 0
            ? slide(x, filter, window, node.ints("lhs_dilation", rank, 1), low, high, groups)
            : squeeze(conv(expandAxes(x, {1}), expandAxes(filter, {1}), Window::plain(1), groups),
                      {1});
    return transpose(y, inversePermutation(output));
  });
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
      return dotGeneral(
          a, b, numbers.ints("lhs_batching_dimensions"), numbers.ints("rhs_batching_dimensions"),
          numbers.ints("lhs_contracting_dimensions"), numbers.ints("rhs_contracting_dimensions"));
    });
  }};
  table["stablehlo.dot"] = {[](const Node &n) {
    return inResultType(
        n, [](Val a, Val b) { return dotGeneral(a, b, {}, {}, Ints{a.rank() - 1}, Ints{0}); });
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
