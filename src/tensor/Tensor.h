#pragma once

#include "support/MappedFile.h"
#include "tensor/DType.h"
#include "tensor/Shape.h"

#include <functional>
#include <vector>

namespace lathe {

/// A strided view of elements that lie in memory, lie in a mapped file, or are a recipe that has
/// not been run. Copies and views are cheap, and share their elements. Only the maker of an
/// `empty` or `zeros` tensor writes to it.
class Tensor {
public:
  Tensor() = default;

  static Tensor empty(DType dtype, IntsRef shape);
  static Tensor zeros(DType dtype, IntsRef shape);
  /// A copy of row-major `bytes`. Refuses the wrong number of them.
  static Tensor fromBytes(DType dtype, IntsRef shape, StringRef bytes);
  /// The same without a copy. `bytes` lies in `file`, and need not be aligned.
  static Tensor mapped(DType dtype, IntsRef shape, FileRef file, StringRef bytes);
  /// A tensor that `recipe` computes from `sources` each time that its elements are wanted.
  static Tensor deferred(DType dtype, IntsRef shape, ArrayRef<Tensor> sources,
                         std::function<Tensor(ArrayRef<Tensor>)> recipe);
  /// The same where each element depends only on those at its position in `sources`, which are
  /// broadcast to `shape`. A part is then computed alone: `recipe` gets that part of each source.
  static Tensor deferredByElement(DType dtype, IntsRef shape, ArrayRef<Tensor> sources,
                                  std::function<Tensor(ArrayRef<Tensor>)> recipe);

  template <typename T> static Tensor of(ArrayRef<T> values, IntsRef shape) {
    auto *bytes = reinterpret_cast<const char *>(values.data());
    return fromBytes(dtypeOf<T>, shape, {bytes, values.size() * sizeof(T)});
  }
  template <typename T> static Tensor of(ArrayRef<T> values) {
    return of<T>(values, static_cast<int64_t>(values.size()));
  }
  template <typename T> static Tensor scalar(DType dtype, T value) {
    return of<T>(value, {}).cast(dtype);
  }
  /// The least and greatest values of a type. For floats they are the infinities.
  static Tensor lowest(DType dtype);
  static Tensor highest(DType dtype);

  explicit operator bool() const { return storage != nullptr; }
  DType dtype() const { return type; }
  IntsRef shape() const { return sizes; }
  /// In elements. Zero along a broadcast axis, and negative along a reversed one.
  IntsRef strides() const { return steps; }
  int64_t rank() const { return sizes.size(); }
  /// A negative axis counts from the back.
  int64_t dim(int64_t axis) const { return sizes[axis < 0 ? axis + rank() : axis]; }
  int64_t size() const { return elementCount(sizes); }
  int64_t byteSize() const { return size() * byteWidth(type); }
  bool isContiguous() const;
  /// Whether the elements are a recipe that has not been run.
  bool isDeferred() const;
  /// Whether the elements are in memory that no other tensor sees, so that they may be written.
  bool isUnshared() const;

  // Views. Their arguments must be valid.
  Tensor transpose(IntsRef perm) const;
  Tensor broadcast(IntsRef shape) const;
  Tensor slice(IntsRef starts, IntsRef shape, IntsRef strides = {}) const;
  Tensor slice(int64_t axis, int64_t start, int64_t count) const;
  Tensor reverse(IntsRef axes) const;
  /// Each broadcast axis cut to size 1.
  Tensor withoutRepeats() const;
  /// A view where the elements are contiguous, and a recipe otherwise.
  Tensor reshape(IntsRef shape) const;
  /// The same bytes as another type and shape.
  Tensor reinterpret(DType dtype, IntsRef shape) const;

  /// Computed now. Integers wrap; floats round to nearest even, or saturate towards zero into an
  /// integer with NaN as 0; a complex number gives its real part; anything but zero is true.
  Tensor cast(DType dtype) const;

  /// This tensor with its elements in memory and aligned, in any order.
  Tensor resident() const;
  /// This tensor with its elements in memory, aligned and row-major.
  Tensor dense() const;
  /// The first element of a resident tensor.
  char *data() const;

  /// The elements of a dense tensor of type T.
  template <typename T> MutableArrayRef<T> values() const {
    return {reinterpret_cast<T *>(denseData(dtypeOf<T>)), static_cast<size_t>(size())};
  }
  /// The bytes of a dense tensor.
  StringRef bytes() const { return {denseData(type), static_cast<size_t>(byteSize())}; }
  /// Calls `use` with the row-major bytes, which may be misaligned, and then lets them go.
  void withBytes(function_ref<void(StringRef)> use) const;
  /// The same in consecutive pieces of whole elements, so that a large tensor need not be whole
  /// in memory.
  void streamBytes(function_ref<void(StringRef)> use) const;
  /// The elements of any tensor, cast to T.
  template <typename T> SmallVector<T, 6> toVector() const {
    Tensor converted = cast(dtypeOf<T>).dense();
    return SmallVector<T, 6>(converted.values<T>());
  }
  /// Writes `source`, of this type and broadcast to this shape, into this view's elements.
  void assign(const Tensor &source) const;

  /// The bytes of the stored tensors that these elements derive from.
  int64_t sourceBytes() const;
  /// Whether both are the same view of the same elements. It reads none of them.
  bool isSameView(const Tensor &other) const;
  /// Drops the pages of a mapped file that this tensor lies in.
  void evict() const;

private:
  struct Storage;
  Tensor(DType dtype, IntsRef shape, std::shared_ptr<Storage> storage);
  Tensor computed() const;
  char *denseData(DType expected) const;

  std::shared_ptr<Storage> storage;
  Ints sizes, steps;
  int64_t offset = 0;
  DType type = DType::F32;
};

using Tensors = SmallVector<Tensor, 1>;

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// "1x224x224x3 float32".
std::string typeText(const Tensor &tensor);

} // namespace lathe
