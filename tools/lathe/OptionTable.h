// The options by name, for the command line and for Python. Each has one row.
#pragma once

#include "lathe/Compare.h"
#include "support/LLVM.h"

namespace lathe {

/// Takes a value into the options that its table was made for, or throws a UsageError.
template <typename... Value> using Take = std::function<void(Value...)>;

struct Option {
  /// The flag, as in "--input", and what the help shows for its value.
  std::string flag, value, help;
  std::variant<Take<>, Take<double>, Take<std::string>, Take<InputChoice>, Take<StateEdge>> take;
  bool repeats = false;
};

/// Values must be taken in the order of the rows.
std::vector<Option> optionTable(ModelOptions &options);
std::vector<Option> optionTable(ConvertOptions &options);
std::vector<Option> optionTable(RunOptions &options);
std::vector<Option> optionTable(CompareOptions &options);
/// --inputs, and how its files are read.
std::vector<Option> optionTable(SampleFiles &files);

/// "1x224x224x3" or "1,224,224,3", with ?, -1 or None for an unknown size, and nothing for a
/// scalar.
std::vector<int64_t> parseShape(StringRef text);

} // namespace lathe
