#include "tflite/read/Compression.h"

#include "support/Refusal.h"
#include "tflite/read/ModelFile.h"

namespace lathe::tflite::reading {

std::optional<Packing> packingOf(schema::TensorType type) {
  switch (type) {
  case schema::TensorType::INT2:
    return Packing{2, DType::I8};
  case schema::TensorType::INT4:
    return Packing{4, DType::I8};
  case schema::TensorType::UINT4:
    return Packing{4, DType::U8};
  default:
    return std::nullopt;
  }
}

Tensor unpack(const Tensor &bytes, Packing packing) {
  int64_t count = bytes.size() * 8 / packing.bits;
  return Tensor::deferred(packing.dtype, count, bytes, [=](ArrayRef<Tensor> sources) {
    Tensor packed = sources[0].dense(), result = Tensor::empty(packing.dtype, count);
    const int mask = (1 << packing.bits) - 1;
    const int sign = isSigned(packing.dtype) ? 1 << (packing.bits - 1) : 0;
    char *next = result.data();
    for (uint8_t byte : packed.bytes().bytes())
      for (int64_t shift = 0; shift < 8; shift += packing.bits)
        *next++ = static_cast<char>((((byte >> shift) & mask) ^ sign) - sign);
    return result;
  });
}

namespace {

/// One level of the tree in which a sparse tensor is stored: an axis, or the inside of a block.
struct Level {
  int64_t extent, stride;
  const schema::DimensionMetadata *metadata;
};

void requireSound(bool condition) {
  LATHE_REQUIRE(condition, "the file is damaged: a sparse tensor's indices do not fit its shape");
}

Ints indexVector(schema::SparseIndexVector type, const void *table) {
  requireSound(table);
  if (type == schema::SparseIndexVector::Int32Vector)
    return intsOf(static_cast<const schema::Int32Vector *>(table)->values());
  if (type == schema::SparseIndexVector::Uint16Vector)
    return intsOf(static_cast<const schema::Uint16Vector *>(table)->values());
  requireSound(type == schema::SparseIndexVector::Uint8Vector);
  return intsOf(static_cast<const schema::Uint8Vector *>(table)->values());
}

SmallVector<Level> levelsOf(IntsRef shape, const schema::SparsityParameters &sparsity) {
  Ints order = intsOf(sparsity.traversal_order()), blocked = intsOf(sparsity.block_map());
  auto metadata = listOf(sparsity.dim_metadata());
  requireSound(blocked.size() <= shape.size() && order.size() == shape.size() + blocked.size() &&
               metadata.size() == order.size() && isPermutation(order));
  Ints extents(shape), strides = rowMajorStrides(shape), levelOf = inversePermutation(order);
  for (int64_t axis : blocked) {
    int64_t block = metadata[levelOf[extents.size()]]->dense_size();
    requireSound(axis >= 0 && axis < shape.size() && block > 0 && extents[axis] % block == 0);
    extents.push_back(block);
    strides.push_back(int64_t{strides[axis]});
    extents[axis] /= block;
    strides[axis] *= block;
  }
  SmallVector<Level> levels;
  for (auto [axis, entry] : llvm::zip(order, metadata))
    levels.push_back({extents[axis], strides[axis], entry});
  return levels;
}

/// The row-major position of each stored value. No sound file lists more than `limit`.
std::vector<int64_t> placesOf(ArrayRef<Level> levels, int64_t limit) {
  std::vector<int64_t> places = {0};
  for (auto [extent, stride, metadata] : levels) {
    std::vector<int64_t> inner;
    if (metadata->format() == schema::DimensionType::DENSE) {
      requireSound(metadata->dense_size() == extent &&
                   extent <= limit / std::max<int64_t>(places.size(), 1));
      for (int64_t place : places)
        for (int64_t i = 0; i < extent; ++i)
          inner.push_back(place + i * stride);
    } else {
      Ints ends = indexVector(metadata->array_segments_type(), metadata->array_segments());
      Ints indices = indexVector(metadata->array_indices_type(), metadata->array_indices());
      requireSound(ends.size() == places.size() + 1 && ends.front() == 0 && llvm::is_sorted(ends) &&
                   ends.back() == indices.size() && ends.back() <= limit);
      for (auto [row, place] : llvm::enumerate(places))
        for (int64_t i = ends[row]; i < ends[row + 1]; ++i) {
          requireSound(indices[i] >= 0 && indices[i] < extent);
          inner.push_back(place + indices[i] * stride);
        }
    }
    places = std::move(inner);
  }
  return places;
}

} // namespace

Tensor densify(const Tensor &values, IntsRef shape, const schema::SparsityParameters &sparsity,
               const FileRef &file) {
  // A stored value takes at least two bits.
  int64_t limit = std::min<int64_t>(elementCount(shape), 4 * file->bytes().size());
  auto places = [file, limit, levels = levelsOf(shape, sparsity)] {
    return placesOf(levels, limit);
  };
  requireSound(places().size() <= values.size());
  auto recipe = [places, shape = Ints(shape)](ArrayRef<Tensor> sources) {
    Tensor stored = sources[0].dense(), result = Tensor::zeros(stored.dtype(), shape);
    int64_t width = byteWidth(stored.dtype());
    for (auto [i, place] : llvm::enumerate(places()))
      std::copy_n(stored.data() + i * width, width, result.data() + place * width);
    return result;
  };
  return Tensor::deferred(values.dtype(), shape, values, recipe);
}

} // namespace lathe::tflite::reading
