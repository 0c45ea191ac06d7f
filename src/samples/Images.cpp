#include "samples/Images.h"

#include "samples/Resize.h"
#include "samples/decode/Picture.h"
#include "support/Refusal.h"

namespace lathe::samples {
namespace {

struct Layout {
  /// These two may be unknown.
  int64_t height, width;
  int64_t channels;
  /// Where an image has them: first, last, or on no axis.
  std::optional<int64_t> channelAxis;
};

Layout layoutOf(const Input &input) {
  Ints sizes = input.spec.sizes();
  auto areChannels = [](int64_t size) { return size == 1 || size == 3; };
  LATHE_REQUIRE(sizes.size() >= 2 && sizes.size() <= 4 && !llvm::is_contained(sizes, 0),
                "it is an image, and {0}", input.text());
  if (sizes.size() == 2) {
    LATHE_REQUIRE(sizes[0] > 1 && sizes[1] > 1, "it is an image, and {0}", input.text());
    return {sizes[0], sizes[1], 1};
  }
  IntsRef image = IntsRef(sizes).take_back(3);
  bool areLast = areChannels(image[2]), areFirst = areChannels(image[0]);
  if (areLast && !(areFirst && sizes.size() == 4 && image[0] != image[2]))
    return {image[0], image[1], image[2], 2};
  if (areFirst && !areLast)
    return {image[1], image[2], image[0], 0};
  // Three axes are a batch of grey images only if the last is too long to be channels.
  constexpr int64_t kMostChannels = 4;
  LATHE_REQUIRE(sizes.size() == 3 && image[2] != kUnknown && image[2] > kMostChannels,
                "it is an image, and {0}, in which no one axis is clearly 1 or 3 channels{1}",
                input.text(),
                input.spec.isStatic() ? "" : "\nnote: --input NAME=SHAPE fixes the unknown sizes");
  return {image[1], image[2], 1};
}

/// The luma of ITU-R 601, in 16 bits of fraction.
Tensor toGrey(const Tensor &colours) {
  Tensor grey = Tensor::empty(DType::U8, {colours.dim(0), colours.dim(1), 1});
  const uint8_t *rgb = colours.values<uint8_t>().data();
  for (uint8_t &luma : grey.values<uint8_t>()) {
    luma = (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16;
    rgb += 3;
  }
  return grey;
}

/// A size that the input leaves open keeps the image's proportions.
std::pair<int64_t, int64_t> sizeFor(const Layout &layout, int64_t height, int64_t width) {
  auto scaled = [](int64_t size, int64_t to, int64_t from) {
    return std::max<int64_t>(1, llvm::divideNearest(size * to, from));
  };
  if (layout.height == kUnknown && layout.width == kUnknown)
    return {height, width};
  return {layout.height == kUnknown ? scaled(height, layout.width, width) : layout.height,
          layout.width == kUnknown ? scaled(width, layout.height, height) : layout.width};
}

} // namespace

void checkNormalization(ArrayRef<double> normalize) {
  auto isFinite = [](double value) { return std::isfinite(static_cast<float>(value)); };
  auto isPositive = [](double value) { return static_cast<float>(value) > 0; };
  if (normalize.size() % 2 != 0 || !llvm::all_of(normalize, isFinite) ||
      !llvm::all_of(normalize.take_back(normalize.size() / 2), isPositive))
    throw UsageError("--normalize takes the means, and then as many deviations above 0\n"
                     "note: as in 127.5,127.5 or 123.7,116.3,103.5,58.4,57.1,57.4");
}

Tensor readImage(StringRef bytes, const Input &input) {
  Layout layout = layoutOf(input);
  auto [pixels, orientation] = isPng(bytes) ? decodePng(bytes) : decodeJpeg(bytes);
  if (layout.channels < pixels.dim(2))
    pixels = toGrey(pixels);

  // The image is turned last, when it is small. `across` is its stored axis that is seen as width.
  int64_t across = orientation <= 4 ? 1 : 0, down = 1 - across;
  auto [height, width] = sizeFor(layout, pixels.dim(down), pixels.dim(across));
  constexpr int64_t kMostPixels = 1 << 28;
  LATHE_REQUIRE(std::max(height, pixels.dim(down)) <= kMostPixels / width,
                "resizing it to {0}x{1} is past the limit of {2} pixels", width, height,
                kMostPixels);
  // Each pass rounds, so they are in Pillow's order.
  int64_t rowsLost = pixels.dim(down) - height, columnsLost = pixels.dim(across) - width;
  if (rowsLost > 0 && rowsLost > 2 * columnsLost)
    pixels = resizeAxis(pixels, down, height);
  pixels = resizeAxis(resizeAxis(pixels, across, width), down, height).transpose({down, across, 2});
  if (llvm::is_contained({2, 3, 6, 7}, orientation))
    pixels = pixels.reverse(1);
  if (llvm::is_contained({3, 4, 7, 8}, orientation))
    pixels = pixels.reverse(0);
  Ints shape = {height, width, layout.channels};
  return pixels.broadcast(shape).dense().reshape(join(Ints{1}, shape));
}

Tensor scalePixels(const Tensor &images, const Input &input, ArrayRef<double> normalize) {
  Layout layout = layoutOf(input);
  DType dtype = input.spec.dtype;
  bool isReal = !isInteger(dtype) || input.grid;
  LATHE_REQUIRE(!normalize.empty() || !isReal || dtype == DType::U8,
                "it has pixels from 0 to 255, and {0}, whose range is not known\n"
                "note: give --normalize MEAN,STD, for (pixel - MEAN) / STD as in training\n"
                "note: 0,255 gives 0 to 1; 127.5,127.5 gives -1 to 1; 0,1 leaves the pixels\n"
                "note: torchvision's models take 123.675,116.28,103.53,58.395,57.12,57.375",
                input.text());
  int64_t means = normalize.size() / 2, channels = layout.channels;
  LATHE_REQUIRE(means <= 1 || means == channels, "--normalize gives {0} means, and {1}", means,
                input.text());

  Tensor scaled = images.cast(DType::F32).dense();
  if (normalize.empty()) {
    scaled = Input{{input.name, input.spec}}.holding(scaled);
  } else {
    SmallVector<float> numbers(normalize.begin(), normalize.end());
    MutableArrayRef<float> values = scaled.values<float>();
    for (int64_t channel : range(means))
      for (size_t at = channel; at < values.size(); at += means)
        values[at] = (values[at] - numbers[channel]) / numbers[means + channel];
    scaled = input.holding(scaled);
  }
  if (!layout.channelAxis)
    return scaled.reshape(scaled.shape().drop_back());
  return scaled.transpose(movingAxis(4, 3, 1 + *layout.channelAxis));
}

} // namespace lathe::samples
