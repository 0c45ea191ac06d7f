#pragma once

#include "ir/analysis/Dim.h"
#include "mlir/IR/Value.h"
#include "tensor/Tensor.h"

namespace lathe {

/// Integer tensors of at most this many elements are tracked element by element.
constexpr int64_t kTrackedElements = 64;

/// What is known about a tensor before the program runs. Shape rules take and give these.
struct Spec {
  Spec() = default;
  Spec(DType dtype, ArrayRef<Dim> shape) : dtype(dtype), shape(shape), isPresent(true) {}
  /// A size of kUnknown stays unknown.
  static Spec of(DType dtype, IntsRef sizes) { return {dtype, Dims(sizes.begin(), sizes.end())}; }
  static Spec of(mlir::Value value);
  static Spec of(mlir::Type type);
  static Spec of(const Tensor &tensor);

  /// False for an optional operand that is left out.
  explicit operator bool() const { return isPresent; }
  int64_t rank() const { return shape.size(); }
  /// A negative axis counts from the back.
  const Dim &dim(int64_t axis) const { return shape[axis < 0 ? axis + rank() : axis]; }
  Ints sizes() const { return valuesOf(shape); }
  bool isStatic() const { return allStatic(shape); }

  bool isTrackable() const;
  /// The elements of a trackable tensor, each perhaps unknown.
  Dims elements() const;

  /// Whether one tensor could have both types.
  bool fits(const Spec &other) const;
  /// The type, in which each size that is unknown gets a new symbol.
  mlir::Type toType(mlir::MLIRContext *context) const;
  /// The type without symbols.
  mlir::Type toPlainType(mlir::MLIRContext *context) const;

  DType dtype = DType::F32;
  Dims shape;
  /// The row-major elements, or none if nothing is known of them.
  Dims values;
  bool isPresent = false;
};

struct Specs : SmallVector<Spec, 1> {
  using SmallVector::SmallVector;
  Specs(Spec one) { push_back(std::move(one)); }
};

/// "1x?x3 float32".
std::string typeText(const Spec &spec);

} // namespace lathe
