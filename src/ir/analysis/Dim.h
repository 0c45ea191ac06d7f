#pragma once

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/BuiltinTypeInterfaces.h"
#include "support/LLVM.h"

namespace lathe {

constexpr int64_t kUnknown = mlir::ShapedType::kDynamic;

/// What is known at compile time about a size or another integer: its value, an expression over
/// symbols, or nothing.
class Dim {
public:
  Dim() = default;
  Dim(int64_t value) : fixed(value) {}
  explicit Dim(mlir::AffineExpr expression);

  bool isStatic() const { return fixed != kUnknown; }
  bool isSymbolic() const { return static_cast<bool>(symbolic); }
  bool isUnknown() const { return !isStatic() && !isSymbolic(); }
  /// The value, or kUnknown.
  int64_t value() const { return fixed; }
  /// Null if nothing is known.
  mlir::AffineExpr expression(mlir::MLIRContext *context) const;

  /// Whether the two are proved equal. Its negation proves nothing; see `differs`.
  friend bool operator==(const Dim &a, const Dim &b) {
    return !a.isUnknown() && a.fixed == b.fixed && a.symbolic == b.symbolic;
  }
  friend bool differs(const Dim &a, const Dim &b) {
    return a.isStatic() && b.isStatic() && a.fixed != b.fixed;
  }

  friend Dim operator+(const Dim &a, const Dim &b);
  friend Dim operator-(const Dim &a, const Dim &b);
  friend Dim operator*(const Dim &a, const Dim &b);
  /// Rounds down.
  friend Dim operator/(const Dim &a, const Dim &b);
  friend Dim operator%(const Dim &a, const Dim &b);
  Dim ceilDiv(const Dim &divisor) const;

private:
  template <typename Fixed, typename Symbolic>
  static Dim combine(const Dim &a, const Dim &b, Fixed fixed, Symbolic symbolic);

  int64_t fixed = kUnknown;
  mlir::AffineExpr symbolic;
};

using Dims = SmallVector<Dim, 4>;

Dim product(ArrayRef<Dim> dims);
/// The values, with kUnknown for those that are not static.
Ints valuesOf(ArrayRef<Dim> dims);
bool allStatic(ArrayRef<Dim> dims);

/// The better known of two sizes that must be equal. Refuses, naming `what`, if they differ.
Dim unify(const Dim &a, const Dim &b, StringRef what);
/// NumPy's broadcasting. Refuses shapes that do not fit.
Dims broadcastDims(ArrayRef<Dim> a, ArrayRef<Dim> b);

} // namespace lathe
