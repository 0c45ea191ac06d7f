#include "ir/analysis/Symbols.h"

#include "ir/dialect/Dialect.h"
#include "mlir/IR/DialectInterface.h"
#include "llvm/Support/CheckedArithmetic.h"

using mlir::AffineExpr;
using enum mlir::AffineExprKind;

namespace lathe {
namespace {

/// There is one for each context.
struct Facts : mlir::DialectInterface::Base<Facts> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Facts)
  explicit Facts(mlir::Dialect *dialect) : Base(dialect) {}

  static Facts &about(AffineExpr expression) {
    mlir::Dialect *dialect = expression.getContext()->getOrLoadDialect<LatheDialect>();
    auto *facts = dialect->getRegisteredInterface<Facts>();
    return facts ? *facts : dialect->addInterface<Facts>();
  }

  llvm::DenseMap<AffineExpr, int64_t> least;
  llvm::DenseMap<std::pair<AffineExpr, int64_t>, AffineExpr> caps;
  llvm::DenseMap<AffineExpr, Dim> beforeCap;
};

std::optional<int64_t> numberIn(AffineExpr expression) {
  auto number = dyn_cast<mlir::AffineConstantExpr>(expression);
  return number ? std::optional(number.getValue()) : std::nullopt;
}

std::optional<int64_t> lowerBound(AffineExpr expression) {
  if (isa<mlir::AffineSymbolExpr>(expression))
    return Facts::about(expression).least.lookup(expression);
  auto parts = dyn_cast<mlir::AffineBinaryOpExpr>(expression);
  if (!parts)
    return numberIn(expression);
  std::optional<int64_t> a = lowerBound(parts.getLHS()), b = lowerBound(parts.getRHS());
  if (parts.getKind() == Add)
    return a && b ? llvm::checkedAdd(*a, *b) : std::nullopt;
  if (!b || *b < 0 || (parts.getKind() != Mod && (!a || *a < 0)))
    return std::nullopt;
  if (parts.getKind() == Mul)
    return llvm::checkedMul(*a, *b);
  return parts.getKind() != Mod && numberIn(parts.getRHS()) > 0 ? *a / *b : 0;
}

} // namespace

SmallVector<AffineExpr> partsOf(const Dim &size) {
  SmallVector<AffineExpr> parts;
  if (size.isSymbolic())
    size.expression(nullptr).walk([&](AffineExpr part) {
      parts.push_back(part);
      if (isa<mlir::AffineSymbolExpr>(part))
        parts.append(partsOf(uncapped(Dim(part))));
    });
  return parts;
}

SmallVector<AffineExpr> symbolsOf(ArrayRef<Dim> sizes) {
  SmallVector<AffineExpr> symbols;
  for (const Dim &size : sizes)
    llvm::copy_if(partsOf(size), std::back_inserter(symbols),
                  llvm::IsaPred<mlir::AffineSymbolExpr>);
  return symbols;
}

bool isNonNegative(const Dim &size) {
  return size.isSymbolic() ? lowerBound(size.expression(nullptr)) >= 0 : size.value() >= 0;
}

void assumeAtLeast(const Dim &size, int64_t least) {
  if (!size.isSymbolic() || !llvm::isInt<32>(least))
    return;
  AffineExpr expression = size.expression(nullptr);
  auto parts = dyn_cast<mlir::AffineBinaryOpExpr>(expression);
  if (!parts) {
    int64_t &known = Facts::about(expression).least[expression];
    known = std::max(known, least);
    return;
  }
  std::optional<int64_t> number = numberIn(parts.getRHS());
  if (number && parts.getKind() == Add)
    assumeAtLeast(Dim(parts.getLHS()), least - *number);
  else if (number > 0 && llvm::isInt<32>(*number) && parts.getKind() == FloorDiv)
    assumeAtLeast(Dim(parts.getLHS()), least * *number);
}

Dim capped(const Dim &size, int64_t most) {
  // Caps do not nest, so that a formula's parts stay few.
  auto isCapped = [](AffineExpr symbol) { return uncapped(Dim(symbol)).isSymbolic(); };
  if (!size.isSymbolic() || most <= 0 || !llvm::isInt<32>(most) || !isNonNegative(size) ||
      llvm::any_of(symbolsOf(size), isCapped))
    return {};
  AffineExpr expression = size.expression(nullptr);
  Facts &facts = Facts::about(expression);
  AffineExpr &symbol = facts.caps[{expression, most}];
  if (!symbol) {
    symbol = llvm::cast<LatheDialect>(facts.getDialect())->newSymbol();
    facts.beforeCap[symbol] = size;
  }
  return Dim(symbol);
}

Dim uncapped(const Dim &symbol) {
  AffineExpr expression = symbol.isSymbolic() ? symbol.expression(nullptr) : AffineExpr();
  return expression ? Facts::about(expression).beforeCap.lookup(expression) : Dim();
}

int64_t capOf(const Dim &symbol) {
  if (uncapped(symbol).isSymbolic())
    for (auto [cap, made] : Facts::about(symbol.expression(nullptr)).caps)
      if (Dim(made) == symbol)
        return cap.second;
  return kUnknown;
}

} // namespace lathe
