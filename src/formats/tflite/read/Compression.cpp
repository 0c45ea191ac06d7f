#include "formats/tflite/read/Compression.h"

#include "formats/tflite/read/ModelFile.h"
#include "support/Limits.h"
#include "support/Refusal.h"

namespace lathe::tflite::reading {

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

/// The row-major position of each stored value. No sound file lists more than `limit`.
std::vector<int64_t> placesOf(ArrayRef<SparseLevel> levels,
                              const schema::SparsityParameters &sparsity, int64_t limit) {
  std::vector<int64_t> places = {0};
  for (auto [level, metadata] : llvm::zip(levels, listOf(sparsity.dim_metadata()))) {
    auto [extent, stride, isCompressed] = level;
    std::vector<int64_t> inner;
    if (!isCompressed) {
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

SparseLayout layoutOf(const schema::SparsityParameters &sparsity) {
  int64_t count = lengthOf(sparsity.traversal_order());
  requireSound(count <= 2 * limits::kRank && lengthOf(sparsity.dim_metadata()) == count &&
               lengthOf(sparsity.block_map()) <= count);
  SparseLayout layout = {intsOf(sparsity.traversal_order()), intsOf(sparsity.block_map())};
  requireSound(isPermutation(layout.order));
  auto metadata = listOf(sparsity.dim_metadata());
  Ints levelOf = inversePermutation(layout.order);
  for (int64_t level : IntsRef(levelOf).take_back(layout.blocked.size()))
    layout.blocks.push_back(metadata[level]->dense_size());
  for (auto [level, entry] : llvm::enumerate(metadata))
    if (entry->format() != schema::DimensionType::DENSE)
      layout.compressed.push_back(static_cast<int64_t>(level));
  return layout;
}

Tensor densify(const Tensor &values, IntsRef shape, const schema::SparsityParameters &sparsity,
               const FileRef &file) {
  // A stored value takes at least two bits.
  int64_t limit = std::min<int64_t>(elementCount(shape), 4 * file->bytes().size());
  SmallVector<SparseLevel> levels = layoutOf(sparsity).levelsFor(shape);
  requireSound(!levels.empty());
  auto places = [file, limit, levels, &sparsity] { return placesOf(levels, sparsity, limit); };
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
