#include "format/Selection.h"

#include "ir/dialect/Program.h"
#include "ir/dialect/TensorName.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe {

Ints InputChoice::resolve(std::optional<IntsRef> declared) const {
  LATHE_REQUIRE(shape || declared,
                "the input {0} has no shape in the model\n"
                "note: give one, as in --input {1}=1x224x224x3",
                quoted(name), printable(name));
  if (!shape || !declared)
    return shape ? *shape : Ints(*declared);
  LATHE_REQUIRE(Spec::of(DType::F32, *shape).fits(Spec::of(DType::F32, *declared)),
                "the shape {0} does not fit the input {1}, which is {2}", shapeText(*shape),
                quoted(name), shapeText(*declared));
  Ints sizes = *shape;
  for (auto [size, own] : llvm::zip(sizes, *declared))
    size = size == kUnknown ? own : size;
  return sizes;
}

InputChoice Selection::input(StringRef name) const {
  for (const InputChoice &choice : inputs)
    if (isSameTensorName(choice.name, name))
      return choice;
  return {name.str(), std::nullopt};
}

std::vector<std::string> Selection::chooseSignatures(ArrayRef<std::string> keys) const {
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
                "note: choose with --signature",
                quotedList(keys));
  return keys;
}

} // namespace lathe
