#include "formats/torch/ops/Rows.h"

#include "formats/torch/Source.h"

namespace lathe::torch {
namespace {

constexpr std::pair<StringRef, StringRef> kDefaults[] = {
#include "formats/torch/ops/Defaults.def"
};

const llvm::StringMap<Row> &rows() {
  static const llvm::StringMap<Row> table = [] {
    llvm::StringMap<Row> byName;
    for (auto family : {controlRows, creationRows, elementwiseRows, imageRows, indexingRows,
                        layerRows, movementRows, recurrentRows, reductionRows, viewRows})
      for (const Row &row : family())
        for (StringRef name : llvm::split(row.names, ' '))
          byName.try_emplace(name, row);
    return byName;
  }();
  return table;
}

} // namespace

bool isInPlace(const Call &call) {
  StringRef op = call.op;
  return op.ends_with("__") ? op.starts_with("__i") : op.ends_with("_") && !call.overload.empty();
}

const Row *rowFor(const Call &call) {
  // An overload such as add.out writes to another argument than its first.
  for (const Argument &input : call.inputs)
    if (input.name == "out")
      return nullptr;
  StringRef op = call.op;
  auto found = rows().find(op);
  if (found == rows().end() && (isInPlace(call) ? op.consume_back("_") : op.consume_back("_copy")))
    found = rows().find(op);
  return found == rows().end() ? nullptr : &found->second;
}

StringRef defaultsText(StringRef op) {
  const auto *found = llvm::find_if(kDefaults, [&](const auto &row) { return row.first == op; });
  return found == std::end(kDefaults) ? "{}" : found->second;
}

void requireEvaluation(bool isTraining) {
  LATHE_REQUIRE(!isTraining,
                "it was exported in training mode; call eval() on the module, and export again");
}

std::vector<std::string> supportedOps() {
  std::vector<std::string> names(rows().keys().begin(), rows().keys().end());
  llvm::sort(names);
  return names;
}

} // namespace lathe::torch
