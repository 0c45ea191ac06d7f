// Products, convolutions, pooling, resizing and normalization.
#include "formats/tflite/read/ops/Families.h"
#include "formulas/Resampling.h"
#include "formulas/Sliding.h"

namespace lathe::tflite::reading {

namespace {

/// A product with float input and integer weights makes LiteRT round the input, row by row.
void noteIfHybrid(Node &n, int64_t input, int64_t weights) {
  if (isFloat(n.stored(input).dtype()) && isInteger(n.stored(weights).dtype()))
    n.reader().rounding.someRound = true;
}

Window padded(Window window, schema::Padding padding) {
  window.same = padding == schema::Padding::SAME;
  return window;
}

template <typename Options> Window planeWindow(const Options &options) {
  return windowWithSteps({options.stride_h(), options.stride_w()},
                         {options.dilation_h_factor(), options.dilation_w_factor()});
}

Window volumeWindow(const schema::Conv3DOptions &options) {
  return windowWithSteps(
      {options.stride_d(), options.stride_h(), options.stride_w()},
      {options.dilation_d_factor(), options.dilation_h_factor(), options.dilation_w_factor()});
}

void requireFilter(Val filter, const Window &window) {
  IntsRef shape = ofRank(filter, window.rank() + 2, "filter").shape();
  LATHE_REQUIRE(filter.isStatic() && !llvm::is_contained(shape, 0),
                "its filter is {0}, and must have a known shape and elements",
                typeText(filter.spec()));
}

/// The kernels count groups by the input's channels. Where shape inference has lost those, the file
/// may state them, and `groups` counts only if it does not.
template <typename Options>
Val convolve(Node &n, const Options &options, const Window &steps, IntsRef filterPerm,
             int64_t groups = 1) {
  Val x = n[0], filter = n.weights(1, filterPerm);
  requireFilter(filter, steps);
  Window window =
      settled(padded(steps, options.padding()), x, filter.shape().slice(1, steps.rank()));
  int64_t channels = x.shape().back();
  if (Ints stated = n.operand(0).openShape(); channels == kUnknown && stated.size() == x.rank())
    channels = stated.back();
  if (channels != kUnknown)
    groups = channels / filter.shape().back();
  noteIfHybrid(n, 0, 1);
  return activate(conv(x, filter, window, groups, n.bias(2, 0, 1)),
                  options.fused_activation_function());
}

/// The operands are the result's shape, the filter, the input and the bias. The padding is that of
/// the forward convolution from the result's shape.
Val convolveBack(Node &n, const Window &window, schema::Padding padding, IntsRef filterPerm) {
  Val x = ofRank(n[2], window.rank() + 2, "input"), filter = n.weights(1, filterPerm);
  requireFilter(filter, window);
  Sizes shape = n.stored(0);
  LATHE_REQUIRE(shape.size() == x.rank(), "its output shape has {0} sizes", shape.size());
  noteIfHybrid(n, 2, 1);
  return convTransposeTo(x, filter, padded(window, padding), shape.sub(1, x.rank() - 1),
                         /*isExact=*/false, 1, n.bias(3, 2, 1));
}

Vals fullyConnected(Node &n) {
  const auto &options = n.options<schema::FullyConnectedOptions>();
  LATHE_REQUIRE(options.weights_format() == schema::FullyConnectedOptionsWeightsFormat::DEFAULT &&
                    lengthOf(options.quant_spec()) == 0,
                "its weights are shuffled, or quantized in a custom way");
  Val weights = ofRank(n.weights(1), 2, "weight matrix"), x = n.stored(0);
  bool fits = options.keep_num_dims() || (x.rank() == 2 && x.dim(1) == weights.dim(1));
  x = fits ? n[0] : n.reshaped(0, {-1, weights.size(1)});
  noteIfHybrid(n, 0, 1);
  Val bias = n.bias(2, 0, 1);
  return activate(dense(x, cast(weights, x.dtype()), bias ? cast(bias, x.dtype()) : bias),
                  options.fused_activation_function());
}

Vals batchMatMul(Node &n) {
  const auto &options = n.options<schema::BatchMatMulOptions>();
  // An int32 result is the product of the stored integers.
  auto factor = [&](int64_t i) {
    return n.resultType() == DType::I32 ? cast(n.stored(i), DType::I32) : n[i];
  };
  noteIfHybrid(n, 0, 1);
  return matmul(factor(0), factor(1), options.adj_x(), options.adj_y());
}

Val poolOf(Node &n, Combiner combiner, Val x) {
  const auto &options = n.options<schema::Pool2DOptions>();
  Ints extent = {options.filter_height(), options.filter_width()};
  Window steps = windowWithSteps({options.stride_h(), options.stride_w()}, {1, 1});
  return pool(combiner, x, extent, settled(padded(steps, options.padding()), x, extent));
}

Val activatePooled(Node &n, Val y) {
  return activate(y, n.options<schema::Pool2DOptions>().fused_activation_function());
}

template <typename Options, Interpolation interpolation> Vals resizeImage(Node &n) {
  const auto &options = n.options<Options>();
  return resize(n.moved(), n.stored(1), interpolation,
                coordinatesOf(options.align_corners(), options.half_pixel_centers()));
}

} // namespace

void addLayers(Lowerings &table) {
  table.builtin.insert({
      {Code::FULLY_CONNECTED, fullyConnected},
      {Code::BATCH_MATMUL, batchMatMul},
      {Code::CONV_2D,
       [](Node &n) {
         const auto &options = n.options<schema::Conv2DOptions>();
         return convolve(n, options, planeWindow(options), {});
       }},
      {Code::DEPTHWISE_CONV_2D,
       [](Node &n) {
         const auto &options = n.options<schema::DepthwiseConv2DOptions>();
         int64_t outputs = ofRank(n.stored(1), 4, "filter").shape().back();
         return convolve(n, options, planeWindow(options), {3, 1, 2, 0},
                         outputs / std::max(options.depth_multiplier(), 1));
       }},
      {Code::CONV_3D,
       [](Node &n) {
         const auto &options = n.options<schema::Conv3DOptions>();
         return convolve(n, options, volumeWindow(options), {4, 0, 1, 2, 3});
       }},
      {Code::TRANSPOSE_CONV,
       [](Node &n) {
         const auto &options = n.options<schema::TransposeConvOptions>();
         Window window = windowWithSteps({options.stride_h(), options.stride_w()}, {1, 1});
         return activate(convolveBack(n, window, options.padding(), {}),
                         options.fused_activation_function());
       }},
      {Code::CONV_3D_TRANSPOSE,
       [](Node &n) {
         const auto &options = n.options<schema::Conv3DOptions>();
         return activate(convolveBack(n, volumeWindow(options), options.padding(), {3, 0, 1, 2, 4}),
                         options.fused_activation_function());
       }},
      {Code::MAX_POOL_2D,
       [](Node &n) { return activatePooled(n, poolOf(n, Combiner::Max, n[0])); }},
      {Code::AVERAGE_POOL_2D,
       [](Node &n) { return activatePooled(n, poolOf(n, Combiner::Mean, n[0])); }},
      {Code::L2_POOL_2D,
       [](Node &n) { return activatePooled(n, sqrt(poolOf(n, Combiner::Mean, square(n[0])))); }},
      {Code::RESIZE_BILINEAR, resizeImage<schema::ResizeBilinearOptions, Interpolation::Linear>},
      {Code::RESIZE_NEAREST_NEIGHBOR,
       resizeImage<schema::ResizeNearestNeighborOptions, Interpolation::Nearest>},
      {Code::SOFTMAX,
       [](Node &n) {
         float beta = n.options<schema::SoftmaxOptions>().beta();
         return softmax(beta == 1 ? n[0] : n[0] * beta, -1);
       }},
      {Code::LOG_SOFTMAX, [](Node &n) { return softmax(n[0], -1, /*logarithm=*/true); }},
      {Code::L2_NORMALIZATION,
       [](Node &n) {
         Val x = n[0];
         return x / looseMax(sqrt(reduce(Combiner::Sum, square(x), -1, /*keepAxes=*/true)), 1e-6);
       }},
      {Code::LOCAL_RESPONSE_NORMALIZATION,
       [](Node &n) {
         const auto &options = n.options<schema::LocalResponseNormalizationOptions>();
         return localNorm(n[0], options.radius(), options.bias(), options.alpha(), options.beta());
       }},
  });
}

} // namespace lathe::tflite::reading
