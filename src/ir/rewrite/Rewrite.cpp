#include "ir/rewrite/Rewrite.h"

#include "ir/analysis/InferShapes.h"
#include "ir/dialect/Ops.h"
#include "ir/dialect/Program.h"
#include "ir/rewrite/Fold.h"
#include "ir/rewrite/RewriteSettled.h"
#include "support/Names.h"

namespace lathe {
namespace {

/// How often a replacement may itself be replaced, besides once for each op that it may move past.
/// Only rules that undo each other get this far.
constexpr int64_t kMaxGenerations = 1000;

bool isDead(mlir::Operation *op) {
  return op->use_empty() && !isa<VariableOp, Function>(op) && mlir::isOpTriviallyDead(op);
}

/// Whether all that a shape rule can learn of `value` is its static shape.
bool isPlain(Val value) {
  auto type = llvm::cast<mlir::RankedTensorType>(value.getType());
  return !type.getEncoding() && type.hasStaticShape();
}

/// A large program is not in the processor's cache. An op lies between its results and operands.
void prefetch(mlir::Operation *op) {
  for (int offset : {-16, 48, 112})
    __builtin_prefetch(op ? reinterpret_cast<char *>(op) + offset : nullptr);
}

class Sweep {
public:
  Sweep(Rule rule, bool isTyped, bool isSettled)
      : rule(rule), isTyped(isTyped), isSettled(isSettled) {}
  Sweep(const Sweep &) = delete;
  ~Sweep() {
    for (mlir::Operation *op : removed)
      op->destroy();
  }

  bool run(mlir::Operation *root) {
    visitRegions(root);
    return changed;
  }

private:
  void visitRegions(mlir::Operation *parent) {
    for (mlir::Region &region : parent->getRegions())
      for (mlir::Block &block : region)
        visitBlock(block);
    if (auto function = dyn_cast<Function>(parent))
      updateType(function);
  }

  void visitBlock(mlir::Block &block) {
    SmallVector<std::pair<mlir::Operation *, int64_t>> pending;
    std::optional<int64_t> length;
    for (mlir::Operation &original : llvm::make_early_inc_range(block)) {
      prefetch(original.getNextNode());
      for (pending.emplace_back(&original, 0); !pending.empty();) {
        auto [op, generation] = pending.pop_back_val();
        if (!op->getBlock())
          continue;
        if (generation > kMaxGenerations && !length)
          length = std::ssize(block.getOperations());
        if (length && generation > kMaxGenerations + *length)
          throw std::logic_error("the rewriting of " + kindOf(op) + " does not end");
        for (mlir::Operation *emitted : visit(op))
          pending.emplace_back(emitted, generation + 1);
      }
    }
  }

  /// Returns the ops that were emitted in place of `op`, last first.
  SmallVector<mlir::Operation *> visit(mlir::Operation *op) {
    if (op->getNumRegions() == 0 && isDead(op)) {
      remove(op);
      return {};
    }
    if (op->getNumRegions() > 0)
      visitRegions(op);
    if (!isa<LatheDialect>(op->getDialect()) ||
        (op->getNumResults() == 0 && op->hasTrait<mlir::OpTrait::IsTerminator>()))
      return {};

    mlir::Operation *previous = op->getPrevNode();
    Replacement replacement = findReplacement(op);
    SmallVector<mlir::Operation *> emitted;
    for (mlir::Operation *at = op->getPrevNode(); at != previous; at = at->getPrevNode())
      emitted.push_back(at);
    if (!replacement) {
      for (mlir::Operation *stray : emitted)
        stray->erase();
      return {};
    }
    if (replacement->size() != op->getNumResults())
      throw std::logic_error("a rewrite of " + kindOf(op) + " has the wrong number of results");
    for (auto [old, value] : llvm::zip(op->getResults(), *replacement)) {
      isTyped = isTyped && isPlain(old) && isPlain(value) && !value.spec().isTrackable();
      keepStaticSizes(old, value);
      old.replaceAllUsesWith(value);
    }
    changed = true;
    remove(op);
    return emitted;
  }

  Replacement findReplacement(mlir::Operation *op) {
    Emitter before(op);
    try {
      if (isSettled && !changed)
        return rule(op);
      isTyped = isTyped && llvm::all_of(op->getResults(), isPlain);
      if (!isTyped)
        refreshTypes(op);
      if (auto computation = dyn_cast<Computation>(op)) {
        if (Replacement folded = fold(computation))
          return folded;
        if (Replacement simpler = computation.simplify())
          return simpler;
      }
      return rule(op);
    } catch (const Refusal &refusal) {
      refuse("{0} {1}: {2}", kindOf(op), quoted(sourceName(op->getLoc())), refusal.what());
    }
  }

  static void keepStaticSizes(Val old, Val value) {
    if (old.getType() == value.getType())
      return;
    Spec before = Spec::of(old.getType()), after = Spec::of(value.getType());
    if (before.dtype != after.dtype || before.rank() != after.rank())
      throw std::logic_error(format("a rewrite of {0} turns {1} into {2}",
                                    kindOf(old.getDefiningOp()), typeText(before),
                                    typeText(after)));
    LATHE_REQUIRE(before.fits(after), "{0} {1}: a value of type {2} turns out to be {3}",
                  kindOf(old.getDefiningOp()), quoted(sourceName(old.getLoc())), typeText(before),
                  typeText(after));
    // Only a value of the same block is sure to exist just when the old one does.
    if (value.isStatic() || !value.getDefiningOp() ||
        value.getParentBlock() != old.getParentBlock())
      return;
    for (auto [dim, known] : llvm::zip(after.shape, before.shape))
      dim = known.isStatic() ? known : dim;
    value.setType(after.toType(value.getContext()));
  }

  /// Takes out `root` and all that only it used. They stay allocated, as `pending` may name them.
  void remove(mlir::Operation *root) {
    SmallVector<mlir::Operation *> work{root};
    while (!work.empty()) {
      mlir::Operation *op = work.pop_back_val();
      if (!op->getBlock() || (op != root && !isDead(op)))
        continue;
      op->walk([&](mlir::Operation *inner) {
        for (mlir::Value operand : inner->getOperands())
          if (mlir::Operation *source = operand.getDefiningOp(); source && !op->isAncestor(source))
            work.push_back(source);
      });
      op->dropAllReferences();
      op->remove();
      removed.push_back(op);
    }
  }

  Rule rule;
  /// Whether no type can improve yet, as no op so far has had symbols or given new integers.
  bool isTyped;
  bool isSettled, changed = false;
  std::vector<mlir::Operation *> removed;
};

} // namespace

bool rewrite(mlir::Operation *root, Rule rule) { return Sweep(rule, false, false).run(root); }

bool rewriteTyped(mlir::Operation *root, Rule rule) { return Sweep(rule, true, false).run(root); }

bool rewriteSettled(mlir::Operation *root, Rule rule) { return Sweep(rule, true, true).run(root); }

void eraseDeadOps(mlir::Operation *root) {
  for (mlir::Region &region : root->getRegions())
    for (mlir::Block &block : region)
      for (mlir::Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
        isDead(&op) ? op.erase() : eraseDeadOps(&op);
}

} // namespace lathe
