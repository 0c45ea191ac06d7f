// It merges what MLIR's CSE would, but hashes an op once where that does so three times or more,
// and looks at an op that it finds only if the whole hash agrees.
#include "passes/MergeEqualOps.h"

#include "ir/rewrite/Rewrite.h"
#include "llvm/Support/xxhash.h"

namespace lathe {
namespace {

struct Hashed {
  mlir::Operation *op;
  unsigned hash;
};

Hashed hashed(mlir::Operation *op) {
  SmallVector<const void *, 16> words = {op->getName().getAsOpaquePointer(),
                                         op->getRawDictionaryAttrs().getAsOpaquePointer()};
  for (mlir::Value operand : op->getOperands())
    words.push_back(operand.getAsOpaquePointer());
  for (mlir::Value result : op->getResults())
    words.push_back(result.getType().getAsOpaquePointer());
  uint64_t hash =
      llvm::xxh3_64bits({reinterpret_cast<const uint8_t *>(words.data()), words.size_in_bytes()});
  return {op, static_cast<unsigned>(hash ^ op->hashProperties())};
}

struct Equivalence {
  using Pointers = llvm::DenseMapInfo<mlir::Operation *>;
  static Hashed getEmptyKey() { return {Pointers::getEmptyKey(), 0}; }
  static Hashed getTombstoneKey() { return {Pointers::getTombstoneKey(), 0}; }
  static unsigned getHashValue(Hashed key) { return key.hash; }
  static bool isOp(Hashed key) {
    return key.op != getEmptyKey().op && key.op != getTombstoneKey().op;
  }
  static bool isEqual(Hashed a, Hashed b) {
    return a.op == b.op || (a.hash == b.hash && isOp(a) && isOp(b) &&
                            mlir::OperationEquivalence::isEquivalentTo(
                                a.op, b.op, mlir::OperationEquivalence::IgnoreLocations));
  }
};

using Known = llvm::DenseSet<Hashed, Equivalence>;

bool mayWrite(mlir::Operation *op) {
  auto effects = mlir::getEffectsRecursively(op);
  return !effects || llvm::any_of(*effects, [](const auto &effect) {
    return isa<mlir::MemoryEffects::Write>(effect.getEffect());
  });
}

/// Takes the symbols out of types, so that equal ops have equal ones, and leaves the later of two
/// equal ops unused.
class Merger {
public:
  explicit Merger(mlir::Operation *root) {
    Known known;
    visitRegions(root, known);
    if (hasUnused)
      eraseDeadOps(root);
  }

  bool hadSymbols = false;

private:
  void visitRegions(mlir::Operation *parent, Known &outer) {
    bool isIsolated = parent->hasTrait<mlir::OpTrait::IsIsolatedFromAbove>();
    for (mlir::Region &region : parent->getRegions())
      for (mlir::Block &block : region) {
        // The symbols of a function's arguments are given, not derived.
        if (!isa<mlir::func::FuncOp>(parent))
          forgetSymbolsOf(block.getArguments());
        Known own;
        for (Hashed inner : visitBlock(block, isIsolated ? own : outer))
          if (!isIsolated)
            outer.erase(inner);
      }
  }

  /// Returns what it has added to `known`.
  std::vector<Hashed> visitBlock(mlir::Block &block, Known &known) {
    std::vector<Hashed> added;
    Known readsSinceWrite;
    for (mlir::Operation &op : block) {
      forgetSymbolsOf(op.getResults());
      if (op.getNumRegions() > 0)
        visitRegions(&op, known);
      if (op.use_empty() && mlir::isOpTriviallyDead(&op)) {
        hasUnused = true;
      } else if (op.getNumResults() > 0 && mlir::isMemoryEffectFree(&op)) {
        if (Hashed key = hashed(&op); isFirst(key, known))
          added.push_back(key);
      } else if (mlir::hasSingleEffect<mlir::MemoryEffects::Read>(&op)) {
        isFirst(hashed(&op), readsSinceWrite);
      } else if (!readsSinceWrite.empty() && mayWrite(&op)) {
        readsSinceWrite.clear();
      }
    }
    return added;
  }

  /// If not, the first takes its place.
  bool isFirst(Hashed key, Known &known) {
    auto [first, isNew] = known.insert(key);
    if (isNew)
      return true;
    key.op->replaceAllUsesWith(first->op);
    if (isa<mlir::UnknownLoc>(first->op->getLoc()))
      first->op->setLoc(key.op->getLoc());
    hasUnused = true;
    return false;
  }

  template <typename Values> void forgetSymbolsOf(Values values) {
    for (mlir::Value value : values)
      if (auto type = llvm::cast<mlir::RankedTensorType>(value.getType()); type.getEncoding()) {
        value.setType(type.dropEncoding());
        hadSymbols = true;
      }
  }

  bool hasUnused = false;
};

} // namespace

void mergeEqualOps(mlir::Operation *root) {
  Merger merged(root);
  inferShapes(root);
}

void mergeEqualOpsAfterSweep(mlir::Operation *root) {
  if (Merger(root).hadSymbols)
    inferShapes(root);
}

} // namespace lathe
