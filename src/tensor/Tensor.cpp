#include "tensor/Tensor.h"

#include "support/Refusal.h"
#include "tensor/Storage.h"
#include "tensor/kernels/Loops.h"
#include "tensor/kernels/MemoryOrder.h"

#include <cstring>

namespace lathe {

/// A recipe runs at once when more than this many stand behind it. That bounds both the depth of
/// recursion and the work that is repeated where recipes share a source.
static constexpr int64_t kMaxRecipes = 48;
/// Each further source of a recipe counts for at most this many of the largest stored tensor behind
/// it. Sources may share what they derive from, and joining them must not double the count.
static constexpr int64_t kMaxSourcesPerOperand = 64;
/// `MappedFile::evict` lets the pages of so small a part stay until it is given another.
static constexpr int64_t kSmallBytes = 64 << 10;

Tensor::Tensor(DType dtype, IntsRef shape, std::shared_ptr<Storage> storage)
    : storage(std::move(storage)), sizes(shape), type(dtype) {
  this->storage->bytes = this->storage->sourceBytes = this->storage->largestSourceBytes =
      byteSize();
  steps = rowMajorStrides(shape);
}

Tensor Tensor::empty(DType dtype, IntsRef shape) {
  Tensor tensor(dtype, shape, std::make_shared<Storage>());
  tensor.storage->owned = std::make_unique_for_overwrite<char[]>(tensor.storage->bytes);
  tensor.storage->data = tensor.storage->owned.get();
  return tensor;
}

Tensor Tensor::zeros(DType dtype, IntsRef shape) {
  Tensor tensor = empty(dtype, shape);
  std::memset(tensor.data(), 0, tensor.byteSize());
  return tensor;
}

static void requireByteCount(DType dtype, IntsRef shape, StringRef bytes) {
  int64_t needed = elementCount(shape) * byteWidth(dtype);
  LATHE_REQUIRE(static_cast<int64_t>(bytes.size()) == needed,
                "a {0} {1} tensor needs {2} bytes, but has {3}", shapeText(shape), nameOf(dtype),
                needed, bytes.size());
}

Tensor Tensor::fromBytes(DType dtype, IntsRef shape, StringRef bytes) {
  requireByteCount(dtype, shape, bytes);
  Tensor tensor = empty(dtype, shape);
  if (dtype == DType::Bool)
    llvm::transform(bytes, tensor.data(), [](char byte) { return byte != 0; });
  else
    llvm::copy(bytes, tensor.data());
  return tensor;
}

Tensor Tensor::mapped(DType dtype, IntsRef shape, FileRef file, StringRef bytes) {
  if (dtype == DType::Bool)
    return fromBytes(dtype, shape, bytes);
  requireByteCount(dtype, shape, bytes);
  Tensor tensor(dtype, shape, std::make_shared<Storage>());
  tensor.storage->file = std::move(file);
  tensor.storage->data = const_cast<char *>(bytes.data());
  return tensor;
}

Tensor Tensor::deferred(DType dtype, IntsRef shape, ArrayRef<Tensor> sources,
                        std::function<Tensor(ArrayRef<Tensor>)> recipe) {
  Tensor tensor(dtype, shape, std::make_shared<Storage>());
  Storage &storage = *tensor.storage;
  storage.recipe = std::move(recipe);
  storage.recipeType = dtype;
  storage.sources = sources;
  storage.recipes = 1;
  storage.largestSourceBytes = 0;
  int64_t counted = 0, uncounted = 0;
  for (const Tensor &source : sources) {
    int64_t own = source.sourceBytes(), largest = source.storage->largestSourceBytes;
    int64_t share = std::min(own, kMaxSourcesPerOperand * largest);
    counted = std::min(counted + share, storage.bytes);
    uncounted = std::max(uncounted, own - share);
    storage.largestSourceBytes = std::max(storage.largestSourceBytes, largest);
    storage.recipes += source.storage->recipes;
  }
  storage.sourceBytes = std::min(counted + uncounted, storage.bytes);
  return storage.recipes > kMaxRecipes ? tensor.computed() : tensor;
}

Tensor Tensor::lowest(DType dtype) {
  return scalar(dtype, dtype == DType::Bool ? 0 : -std::numeric_limits<double>::infinity());
}

Tensor Tensor::highest(DType dtype) {
  return scalar(dtype, std::numeric_limits<double>::infinity());
}

bool Tensor::isContiguous() const {
  int64_t expected = 1;
  for (int64_t axis = rank() - 1; axis >= 0; --axis) {
    if (sizes[axis] != 1 && steps[axis] != expected)
      return llvm::is_contained(sizes, 0);
    expected *= sizes[axis];
  }
  return true;
}

bool Tensor::isDeferred() const { return storage->recipe != nullptr; }

bool Tensor::isUnshared() const { return storage->owned && storage.use_count() == 1; }

Tensor Tensor::transpose(IntsRef perm) const {
  LATHE_REQUIRE(perm.size() == sizes.size() && isPermutation(perm),
                "[{0}] is no permutation of the axes of {1}", llvm::iterator_range(perm),
                typeText(*this));
  Tensor view = *this;
  view.sizes = pick(sizes, perm);
  view.steps = pick(steps, perm);
  return view;
}

Tensor Tensor::broadcast(IntsRef shape) const {
  if (shape == IntsRef(sizes))
    return *this;
  elementCount(shape);
  auto reaches = [](int64_t from, int64_t to) { return from == 1 || from == to; };
  LATHE_REQUIRE(llvm::equal(sizes, shape.take_back(rank()), reaches), "cannot broadcast {0} to {1}",
                shapeText(sizes), shapeText(shape));
  Tensor view = *this;
  view.sizes.assign(shape);
  view.steps.assign(shape.size(), 0);
  for (int64_t axis = 0, lead = shape.size() - rank(); axis < rank(); ++axis)
    if (sizes[axis] == shape[lead + axis])
      view.steps[lead + axis] = steps[axis];
  return view;
}

Tensor Tensor::slice(IntsRef starts, IntsRef shape, IntsRef strides) const {
  LATHE_REQUIRE(starts.size() == sizes.size() && shape.size() == sizes.size() &&
                    (strides.empty() || strides.size() == sizes.size()),
                "a slice of {0} needs a start and a size for each axis", typeText(*this));
  Tensor view = *this;
  view.sizes.assign(shape);
  if (elementCount(shape) == 0)
    return view;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    int64_t start = starts[axis], stride = strides.empty() || shape[axis] == 1 ? 1 : strides[axis];
    LATHE_REQUIRE(start >= 0 && start < sizes[axis] && stride > 0 &&
                      shape[axis] - 1 <= (sizes[axis] - 1 - start) / stride,
                  "a slice of {0} from {1} is outside {2}", shapeText(shape), shapeText(starts),
                  shapeText(sizes));
    view.offset += start * steps[axis];
    view.steps[axis] *= stride;
  }
  return view;
}

Tensor Tensor::slice(int64_t axis, int64_t start, int64_t count) const {
  axis = normalizeAxis(axis, rank());
  Ints starts(rank(), 0), shape(sizes);
  starts[axis] = start;
  shape[axis] = count;
  return slice(starts, shape);
}

Tensor Tensor::reverse(IntsRef axes) const {
  Tensor view = *this;
  for (int64_t axis : normalizeAxes(axes, rank())) {
    view.offset += std::max<int64_t>(sizes[axis] - 1, 0) * steps[axis];
    view.steps[axis] = -steps[axis];
  }
  return view;
}

Tensor Tensor::withoutRepeats() const {
  Tensor view = *this;
  for (auto [size, step] : llvm::zip(view.sizes, steps))
    size = step == 0 ? std::min<int64_t>(size, 1) : size;
  return view;
}

Tensor Tensor::reshape(IntsRef shape) const {
  LATHE_REQUIRE(elementCount(shape) == size(), "cannot reshape {0} to {1}", shapeText(sizes),
                shapeText(shape));
  auto isNotOne = [](int64_t size) { return size != 1; };
  Tensor view = *this;
  view.sizes.assign(shape);
  view.steps = rowMajorStrides(shape);
  if (isContiguous())
    return view;
  if (!llvm::equal(llvm::make_filter_range(sizes, isNotOne),
                   llvm::make_filter_range(shape, isNotOne)))
    return reinterpret(type, shape);
  // Only axes of size 1 come or go.
  for (size_t to = 0, from = 0; to < shape.size(); ++to) {
    if (shape[to] == 1)
      continue;
    while (sizes[from] == 1)
      ++from;
    view.steps[to] = steps[from++];
  }
  return view;
}

Tensor Tensor::reinterpret(DType dtype, IntsRef shape) const {
  LATHE_REQUIRE(elementCount(shape) * byteWidth(dtype) == byteSize(),
                "the bytes of {0} are no {1} {2}", typeText(*this), shapeText(shape),
                nameOf(dtype));
  if (!isContiguous() || offset * byteWidth(type) % byteWidth(dtype) != 0)
    return deferredByElement(type, sizes, *this,
                             [](ArrayRef<Tensor> source) {
                               Tensor copy = empty(source[0].dtype(), source[0].shape());
                               copy.assign(source[0]);
                               return copy;
                             })
        .reinterpret(dtype, shape);
  Tensor view = *this;
  view.type = dtype;
  view.sizes.assign(shape);
  view.steps = rowMajorStrides(shape);
  view.offset = offset * byteWidth(type) / byteWidth(dtype);
  return view;
}

Tensor Tensor::computed() const {
  if (!storage->recipe)
    return *this;
  // Otherwise many parts of one recipe, as in an unrolled loop, would take quadratic time.
  if (Tensor distinct = withoutRepeats(); distinct.byteSize() < storage->bytes)
    if (std::optional<Tensor> part = Storage::narrowed(distinct))
      return part->computed().broadcast(sizes);
  Tensor result = storage->recipe(storage->sources).dense();
  for (const Tensor &source : storage->sources)
    source.evict();
  if (result.offset != 0)
    result = fromBytes(result.type, result.sizes, result.bytes());
  // Being computed does not make the elements count as stored.
  if (result.isUnshared()) {
    result.storage->sourceBytes = storage->sourceBytes;
    result.storage->largestSourceBytes = storage->largestSourceBytes;
  }
  Tensor view = *this;
  view.storage = result.storage;
  return view;
}

Tensor Tensor::resident() const {
  Tensor view = computed();
  if (reinterpret_cast<uintptr_t>(view.data()) % byteWidth(partOf(type)) == 0)
    return view;
  // The copy keeps the order in memory, and does not spell out a broadcast axis.
  Ints order = axesInMemoryOrder(*this);
  Tensor distinct = view.withoutRepeats().transpose(order), copy = empty(type, distinct.sizes);
  copy.assign(distinct);
  return copy.transpose(inversePermutation(order)).broadcast(sizes);
}

Tensor Tensor::dense() const {
  if (isContiguous())
    return resident();
  Tensor copy = empty(type, sizes);
  copy.assign(*this);
  return copy;
}

char *Tensor::data() const {
  // No reader drops the pages of a bias or a scale, yet those lie all over a file.
  if (storage->bytes <= kSmallBytes && storage->file)
    storage->file->evict({storage->data, static_cast<size_t>(storage->bytes)});
  return storage->data + offset * byteWidth(type);
}

char *Tensor::denseData(DType expected) const {
  if (type != expected || storage->recipe || !isContiguous())
    throw std::logic_error("a tensor was read without being dense and of the type asked for");
  return data();
}

void Tensor::withBytes(function_ref<void(StringRef)> use) const {
  Tensor whole = isContiguous() ? computed() : dense();
  use(whole.bytes());
  evict();
}

void Tensor::assign(const Tensor &source) const {
  copyElements(*this, source.computed().broadcast(sizes));
}

int64_t Tensor::sourceBytes() const { return std::min(storage->sourceBytes, byteSize()); }

bool Tensor::isSameView(const Tensor &other) const {
  return storage == other.storage && type == other.type && offset == other.offset &&
         sizes == other.sizes && steps == other.steps;
}

void Tensor::evict() const {
  if (!storage->file || size() == 0)
    return;
  int64_t first = offset, last = offset, width = byteWidth(type);
  for (auto [size, step] : llvm::zip(sizes, steps))
    (step < 0 ? first : last) += step * (size - 1);
  storage->file->evict(
      {storage->data + first * width, static_cast<size_t>((last + 1 - first) * width)});
}

std::string typeText(const Tensor &tensor) {
  return shapeText(tensor.shape()) + " " + nameOf(tensor.dtype()).str();
}

} // namespace lathe
