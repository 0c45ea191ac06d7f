#include "ir/analysis/Dim.h"

#include "ir/analysis/Symbols.h"
#include "support/Limits.h"
#include "support/Refusal.h"
#include "tensor/Shape.h"
#include "llvm/Support/MathExtras.h"

using mlir::AffineExpr;

namespace lathe {
namespace {

/// Larger expressions prove little, and would make long chains of ops slow.
constexpr int kMaxNodes = 32;

/// A product, with its factors in an order that does not depend on how it was written.
struct Product {
  void multiply(AffineExpr expression) {
    auto binary = dyn_cast<mlir::AffineBinaryOpExpr>(expression);
    if (auto constant = dyn_cast<mlir::AffineConstantExpr>(expression)) {
      overflows |= llvm::MulOverflow(coefficient, constant.getValue(), coefficient) != 0;
    } else if (binary && binary.getKind() == mlir::AffineExprKind::Mul) {
      multiply(binary.getLHS());
      multiply(binary.getRHS());
    } else {
      factors.insert(llvm::upper_bound(factors, expression, before), expression);
    }
  }

  /// Divides if nothing is left over.
  bool divide(const Product &divisor) {
    if (divisor.coefficient <= 0 || coefficient % divisor.coefficient != 0)
      return false;
    coefficient /= divisor.coefficient;
    for (AffineExpr factor : divisor.factors) {
      auto *found = llvm::find(factors, factor);
      if (found == factors.end())
        return false;
      factors.erase(found);
    }
    return true;
  }

  AffineExpr expression(mlir::MLIRContext *context) const {
    AffineExpr result = mlir::getAffineConstantExpr(1, context);
    for (AffineExpr factor : factors)
      result = result * factor;
    return overflows ? AffineExpr() : result * coefficient;
  }

  static bool before(AffineExpr a, AffineExpr b) {
    auto key = [](AffineExpr e) {
      auto symbol = dyn_cast<mlir::AffineSymbolExpr>(e);
      return std::pair(symbol ? symbol.getPosition() : ~0U, e.getAsOpaquePointer());
    };
    return key(a) < key(b);
  }

  int64_t coefficient = 1;
  bool overflows = false;
  SmallVector<AffineExpr, 4> factors;
};

/// A sum in which equal terms are collected, so that they cancel, in an order of their own.
struct Sum {
  void add(AffineExpr expression, int64_t times) {
    auto binary = dyn_cast<mlir::AffineBinaryOpExpr>(expression);
    auto factor = binary ? dyn_cast<mlir::AffineConstantExpr>(binary.getRHS()) : nullptr;
    auto constant = dyn_cast<mlir::AffineConstantExpr>(expression);
    if (binary && binary.getKind() == mlir::AffineExprKind::Add) {
      add(binary.getLHS(), times);
      add(binary.getRHS(), times);
    } else if (factor && binary.getKind() == mlir::AffineExprKind::Mul) {
      overflows |= llvm::MulOverflow(times, factor.getValue(), times) != 0;
      add(binary.getLHS(), times);
    } else {
      overflows |= constant && llvm::MulOverflow(times, constant.getValue(), times) != 0;
      int64_t &total = constant ? offset : terms[expression];
      overflows |= llvm::AddOverflow(total, times, total) != 0;
    }
  }

  static AffineExpr of(AffineExpr a, AffineExpr b, int64_t sign) {
    Sum sum;
    sum.add(a, 1);
    sum.add(b, sign);
    return sum.expression(a.getContext());
  }

  AffineExpr expression(mlir::MLIRContext *context) const {
    AffineExpr result = mlir::getAffineConstantExpr(0, context);
    for (auto [term, times] : terms)
      result = result + term * times;
    return overflows ? AffineExpr() : result + offset;
  }

  std::map<AffineExpr, int64_t, decltype(&Product::before)> terms{Product::before};
  int64_t offset = 0;
  bool overflows = false;
};

AffineExpr exactQuotient(AffineExpr a, AffineExpr b) {
  Product dividend, divisor;
  dividend.multiply(a);
  divisor.multiply(b);
  return dividend.divide(divisor) ? dividend.expression(a.getContext()) : AffineExpr();
}

/// One form for the many that strides give, so that (x - 1) / 4 + 1 and ((x + 1) / 2 + 1) / 2 are
/// both (x + 3) / 4: quotients do not nest, and what is added inside is less than the divisor.
AffineExpr floorQuotient(AffineExpr a, int64_t divisor) {
  constexpr int64_t kMaxMerged = 1 << 15;
  Sum rest;
  rest.add(a, 1);
  int64_t whole = llvm::divideFloorSigned(rest.offset, divisor);
  int64_t offset = llvm::mod(std::exchange(rest.offset, 0), divisor);
  AffineExpr terms = rest.expression(a.getContext());
  if (!terms)
    return {};
  auto inner = dyn_cast<mlir::AffineBinaryOpExpr>(terms);
  int64_t first =
      inner && inner.getKind() == mlir::AffineExprKind::FloorDiv ? Dim(inner.getRHS()).value() : 0;
  AffineExpr quotient = first > 0 && std::max(first, divisor) <= kMaxMerged
                            ? floorQuotient(inner.getLHS() + offset * first, first * divisor)
                            : (terms + offset).floorDiv(divisor);
  return quotient ? Sum::of(quotient, mlir::getAffineConstantExpr(whole, a.getContext()), 1)
                  : quotient;
}

template <auto Overflows> int64_t checked(int64_t a, int64_t b) {
  int64_t result = 0;
  return Overflows(a, b, result) ? kUnknown : result;
}

bool mayDivideBy(const Dim &divisor) { return !divisor.isStatic() || divisor.value() > 0; }

/// MLIR's simplifier does not check all of its arithmetic on the numbers in an expression.
bool isHuge(int64_t number) { return number < -limits::kElements || number > limits::kElements; }

} // namespace

Dim::Dim(AffineExpr expression) {
  if (!expression)
    return;
  if (auto constant = dyn_cast<mlir::AffineConstantExpr>(expression)) {
    fixed = constant.getValue();
    return;
  }
  if (isa<mlir::AffineSymbolExpr>(expression)) {
    symbolic = expression;
    return;
  }
  int nodes = 0;
  bool isModest = true;
  expression.walk([&](AffineExpr node) {
    auto number = dyn_cast<mlir::AffineConstantExpr>(node);
    isModest &= ++nodes <= kMaxNodes && !(number && isHuge(number.getValue()));
  });
  if (isModest)
    symbolic = expression;
}

AffineExpr Dim::expression(mlir::MLIRContext *context) const {
  return isStatic() ? mlir::getAffineConstantExpr(fixed, context) : symbolic;
}

template <typename Fixed, typename Symbolic>
Dim Dim::combine(const Dim &a, const Dim &b, Fixed fixed, Symbolic symbolic) {
  if (a.isUnknown() || b.isUnknown())
    return {};
  if (a.isStatic() && b.isStatic())
    return fixed(a.fixed, b.fixed);
  if ((a.isStatic() && isHuge(a.fixed)) || (b.isStatic() && isHuge(b.fixed)))
    return {};
  mlir::MLIRContext *context = (a.symbolic ? a : b).symbolic.getContext();
  return Dim(symbolic(a.expression(context), b.expression(context)));
}

Dim operator+(const Dim &a, const Dim &b) {
  return Dim::combine(a, b, checked<llvm::AddOverflow<int64_t>>,
                      [](AffineExpr x, AffineExpr y) { return Sum::of(x, y, 1); });
}

Dim operator-(const Dim &a, const Dim &b) {
  return Dim::combine(a, b, checked<llvm::SubOverflow<int64_t>>,
                      [](AffineExpr x, AffineExpr y) { return Sum::of(x, y, -1); });
}

Dim operator*(const Dim &a, const Dim &b) {
  if (a == 0 || b == 0)
    return 0;
  return Dim::combine(a, b, checked<llvm::MulOverflow<int64_t>>, [](AffineExpr x, AffineExpr y) {
    Product product;
    product.multiply(x);
    product.multiply(y);
    return product.expression(x.getContext());
  });
}

Dim operator/(const Dim &a, const Dim &b) {
  if (!mayDivideBy(b))
    return {};
  return Dim::combine(a, b, llvm::divideFloorSigned<int64_t, int64_t>,
                      [&](AffineExpr x, AffineExpr y) {
                        if (AffineExpr exact = exactQuotient(x, y))
                          return exact;
                        return b.isStatic() ? floorQuotient(x, b.value()) : x.floorDiv(y);
                      });
}

Dim operator%(const Dim &a, const Dim &b) {
  auto fixed = [](int64_t x, int64_t y) { return llvm::mod(x, y); };
  return mayDivideBy(b) ? Dim::combine(a, b, fixed, std::modulus<>()) : Dim();
}

Dim Dim::ceilDiv(const Dim &divisor) const { return (*this + (divisor - 1)) / divisor; }

Dim product(ArrayRef<Dim> dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies<>());
}

Ints valuesOf(ArrayRef<Dim> dims) {
  return llvm::map_to_vector<6>(dims, [](const Dim &dim) { return dim.value(); });
}

bool allStatic(ArrayRef<Dim> dims) {
  return llvm::all_of(dims, [](const Dim &dim) { return dim.isStatic(); });
}

Dim unify(const Dim &a, const Dim &b, StringRef what) {
  LATHE_REQUIRE(!differs(a, b), "{0} do not fit: {1} and {2}", what, a.value(), b.value());
  return b.isStatic() || a.isUnknown() ? b : a;
}

Dims broadcastDims(ArrayRef<Dim> a, ArrayRef<Dim> b) {
  ArrayRef<Dim> longer = a.size() < b.size() ? b : a, shorter = a.size() < b.size() ? a : b;
  Dims result(longer);
  for (auto [x, y] : llvm::zip(MutableArrayRef(result).take_back(shorter.size()), shorter)) {
    // A size and its cap broadcast only if they are equal, or if the cap is 1.
    if (y == 1 || x == y || uncapped(y) == x)
      continue;
    LATHE_REQUIRE(x == 1 || !differs(x, y), "the shapes {0} and {1} do not broadcast",
                  shapeText(valuesOf(a)), shapeText(valuesOf(b)));
    // Of two unknown sizes, either may turn out to be 1.
    x = x == 1 || y.isStatic() || uncapped(x) == y ? y : x.isStatic() ? x : Dim();
  }
  return result;
}

} // namespace lathe
