// Recipes that go element by element, and reading a tensor in pieces.
#include "tensor/Storage.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace lathe {
namespace {

/// A piece of the first size stays in a core's own cache. A row beyond the second is divided too.
constexpr int64_t kPieceBytes = 512 << 10, kMostRowBytes = 4 << 20;
/// A piece of a transposed tensor has this many rows, so that it reads whole cache lines.
constexpr int64_t kLeastRows = 16;
/// Mapped pages are dropped whenever this much has been read: in order, or across the rows.
constexpr int64_t kEvictBytes = 1 << 20, kEvictBytesAcross = 32 << 20;
/// Each piece of a transposed tensor touches all of its source's pages. If those are more than
/// this, they cannot stay mapped, and pieces of the second size repay mapping them again.
constexpr int64_t kMostMappedBytes = 128 << 20, kGatheredBytes = 16 << 20;

/// Neighbouring axes of a tensor that it steps through as if they were one.
struct Span {
  int64_t size, rowMajorStep, step;
};

/// From the innermost outwards.
SmallVector<Span> spansOf(const Tensor &tensor) {
  SmallVector<Span> spans;
  int64_t rowMajorStep = 1;
  for (auto [size, step] : llvm::reverse(llvm::zip(tensor.shape(), tensor.strides()))) {
    if (!spans.empty() && (size == 1 || spans.back().size * spans.back().step == step))
      spans.back().size *= size;
    else if (size != 1)
      spans.push_back({size, rowMajorStep, step});
    rowMajorStep *= size;
  }
  return spans;
}

} // namespace

Tensor Tensor::deferredByElement(DType dtype, IntsRef shape, ArrayRef<Tensor> sources,
                                 std::function<Tensor(ArrayRef<Tensor>)> recipe) {
  auto spread = [&](const Tensor &source) { return source.broadcast(shape); };
  Tensor tensor =
      deferred(dtype, shape, llvm::map_to_vector<4>(sources, spread), std::move(recipe));
  if (tensor.isDeferred())
    tensor.storage->commonShape.emplace(shape);
  return tensor;
}

std::optional<Tensor> Tensor::Storage::narrowed(const Tensor &view) {
  const Storage &storage = *view.storage;
  if (!storage.commonShape || view.size() == 0 || view.type != storage.recipeType)
    return std::nullopt;
  SmallVector<Tensor> sources;
  for (const Tensor &source : storage.sources) {
    Tensor &moved = sources.emplace_back(source);
    moved.sizes = view.sizes;
    moved.steps.assign(view.rank(), 0);
    // Each axis of the view must stay within one span.
    int64_t axesLeft = llvm::count_if(
        range(view.rank()), [&](int64_t axis) { return view.sizes[axis] > 1 && view.steps[axis]; });
    for (Span span : spansOf(source)) {
      int64_t first = view.offset / span.rowMajorStep % span.size, least = first, most = first;
      moved.offset += first * span.step;
      for (auto [size, step, movedStep] : llvm::zip(view.sizes, view.steps, moved.steps)) {
        int64_t stride = step / span.rowMajorStep;
        if (size == 1 || stride == 0 || step % span.rowMajorStep || std::abs(stride) >= span.size)
          continue;
        (stride < 0 ? least : most) += stride * (size - 1);
        movedStep = stride * span.step;
        --axesLeft;
      }
      if (least < 0 || most >= span.size)
        return std::nullopt;
    }
    if (axesLeft != 0)
      return std::nullopt;
  }
  return deferredByElement(view.type, view.sizes, sources, storage.recipe);
}

Tensor Tensor::Storage::divisible(const Tensor &view) {
  std::optional<Tensor> own = narrowed(view);
  if (!own)
    return view.computed();
  for (Tensor &source : own->storage->sources)
    source = divisible(source);
  return *own;
}

Tensor Tensor::Storage::part(const Tensor &whole, IntsRef starts, IntsRef shape) {
  if (!whole.isDeferred())
    return whole.slice(starts, shape);
  auto partOf = [&](const Tensor &source) { return part(source, starts, shape); };
  return whole.storage->recipe(llvm::map_to_vector<4>(whole.storage->sources, partOf));
}

std::pair<int64_t, int64_t> Tensor::Storage::longestMappedStep(const Tensor &whole) {
  std::pair<int64_t, int64_t> longest;
  for (const Tensor &source : whole.storage->sources)
    longest = std::max(longest, longestMappedStep(source));
  for (int64_t axis : range(whole.storage->file ? whole.rank() : 0))
    if (whole.sizes[axis] > 1)
      longest = std::max(longest, {std::abs(whole.steps[axis]) * byteWidth(whole.type), axis});
  return longest;
}

Tensor Tensor::Storage::gathered(const Tensor &whole, IntsRef starts, IntsRef shape, int64_t axis,
                                 int64_t stepBytes) {
  Tensor result = empty(whole.type, shape);
  int64_t length = llvm::divideCeil(kEvictBytesAcross, stepBytes);
  length = length > kLeastRows ? llvm::alignDown(length, kLeastRows) : length;
  for (Ints at(starts), sizes(shape); at[axis] < shape[axis]; at[axis] += length) {
    sizes[axis] = std::min(length, shape[axis] - at[axis]);
    result.slice(axis, at[axis], sizes[axis]).assign(part(whole, at, sizes));
    evictPart(whole, at, sizes);
  }
  return result;
}

void Tensor::Storage::evictPart(const Tensor &whole, IntsRef starts, IntsRef shape) {
  if (whole.storage->file)
    whole.slice(starts, shape).evict();
  for (const Tensor &source : whole.storage->sources)
    evictPart(source, starts, shape);
}

void Tensor::streamBytes(function_ref<void(StringRef)> use) const {
  if (byteSize() <= kPieceBytes)
    return withBytes(use);
  // A reshaped recipe has the same bytes in its own shape, in which it is sure to divide.
  bool isWhole = storage->commonShape && type == storage->recipeType && isContiguous() &&
                 byteSize() == storage->bytes;
  Tensor whole = Storage::divisible(isWhole ? reshape(*storage->commonShape) : *this);

  // A piece is some steps along one axis, and all of the axes behind it.
  int64_t axis = 0, stepBytes = byteSize() / whole.dim(0);
  while (stepBytes > kMostRowBytes)
    stepBytes /= whole.dim(++axis);
  int64_t mappedStep = 0, across = 0;
  std::tie(mappedStep, across) = Storage::longestMappedStep(whole);
  bool gathers = across > axis && mappedStep * whole.dim(across) > kMostMappedBytes;
  int64_t pieceBytes = gathers ? kGatheredBytes : kPieceBytes;
  int64_t length = llvm::alignTo(llvm::divideCeil(pieceBytes, stepBytes), kLeastRows);
  Ints starts(whole.rank()), shape(whole.shape());
  std::fill_n(shape.begin(), axis, 1);
  int64_t evictBytes = across > axis ? kEvictBytesAcross : kEvictBytes;
  forEachIndex(whole.shape().take_front(axis), [&](IntsRef outer) {
    llvm::copy(outer, starts.begin());
    Ints unevictedStarts(starts), unevicted(shape);
    unevictedStarts[axis] = unevicted[axis] = 0;
    for (starts[axis] = 0; starts[axis] < whole.dim(axis); starts[axis] += length) {
      shape[axis] = std::min(length, whole.dim(axis) - starts[axis]);
      Tensor piece = gathers ? Storage::gathered(whole, starts, shape, across, mappedStep)
                             : Storage::part(whole, starts, shape);
      use((piece.isContiguous() ? piece.computed() : piece.dense()).bytes());
      unevicted[axis] += shape[axis];
      if (unevicted[axis] * stepBytes >= evictBytes || starts[axis] + length >= whole.dim(axis)) {
        Storage::evictPart(whole, unevictedStarts, unevicted);
        unevictedStarts[axis] += std::exchange(unevicted[axis], 0);
      }
    }
  });
}

} // namespace lathe
