#include "samples/Tables.h"

#include "samples/decode/Csv.h"
#include "support/Counts.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/Support/Format.h"

namespace lathe::samples {
namespace {

std::string namesOf(ArrayRef<Column> columns) {
  return quotedList(llvm::map_to_vector(columns, [](const Column &column) {
    return column.name.empty() ? std::to_string(column.number) : column.name;
  }));
}

/// `sample` with an unknown size filled in, if each of `rows` rows of `width` is the whole of it,
/// or of its last axes. Only with `mayBeSeries` does one column fill axes of any size.
std::optional<Ints> fitRows(Ints sample, int64_t rows, int64_t width, bool mayBeSeries) {
  int64_t axis = sample.size(), filled = 1;
  while (axis > 0 && sample[axis - 1] != kUnknown && filled * sample[axis - 1] <= width)
    filled *= sample[--axis];
  Ints outer(IntsRef(sample).take_front(axis));
  llvm::erase(outer, 1);
  bool isOpen = outer == Ints{kUnknown};
  if (isOpen && filled == 1 && width > 1 && axis == std::ssize(sample))
    sample.back() = width;
  else if (filled != width || (axis == std::ssize(sample) && axis > 0 && !mayBeSeries))
    return std::nullopt;
  else if (isOpen)
    *llvm::find(sample, kUnknown) = rows;
  return llvm::is_contained(sample, kUnknown) ? std::nullopt : std::optional(sample);
}

Tensor fitColumns(std::vector<Column> columns, const Input &input) {
  bool isAlone = columns.size() == 1;
  // Names and dates are passed over, but a column that has any number must have only numbers.
  std::string text;
  for (const Column &column : columns) {
    LATHE_REQUIRE(column.fault.empty() || (column.isText() && !isAlone), "{0}", column.fault);
    text = text.empty() ? column.fault : text;
  }
  llvm::erase_if(columns, std::mem_fn(&Column::isText));
  LATHE_REQUIRE(!columns.empty(), "it has no column of numbers");

  Ints sizes = input.spec.sizes();
  int64_t rows = columns[0].values.size(), width = columns.size();
  bool hasBatch = sizes.size() > 1 || (width == 1 && sizes == Ints{kUnknown});
  std::optional<Ints> sample =
      llvm::is_contained(sizes, 0)
          ? std::nullopt
          : fitRows(Ints(IntsRef(sizes).drop_front(hasBatch)), rows, width, isAlone);
  LATHE_REQUIRE(sample, "it has {0} of numbers, and {1}\nnote: those are {2}\nnote: {3}",
                counted(width, "column"), input.text(), namesOf(columns),
                text.empty() ? "a row must hold the input's values and no others, such as a label"
                             : text);
  int64_t rowsEach = elementCount(*sample) / width;
  LATHE_REQUIRE(rows % rowsEach == 0, "it has {0}, and {1}, which takes {2} at a time",
                counted(rows, "row"), input.text(), rowsEach);

  Tensor table = Tensor::empty(DType::F64, {rows, width});
  for (auto [index, column] : llvm::enumerate(columns))
    table.slice(1, index, 1)
        .assign(Tensor::of<double>(std::exchange(column.values, {}), {rows, 1}));
  Tensor held = input.holding(table);
  if (isFloat(held.dtype()))
    for (auto [x, kept] : llvm::zip(table.values<double>(), held.toVector<double>()))
      LATHE_REQUIRE(std::isfinite(kept), "it has the value {0}, and {1}", llvm::format("%g", x),
                    input.text());
  return held.reshape(join(Ints{rows / rowsEach}, *sample));
}

} // namespace

Tensors readTable(StringRef bytes, ArrayRef<Input> inputs) {
  std::vector<Column> columns = decodeCsv(bytes);
  if (inputs.size() == 1)
    return {fitColumns(std::move(columns), inputs[0])};
  llvm::StringMap<SmallVector<const Column *, 1>> byName;
  for (const Column &column : columns)
    byName[bareName(column.name)].push_back(&column);
  Tensors tables;
  for (const Input &input : inputs) {
    ArrayRef<const Column *> own = byName[bareName(input.name)];
    LATHE_REQUIRE(own.size() == 1,
                  "the model has several inputs, and it has no one column for {0}\n"
                  "note: its columns are {1}\nnote: to give each input a file, write NAME=PATH",
                  quoted(input.name), namesOf(columns));
    tables.push_back(fitColumns({*own[0]}, input));
  }
  return tables;
}

} // namespace lathe::samples
