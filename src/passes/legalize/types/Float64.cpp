#include "passes/legalize/types/Float64.h"

#include "ir/analysis/Match.h"
#include "ir/build/Build.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/dialect/Program.h"
#include "ir/rewrite/Rewrite.h"
#include "mlir/IR/Iterators.h"
#include "passes/legalize/types/ComputeInFloat32.h"
#include "passes/legalize/types/Float64Bits.h"
#include "passes/legalize/types/Origins.h"
#include "passes/legalize/types/Ratios.h"

namespace lathe {
namespace {

bool keepsInput(mlir::Operation *op, Float64Support support) {
  bool isStored = support == Float64Support::Stores;
  if (auto conversion = dyn_cast<CastOp>(op))
    return (isStored && conversion.getTo() != DType::U64) || isFloat(partOf(conversion.getTo()));
  if (isa<BitcastOp, CustomOp, AssignOp, mlir::func::ReturnOp>(op))
    return isStored;
  return !isa<Computation>(op) || onlyMovesElements(op) || computes(op, {Unary::Real, Unary::Imag});
}

/// Whether a last digit of the operands may tip the result.
bool decides(mlir::Operation *op, Float64Support support) {
  if (auto conversion = dyn_cast<CastOp>(op)) {
    bool isUncomputed =
        support == Float64Support::Stores &&
        llvm::isa_and_present<CastOp, BitcastOp>(conversion.getInput().getDefiningOp());
    return isInteger(conversion.getTo()) && !isUncomputed;
  }
  if (auto single = dyn_cast<UnaryOp>(op))
    return isRounding(single.getFunction());
  return (isa<BinaryOp>(op) && isDiscontinuous(op)) || op->hasTrait<Orders>();
}

/// Whether `op` adds up terms that may have both signs.
bool addsOpposites(mlir::Operation *op, Ranges &ranges) {
  auto isConstant = [](Val x) { return x.splat() || x.constant(); };
  bool adds = llvm::is_contained({Combiner::Sum, Combiner::Mean}, combinerOf(op)) ||
              (computes(op, Binary::Add) && llvm::none_of(op->getOperands(), isConstant)) ||
              op->hasTrait<SumsProducts>() || isa<FftOp>(op);
  return adds && llvm::any_of(op->getOperands(),
                              [&](Val x) { return !isInteger(x.dtype()) && ranges.of(x).low < 0; });
}

/// What a program's ops need of their float64 operands.
class Needs {
public:
  Needs(mlir::ModuleOp program, Float64Support support)
      : support(support), origins(program, ranges) {}

  bool readsInput(mlir::Operation *op) const { return origins.ofOperands(op) == Origin::Input; }

  /// Whether digits that float32 lacks may decide the first ones of the result.
  bool magnifiesLostDigits(mlir::Operation *op) {
    // An infinite bound says only that a divisor may be 0.
    auto hasGrown = [&](Val x) {
      return x.dtype() == DType::F64 && !x.constant() && !ranges.of(x).mayBeInfinite() &&
             ranges.of(x).peak() > kLargestExact;
    };
    Origin origin = origins.ofOperands(op);
    return (origin == Origin::WideIntegers ||
            (origin == Origin::SmallIntegers && llvm::any_of(op->getOperands(), hasGrown))) &&
           (decides(op, support) || isPeriodic(op) || isa<SoftmaxOp>(op) || mayCancel(op) ||
            addsOpposites(op, ranges));
  }

  /// The same, or whether float32 may round small integers' quotients to the other side.
  bool gainsFromAllDigits(mlir::Operation *op) {
    return magnifiesLostDigits(op) ||
           (origins.ofOperands(op) == Origin::SmallIntegers && decides(op, support));
  }

private:
  Float64Support support;
  Ranges ranges;
  Origins origins;
};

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
  struct Step {
    mlir::Operation *op;
    bool readsInput, needsAllDigits;
  };
  Needs needs(program, Float64Support::Stores);
  SmallVector<Step> ops;
  program.walk([&](mlir::Operation *op) {
    auto isWide = [](Val x) { return x.dtype() == DType::F64; };
    if (llvm::any_of(op->getOperands(), isWide) || llvm::any_of(op->getResults(), isWide))
      ops.push_back({op, needs.readsInput(op), needs.gainsFromAllDigits(op)});
  });
  // `rewrite` would drop the numerators that are emitted for later ops.
  Ratios ratios;
  Float64Bits bits;
  for (auto [op, readsInput, needsAllDigits] : ops) {
    Emitter before(op);
    Replacement results = readsInput ? testedByBits(op) : ratios.replace(op, needsAllDigits);
    if (results)
      bits.noteStandIn(results->front(), op->getResult(0));
    else if (needsAllDigits)
      results = bits.replace(op);
    if (results)
      op->replaceAllUsesWith(results->values());
  }
  if (ops.empty())
    return;
  eraseDeadOps(program);
  inferShapes(program);
}

Unsupported findLossyFloat64(mlir::ModuleOp program, Float64Support support) {
  eraseDeadOps(program);
  Needs needs(program, support);
  llvm::DenseSet<mlir::Operation *> unwritten = findUnwritten(program);
  Unsupported lossy;
  program.walk([&](mlir::Operation *op) {
    if (unwritten.contains(op))
      return;
    if (needs.readsInput(op) && !keepsInput(op, support))
      lossy.add(op, "float32 would lose digits of an input");
    else if (needs.magnifiesLostDigits(op))
      lossy.add(op, "it depends on digits of large numbers that float32 would lose");
  });
  return lossy;
}

} // namespace lathe
