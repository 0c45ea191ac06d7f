#include "format/read/Failures.h"

#include "format/CutOffer.h"
#include "ir/dialect/Program.h"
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

static std::string forShell(StringRef word) {
  auto isPlain = [](char c) { return llvm::isAlnum(c) || StringRef("_./:=-").contains(c); };
  std::string text = printable(word);
  if (llvm::all_of(text, isPlain))
    return text;
  return "'" + llvm::join(llvm::split(text, '\''), R"('\'')") + "'";
}

static std::string flagsOf(const Selection &part) {
  std::vector<std::string> flags;
  for (const std::string &tag : part.tags)
    flags.push_back("--tag " + forShell(tag));
  for (const std::string &key : part.signatures)
    if (key != kDefaultSignature)
      flags.push_back("--signature " + forShell(key));
  for (const InputChoice &input : part.inputs) {
    std::optional<Ints> shape;
    if (input.shape)
      shape.emplace(input.shape->begin(), input.shape->end());
    flags.push_back("--input " + forShell(shape ? inputArgument(input.name, *shape) : input.name));
  }
  for (const std::string &output : part.outputs)
    flags.push_back("--output " + forShell(output));
  return llvm::join(flags, " ");
}

void refuseIfAny(const Failure *needed, const std::optional<Selection> &behindText) {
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
  if (!behindText)
    return list.refuseIfAny("conversion");
  std::string flags = flagsOf(*behindText);
  list.notes = {"to do without the strings, pass " + flags};
  try {
    list.refuseIfAny("conversion");
  } catch (const UnsupportedOps &refusal) {
    throw CutOffer(refusal, *behindText, flags);
  }
}

std::string inputArgument(StringRef name, std::optional<IntsRef> shape) {
  return name.str() + "=" + (!shape ? "SHAPE" : shape->empty() ? "" : shapeText(*shape));
}

} // namespace lathe
