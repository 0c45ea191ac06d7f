#include "formats/tf/lower/Failures.h"

#include "formats/tf/dialect/Dialect.h"
#include "ir/dialect/Program.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::tf {

const Failure *Failures::merge(ArrayRef<const Failure *> causes) {
  llvm::SmallSetVector<const Failure *, 2> distinct(causes.begin(), causes.end());
  distinct.remove(nullptr);
  if (distinct.size() <= 1)
    return distinct.empty() ? nullptr : distinct.front();
  return add({.causes = distinct.takeVector()});
}

/// `root` and all its causes, each after its own.
static llvm::SetVector<const Failure *> inOrder(const Failure *root) {
  llvm::SetVector<const Failure *> order;
  SmallVector<std::pair<const Failure *, size_t>> path{{root, 0}};
  while (!path.empty()) {
    auto &[failure, next] = path.back();
    if (next == failure->causes.size())
      order.insert(path.pop_back_val().first);
    else if (const Failure *cause = failure->causes[next++]; !order.contains(cause))
      path.emplace_back(cause, 0);
  }
  return order;
}

void refuseIfAny(const Failure *needed) {
  constexpr size_t kMaxNotes = 3;
  if (!needed)
    return;
  llvm::SetVector<const Failure *> order = inOrder(needed);
  // A cut after an op also removes all that failed before it.
  llvm::DenseSet<const Failure *> covered;
  for (const Failure *failure : llvm::reverse(order))
    if (!failure->entry.kind.empty() || covered.contains(failure))
      covered.insert_range(failure->causes);

  Unsupported list;
  llvm::DenseSet<mlir::Operation *> listed;
  for (const Failure *failure : order) {
    bool isCovered = covered.contains(failure);
    if (failure->entry.kind.empty() || (failure->isMinor && isCovered) ||
        (failure->op && !listed.insert(failure->op).second))
      continue;
    list.add(failure->entry);
    if (!isCovered && !failure->cut.empty() && list.notes.size() < kMaxNotes)
      list.notes.push_back(format("to start after {0}, pass --input {1}",
                                  quoted(failure->entry.name), printable(failure->cut)));
  }
  list.refuseIfAny("conversion");
}

std::string declaredText(mlir::Type type) {
  mlir::Type element = plainElementType(type);
  std::optional<DType> dtype = toDType(element);
  std::string name = dtype ? nameOf(*dtype).str() : format("{0}", element);
  StringRef word = name;
  word.consume_front("!tf_type.");
  word = word.split('<').first;
  auto ranked = dyn_cast<mlir::RankedTensorType>(type);
  return ranked && dtype ? shapeText(ranked.getShape()) + " " + word.str() : word.str();
}

std::string cutAt(mlir::Operation *op) {
  if (!op->getLoc()->findInstanceOf<mlir::NameLoc>())
    return "";
  for (mlir::OpResult result : op->getResults()) {
    if (result.use_empty() || !toDType(plainElementType(result.getType())))
      continue;
    std::string name = sourceName(op->getLoc());
    if (result.getResultNumber() > 0)
      name += format(":{0}", result.getResultNumber());
    auto ranked = dyn_cast<mlir::RankedTensorType>(result.getType());
    return name + "=" + (!ranked ? "SHAPE" : ranked.getRank() ? shapeText(ranked.getShape()) : "");
  }
  return "";
}

} // namespace lathe::tf
