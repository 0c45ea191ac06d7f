#include "passes/legalize/Legalize.h"

#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/MergeEqualOps.h"
#include "passes/legalize/LimitRank.h"

namespace lathe {
namespace {

/// How often an op may come back, on the same type, among what it turned into. Sound routes do so
/// a few times, on fewer axes or with plainer attributes; two that undo each other never stop.
constexpr int kMaxReturns = 5;

/// An op that was replaced.
struct Ancestor {
  const Ancestor *parent, *root;
  std::string kind;
  DType dtype;
  /// Only for an op of the source program.
  Unsupported::Entry origin;
};

DType firstTypeOf(mlir::Operation *op) {
  return op->getNumOperands() > 0 ? Val(op->getOperand(0)).dtype() : DType::F32;
}

Vals computeAs(mlir::Operation *op, DType from, DType to) {
  Vals operands(op->getOperands());
  for (Val &x : operands)
    x = x.dtype() == from ? cast(x, to) : x;
  Vals results = reemit(op, operands);
  for (auto [y, old] : llvm::zip(results, Vals(op->getResults())))
    y = cast(y, old.dtype());
  return results;
}

Replacement follow(const Verdict &verdict, mlir::Operation *op) {
  auto computation = dyn_cast<Computation>(op);
  switch (verdict.kind) {
  case Verdict::Kind::Replace:
    return verdict.values;
  case Verdict::Kind::ComputeAs:
    return computeAs(op, verdict.from, verdict.to);
  case Verdict::Kind::Decompose:
    return computation ? computation.decompose() : Replacement();
  case Verdict::Kind::LimitRank:
    return computation ? limitRank(computation, verdict.rank) : Replacement();
  default:
    return {};
  }
}

std::string reasonOf(const Verdict &verdict) {
  return verdict.kind == Verdict::Kind::LimitRank
             ? format("it has more than {0} axes", verdict.rank)
             : verdict.reason;
}

class Legalizer {
public:
  explicit Legalizer(Judge judge) : judge(judge) {}

  Replacement visit(mlir::Operation *op) {
    // Each turn of a circle may branch, so following all its branches would take exponential time.
    if (!circling.empty() && circling.contains(rootOf(op)))
      return {};
    mlir::Operation *previous = op->getPrevNode();
    try {
      Verdict verdict = judge(op);
      if (verdict.kind == Verdict::Kind::Legal)
        return {};
      if (Replacement values = goesInCircles(op) ? Replacement() : follow(verdict, op)) {
        recordDescendants(op, previous);
        return values;
      }
      giveUp(op, reasonOf(verdict));
    } catch (const Refusal &refusal) {
      giveUp(op, refusal.what());
    }
    return {};
  }

  Unsupported unsupported;

private:
  const Ancestor *rootOf(mlir::Operation *op) const {
    const Ancestor *parent = parents.lookup(op);
    return parent && parent->root ? parent->root : parent;
  }

  bool goesInCircles(mlir::Operation *op) {
    std::string kind = kindOf(op);
    int returns = 0;
    for (const Ancestor *at = parents.lookup(op); at; at = at->parent)
      returns += at->kind == kind && at->dtype == firstTypeOf(op);
    if (returns >= kMaxReturns)
      circling.insert(rootOf(op));
    return returns >= kMaxReturns;
  }

  /// The ops between `previous` and `op` take the place of `op`.
  void recordDescendants(mlir::Operation *op, mlir::Operation *previous) {
    Ancestor &ancestor =
        ancestors.emplace_back(parents.lookup(op), rootOf(op), kindOf(op), firstTypeOf(op));
    if (!ancestor.parent)
      ancestor.origin = {ancestor.kind, sourceName(op->getLoc()), signatureText(op)};
    for (mlir::Operation *at = op->getPrevNode(); at != previous; at = at->getPrevNode())
      at->walk([&](mlir::Operation *descendant) { parents[descendant] = &ancestor; });
  }

  /// Lists the op of the source program that `op` is a part of.
  void giveUp(mlir::Operation *op, const std::string &reason) {
    const Ancestor *root = rootOf(op);
    if (!root) {
      unsupported.add(op, reason);
      return;
    }
    Unsupported::Entry entry = root->origin;
    entry.reason = root->kind == kindOf(op)
                       ? reason
                       : format("it needs {0} {1}{2}{3}", kindOf(op), signatureText(op),
                                reason.empty() ? "" : ": ", reason);
    unsupported.add(std::move(entry));
  }

  Judge judge;
  std::deque<Ancestor> ancestors;
  llvm::DenseSet<const Ancestor *> circling;
  /// `rewrite` frees none of these ops before it ends.
  llvm::DenseMap<mlir::Operation *, const Ancestor *> parents;
};

} // namespace

Unsupported legalize(mlir::ModuleOp program, Judge judge) {
  Legalizer legalizer(judge);
  eraseDeadOps(program);
  rewrite(program, [&](mlir::Operation *op) { return legalizer.visit(op); });
  if (legalizer.unsupported.empty())
    mergeEqualOpsAfterSweep(program);
  return std::move(legalizer.unsupported);
}

} // namespace lathe
