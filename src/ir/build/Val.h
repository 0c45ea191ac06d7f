// The values that formulas are written in. Whatever makes an op uses the current Emitter.
#pragma once

#include "ir/analysis/Spec.h"
#include "mlir/IR/ValueRange.h"

namespace lathe {

class Size;
struct Sizes;

/// A tensor in the lathe dialect. A negative axis counts from the back.
class Val : public mlir::Value {
public:
  Val() = default;
  Val(mlir::Value value) : Value(value) {}

  DType dtype() const;
  int64_t rank() const { return shape().size(); }
  /// With kUnknown for a size that is not static.
  IntsRef shape() const;
  bool isStatic() const { return !llvm::is_contained(shape(), kUnknown); }
  Dim dim(int64_t axis) const;
  Dims dims() const;
  Spec spec() const { return Spec::of(*this); }

  /// Sizes to compute with. Only those that are not static make ops.
  Size size(int64_t axis) const;
  Sizes sizes() const;
  /// How many elements lie along `axes`.
  Size count(IntsRef axes) const;

  /// The tensor of a constant op, or a null one. See also `constantValue`.
  Tensor constant() const;
  /// The elements, if they are integers that are known at compile time.
  std::optional<Ints> ints() const;
  /// The one value that all elements of a real constant, or of its broadcast, have.
  std::optional<double> splat() const;
};

struct Vals : SmallVector<Val, 2> {
  using SmallVector::SmallVector;
  Vals(Val one) { push_back(one); }
  Vals(mlir::ValueRange values) { append(values.begin(), values.end()); }
  template <unsigned N> Vals(const SmallVector<Val, N> &values) { append(values); }
  SmallVector<mlir::Value> values() const { return {begin(), end()}; }
};

/// The values that take the place of an op's results, or nothing to leave it. A null Val is
/// nothing.
struct Replacement : std::optional<Vals> {
  Replacement() = default;
  Replacement(Vals values) : optional(std::move(values)) {}
  Replacement(Val value) : optional(value ? optional(Vals(value)) : std::nullopt) {}
  Replacement(mlir::Value value) : Replacement(Val(value)) {}
};

/// An integer that may be known only at run time. Arithmetic on static ones makes no ops, so one
/// formula serves static and unknown shapes.
class Size {
public:
  template <std::integral T> Size(T value) : fixed(value) {}
  /// From an integer tensor of one element.
  explicit Size(Val value);

  bool isStatic() const { return !held; }
  /// The value, or kUnknown.
  int64_t value() const { return fixed; }
  Dim dim() const;
  /// As a scalar tensor.
  Val val(DType dtype = DType::I32) const;
  /// As an int32 tensor of shape [1].
  Val vector() const;

  /// Whether the two are proved equal.
  friend bool operator==(const Size &a, const Size &b) {
    return a.dim() == b.dim() || (a.held && a.held == b.held);
  }

private:
  int64_t fixed = kUnknown;
  Val held;
};

Size operator+(const Size &a, const Size &b);
Size operator-(const Size &a, const Size &b);
Size operator*(const Size &a, const Size &b);
/// Rounds down.
Size operator/(const Size &a, const Size &b);
Size operator%(const Size &a, const Size &b);
Size ceilDiv(const Size &a, const Size &b);
Size smaller(const Size &a, const Size &b);
Size larger(const Size &a, const Size &b);

/// A shape, or another integer for each axis.
struct Sizes : SmallVector<Size, 6> {
  using Size = lathe::Size; // The base class has a member of that name.

  Sizes() = default;
  Sizes(std::initializer_list<Size> sizes) : SmallVector(sizes) {}
  Sizes(ArrayRef<Size> sizes) : SmallVector(sizes) {}
  Sizes(const SmallVector<Size, 6> &sizes) : SmallVector(sizes) {}
  /// None of them may be kUnknown.
  Sizes(IntsRef sizes);
  Sizes(const Ints &sizes) : Sizes(IntsRef(sizes)) {}
  /// The elements of an integer tensor of static shape.
  Sizes(Val tensor);

  /// Those from `begin` up to `end`, or up to the last.
  Sizes sub(int64_t begin, int64_t end = std::numeric_limits<int64_t>::max()) const;
  /// A copy with one replaced.
  Sizes with(int64_t axis, const Size &size) const;
  Size product() const;
  /// As an int32 vector.
  Val vector() const;
};

/// A value, or a number that takes the element type of the operand beside it.
class Operand {
public:
  Operand(Val value) : value(value) {}
  Operand(mlir::Value value) : value(value) {}
  template <std::integral T>
  Operand(T number)
      : literal(
            Tensor::of<std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>(number, {})) {}
  Operand(double number) : literal(Tensor::of<double>(number, {})) {}

  /// As a value. A number takes the type of `other`, or float32 beside another number.
  Val beside(const Operand &other) const;

private:
  Val value;
  Tensor literal;
};

} // namespace lathe
