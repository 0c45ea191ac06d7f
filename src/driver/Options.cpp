#include "driver/Options.h"

#include "support/Limits.h"
#include "support/Names.h"

namespace lathe {

Ints parseShape(StringRef text) {
  std::string lower = text.lower();
  StringRef list = StringRef(lower).trim("()[] ");
  SmallVector<StringRef> items;
  if (list.consume_back(","); !list.empty())
    list.split(items, list.contains(',') ? ',' : 'x');
  Ints shape;
  for (StringRef item : items) {
    int64_t size = kUnknown;
    bool isOpen = llvm::is_contained({"?", "-1", "none"}, item.trim());
    if (!isOpen && (item.trim().getAsInteger(10, size) || !llvm::isUInt<31>(size)))
      throw UsageError(format("{0} is not a size, in the shape {1}\n"
                              "note: write it as 1x224x224x3, with ? for an unknown size",
                              quoted(item), quoted(text)));
    shape.push_back(size);
  }
  if (shape.size() > limits::kRank)
    throw UsageError(format("a shape may have {0} sizes at most", limits::kRank));
  return shape;
}

InputChoice parseInput(StringRef text) {
  auto [name, shape] = text.rsplit('=');
  if (name.empty())
    throw UsageError(format("--input takes NAME or NAME=SHAPE, and not {0}", quoted(text)));
  return {name.str(), text.contains('=') ? std::optional(parseShape(shape)) : std::nullopt};
}

StateEdge parseStateEdge(StringRef text) {
  auto [input, output] = text.split('=');
  if (input.empty() || output.empty())
    throw UsageError(format("--state takes IN=OUT, and not {0}", quoted(text)));
  return {input.str(), output.str()};
}

} // namespace lathe
