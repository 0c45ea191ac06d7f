#include "formats/tflite/read/Encoding.h"

#include "formats/tflite/read/Compression.h"
#include "support/Names.h"

namespace lathe::tflite::reading {

static void requireFit(bool condition, const TensorRef &tensor) {
  LATHE_REQUIRE(condition, "the file is damaged: the scales and zero points of {0} do not fit it",
                quoted(tensor.name()));
}

static Encoding blockEncoding(ModelFile &file, const TensorRef &tensor,
                              const schema::BlockwiseQuantization &blocks) {
  Ints shape = tensor.shape();
  int64_t size = blocks.block_size();
  LATHE_REQUIRE(lengthOf(blocks.block_shape()) == 0 && shape.size() == 2,
                "{0} is quantized in blocks that are not parts of a matrix's rows",
                quoted(tensor.name()));
  requireFit(size > 0 && shape[1] % size == 0, tensor);
  Tensor scales = file.constantOf({*tensor.subgraph, blocks.scales()});
  Ints grid = {shape[0], shape[1] / size, 1};
  requireFit(scales && isFloat(scales.dtype()) && scales.size() == elementCount(grid), tensor);
  // LiteRT's kernels read no zero points for blocks.
  Encoding encoding = Encoding::symmetric(scales.reshape(grid).cast(DType::F32), tensor.dtype());
  encoding.blockSize = size;
  return encoding;
}

std::optional<Encoding> Encoding::of(ModelFile &file, const TensorRef &tensor) {
  const schema::QuantizationParameters *given = tensor->quantization();
  if (!given || !isInteger(tensor.dtype()))
    return std::nullopt;
  if (const auto *blocks = given->details_as_BlockwiseQuantization())
    return blockEncoding(file, tensor, *blocks);
  LATHE_REQUIRE(given->details_type() == schema::QuantizationDetails::NONE,
                "{0} is quantized in a custom or multi-axis way, which is not supported",
                quoted(tensor.name()));

  SmallVector<float, 6> scales = listOf(given->scale());
  if (scales.empty() || (scales.size() == 1 && scales[0] == 0))
    return std::nullopt;
  Ints zeroPoints = intsOf(given->zero_point()), shape;
  requireFit(zeroPoints.size() == scales.size(), tensor);
  if (scales.size() > 1) {
    Ints sizes = tensor.shape();
    // Old converters gave a vector the axis of the filter that it goes with.
    int64_t axis = sizes.size() == 1 ? 0 : given->quantized_dimension();
    requireFit(axis >= 0 && axis < sizes.size() && sizes[axis] == scales.size(), tensor);
    shape.assign(sizes.size(), 1);
    shape[axis] = sizes[axis];
  }
  std::optional<Packing> packing = packingOf(tensor->type());
  Encoding encoding = {Tensor::of<float>(scales, shape),
                       Tensor::of<int64_t>(zeroPoints, shape).cast(tensor.dtype()),
                       packing ? packing->bits : bitWidth(tensor.dtype())};
  requireFit(encoding.zeroPoint.toVector<int64_t>() == zeroPoints, tensor);
  return encoding;
}

Encoding Encoding::symmetric(const Tensor &scale, DType dtype) {
  return {scale, Tensor::zeros(dtype, scale.shape()), bitWidth(dtype)};
}

Val Encoding::decode(Val stored) const {
  if (blockSize == 0)
    return dequantize(stored, constant(scale), constant(zeroPoint));
  Val blocks = reshape(stored, {scale.dim(0), scale.dim(1), blockSize});
  return reshape(dequantize(blocks, constant(scale), constant(zeroPoint)), stored.sizes());
}

Val Encoding::encode(Val real) const {
  LATHE_REQUIRE(blockSize == 0, "only weights can be quantized in blocks");
  bool hasSign = isSigned(zeroPoint.dtype());
  int64_t highest = llvm::maxIntN(std::min<int64_t>(hasSign ? bits : bits + 1, 64));
  return quantize(real, constant(scale), constant(zeroPoint), hasSign ? -highest - 1 : 0, highest);
}

Encoding Encoding::transposed(IntsRef perm) const {
  if (scale.rank() == 0)
    return *this;
  return {scale.transpose(perm), zeroPoint.transpose(perm), bits};
}

bool Encoding::isSameUniform(const Encoding &other) const {
  return scale.rank() == 0 && other.scale.rank() == 0 && bits == other.bits &&
         scale.bytes() == other.scale.bytes() && zeroPoint.dtype() == other.zeroPoint.dtype() &&
         zeroPoint.bytes() == other.zeroPoint.bytes();
}

} // namespace lathe::tflite::reading
