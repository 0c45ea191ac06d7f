#include "passes/legalize/types/Float64.h"

#include "ir/build/Build.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/dialect/Program.h"
#include "ir/rewrite/Rewrite.h"
#include "mlir/IR/Iterators.h"
#include "passes/legalize/types/ComputeInFloat32.h"
#include "passes/legalize/types/Origins.h"
#include "passes/legalize/types/Ratios.h"

namespace lathe {
namespace {

/// An int64 that is in the order of `x`, with one value for both zeros, and NaN beyond infinity.
Val orderedBits(Val x) {
  Val bits = bitcast(x, DType::I64);
  return select(less(bits, 0), INT64_MIN - bits, bits);
}

Val testedByBits(mlir::Operation *op) {
  constexpr auto kInfiniteBits = std::bit_cast<int64_t>(kInfinity);
  auto beyond = [&](Binary test, Val bits) { return binary(test, abs(bits), kInfiniteBits); };
  if (!isa<UnaryOp, BinaryOp>(op) || Val(op->getOperand(0)).dtype() != DType::F64 ||
      Val(op->getResult(0)).dtype() != DType::Bool)
    return {};
  Val x = orderedBits(op->getOperand(0));
  if (auto test = dyn_cast<UnaryOp>(op))
    return beyond(test.getFunction() == Unary::IsNan   ? Binary::Greater
                  : test.getFunction() == Unary::IsInf ? Binary::Equal
                                                       : Binary::Less,
                  x);
  Val y = orderedBits(op->getOperand(1));
  Val hasNan = beyond(Binary::Greater, x) | beyond(Binary::Greater, y);
  Binary function = llvm::cast<BinaryOp>(op).getFunction();
  return function == Binary::NotEqual ? notEqual(x, y) | hasNan : binary(function, x, y) & ~hasNan;
}

bool keepsInput(mlir::Operation *op, Float64Support support) {
  bool isStored = support == Float64Support::Stores;
  if (auto conversion = dyn_cast<CastOp>(op))
    return (isStored && conversion.getTo() != DType::U64) || isFloat(partOf(conversion.getTo()));
  if (auto part = dyn_cast<UnaryOp>(op))
    return part.getFunction() == Unary::Real || part.getFunction() == Unary::Imag;
  if (isa<BitcastOp, CustomOp, AssignOp, mlir::func::ReturnOp>(op))
    return isStored;
  return !isa<Computation>(op) || onlyMovesElements(op);
}

/// Whether the last digits of the operands may decide the first ones of the result.
bool magnifies(mlir::Operation *op, Float64Support support) {
  if (auto conversion = dyn_cast<CastOp>(op)) {
    bool isUncomputed =
        support == Float64Support::Stores && conversion.getInput().getDefiningOp<CastOp>();
    return isInteger(conversion.getTo()) && !isUncomputed;
  }
  using enum Unary;
  if (auto single = dyn_cast<UnaryOp>(op))
    return llvm::is_contained({Floor, Ceil, Round, RoundAway}, single.getFunction());
  return (isa<BinaryOp>(op) && isDiscontinuous(op)) || mayCancel(op);
}

/// The operators that are written as the source has them, and the ops that only spell those out.
llvm::DenseSet<mlir::Operation *> findUnwritten(mlir::ModuleOp program) {
  llvm::DenseSet<mlir::Operation *> found;
  auto isUnwritten = [&](mlir::OpOperand &use) {
    auto kept = dyn_cast<KeptOp>(use.getOwner());
    return kept ? use.getOperandNumber() >= kept.getArity() : found.contains(use.getOwner());
  };
  program.walk<mlir::WalkOrder::PreOrder, mlir::ReverseIterator>([&](Computation op) {
    if (isa<KeptOp>(op) || llvm::all_of(op->getUses(), isUnwritten))
      found.insert(op);
  });
  return found;
}

} // namespace

void replaceFloat64ByIntegers(mlir::ModuleOp program) {
  Origins origins(program);
  SmallVector<std::pair<mlir::Operation *, Origin>> ops;
  program.walk([&](mlir::Operation *op) {
    auto isWide = [](Val x) { return x.dtype() == DType::F64; };
    if (llvm::any_of(op->getOperands(), isWide) || llvm::any_of(op->getResults(), isWide))
      ops.emplace_back(op, origins.ofOperands(op).second);
  });
  // `rewrite` would drop the numerators that are emitted for later ops.
  Ratios ratios;
  for (auto [op, origin] : ops) {
    Emitter before(op);
    if (Replacement results = origin == Origin::Input ? testedByBits(op) : ratios.replace(op))
      op->replaceAllUsesWith(results->values());
  }
  if (ops.empty())
    return;
  eraseDeadOps(program);
  inferShapes(program);
}

Unsupported findLossyFloat64(mlir::ModuleOp program, Float64Support support) {
  eraseDeadOps(program);
  Origins origins(program);
  llvm::DenseSet<mlir::Operation *> unwritten = findUnwritten(program);
  Unsupported lossy;
  program.walk([&](mlir::Operation *op) {
    if (unwritten.contains(op))
      return;
    auto [least, most] = origins.ofOperands(op);
    if (most == Origin::Input && !keepsInput(op, support))
      lossy.add(op, "float32 would lose digits of an input");
    else if (most != Origin::Input && least == Origin::WideIntegers && magnifies(op, support))
      lossy.add(op, "it depends on digits of integers that float32 would lose");
  });
  return lossy;
}

} // namespace lathe
