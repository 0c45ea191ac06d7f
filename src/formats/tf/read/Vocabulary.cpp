#include "formats/tf/read/Vocabulary.h"

#include "formats/tf/read/Checkpoint.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/Support/Path.h"

namespace lathe::tf {

FileRef openAsset(StringRef model, StringRef name) {
  namespace path = llvm::sys::path;
  name = path::filename(name, path::Style::windows);
  for (StringRef folder : {"assets", ""}) {
    llvm::SmallString<128> place = path::parent_path(model);
    path::append(place, folder, name);
    if (llvm::sys::fs::exists(place))
      return openInModel(model, place.str().str(), "asset");
  }
  refuse("the file {0} is neither beside the model nor in its folder 'assets'", quoted(name));
}

/// Empty if the line has no such column.
static StringRef fieldOf(StringRef line, char delimiter, int64_t column) {
  if (column == VocabularyLayout::kWholeLine)
    return line.trim();
  for (StringRef field : llvm::split(line, delimiter))
    if (column-- == 0)
      return field.trim();
  return {};
}

Tensor readColumn(const MappedFile &file, const VocabularyLayout &layout, int64_t column,
                  DType dtype) {
  std::vector<int64_t> integers;
  std::vector<double> reals;
  int64_t count = 0;
  for (StringRef rest = file.bytes(), line; !rest.empty() && count != layout.size; ++count) {
    std::tie(line, rest) = rest.split('\n');
    if (column == VocabularyLayout::kLineNumber) {
      integers.push_back(static_cast<int64_t>(static_cast<uint64_t>(layout.offset) + count));
      continue;
    }
    StringRef field = fieldOf(line, layout.delimiter, column), digits = field;
    digits.consume_front("+");
    bool isNumber = isFloat(dtype) ? !field.empty() && llvm::to_float(field, reals.emplace_back())
                                   : llvm::to_integer(digits, integers.emplace_back(), 10) &&
                                         llvm::isIntN(bitWidth(dtype), integers.back());
    LATHE_REQUIRE(isNumber, "line {0} of {1} has {2} where {3} should be", count + 1,
                  quoted(file.path()), quoted(field.take_front(40)), nameOf(dtype));
  }
  LATHE_REQUIRE(!file.bytes().empty(), "{0} is empty", quoted(file.path()));
  LATHE_REQUIRE(count >= layout.size, "{0} has {1} lines, but its table needs {2}",
                quoted(file.path()), count, layout.size);
  return (reals.empty() ? Tensor::of<int64_t>(integers) : Tensor::of<double>(reals)).cast(dtype);
}

} // namespace lathe::tf
