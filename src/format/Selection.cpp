#include "format/Selection.h"

#include "ir/dialect/Program.h"
#include "ir/dialect/TensorName.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe {

InputChoice choiceOf(const Selection &selection, StringRef name) {
  for (const InputChoice &choice : selection.inputs)
    if (isSameTensorName(choice.name, name))
      return choice;
  return {name.str(), std::nullopt};
}

std::vector<std::string> chooseSignatures(const Selection &selection, ArrayRef<std::string> keys) {
  const std::vector<std::string> &signatures = selection.signatures;
  for (const std::string &key : signatures)
    if (!llvm::is_contained(keys, key))
      refuseUnknownName("signature", key, keys);
  if (!signatures.empty())
    return signatures;
  if (llvm::is_contained(keys, kDefaultSignature))
    return {kDefaultSignature.str()};
  LATHE_REQUIRE(!keys.empty(), "the model has no signature");
  LATHE_REQUIRE(keys.size() == 1,
                "the model has several signatures and no default: {0}\n"
                "note: choose with --signature, or convert with --all-signatures",
                quotedList(keys));
  return keys;
}

} // namespace lathe
