#include "format/read/Failures.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "tensor/Shape.h"

namespace lathe {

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
  llvm::DenseSet<const void *> listed;
  const Failure *first = nullptr;
  bool hasCustomOps = false;
  for (const Failure *failure : order) {
    bool isCovered = covered.contains(failure);
    if (failure->entry.kind.empty() || (failure->isMinor && isCovered) ||
        (failure->origin && !listed.insert(failure->origin).second))
      continue;
    list.add(failure->entry);
    first = first ? first : failure;
    hasCustomOps |= failure->isCustom;
    if (!isCovered && !failure->after.empty() && list.notes.size() < kMaxNotes)
      list.notes.push_back(format("to start after {0}, pass --input {1}",
                                  quoted(failure->entry.name), printable(failure->after)));
  }
  if (first && !first->before.empty())
    list.notes.push_back(format("to end before {0}, pass --output {1}", quoted(first->entry.name),
                                printable(first->before)));
  if (hasCustomOps)
    list.notes.emplace_back("--allow-custom-ops keeps custom ops in a TFLite output");
  list.refuseIfAny("conversion");
}

std::string inputArgument(StringRef name, std::optional<IntsRef> shape) {
  return name.str() + "=" + (!shape ? "SHAPE" : shape->empty() ? "" : shapeText(*shape));
}

} // namespace lathe
