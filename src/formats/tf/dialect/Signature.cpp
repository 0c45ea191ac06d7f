#include "formats/tf/dialect/Signature.h"

namespace lathe::tf {
namespace {

struct Row {
  StringRef signature, ops;
};
constexpr Row kRows[] = {
#include "formats/tf/dialect/BridgeSignatures.def"
#include "formats/tf/dialect/Signatures.def"
};

/// Removes and gives what follows `mark`, if that is there.
StringRef takeAfter(StringRef &text, char mark) {
  auto [before, after] = text.split(mark);
  text = before;
  return after;
}

StringRef takeBefore(StringRef &text, char mark) {
  StringRef after = takeAfter(text, mark);
  return after.empty() ? after : std::exchange(text, after);
}

SmallVector<Argument, 0> parseArguments(StringRef list) {
  SmallVector<Argument, 0> arguments;
  for (StringRef text : llvm::split(list, ',')) {
    if ((text = text.trim()).empty())
      continue;
    Argument &argument = arguments.emplace_back();
    argument.name = takeBefore(text, ':');
    argument.count = takeBefore(text, '*');
    if (int64_t rank = 0; llvm::to_integer(takeAfter(text, '/'), rank))
      argument.rank = rank;
    argument.fallback = takeAfter(text, '=');
    argument.family = takeAfter(text, '(').rtrim(')');
    argument.isList = text.consume_back("...");
    argument.type = text;
  }
  return arguments;
}

Signature parseSignature(StringRef text) {
  Signature signature;
  llvm::SplitString(takeAfter(text, ';'), signature.attributes);
  auto [operands, results] = text.split("->");
  signature.operands = parseArguments(operands);
  signature.results = parseArguments(results);
  auto all = llvm::concat<Argument>(signature.operands, signature.results);
  for (Argument &argument : all)
    argument.fallback = (*llvm::find_if(all, [&](Argument &first) {
                          return first.type == argument.type;
                        })).fallback;
  return signature;
}

} // namespace

const llvm::StringMap<const Signature *> &knownSignatures() {
  static const auto kSignatures =
      llvm::map_to_vector<0>(kRows, [](const Row &row) { return parseSignature(row.signature); });
  static const auto kByName = [] {
    llvm::StringMap<const Signature *> byName;
    for (auto [row, signature] : llvm::zip(kRows, kSignatures))
      for (StringRef op : llvm::split(row.ops, ' '))
        byName[op] = &signature;
    return byName;
  }();
  return kByName;
}

} // namespace lathe::tf
