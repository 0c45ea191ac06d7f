// Calls of functions, which the walk inlines, and of StableHLO modules.
#include "formats/hlo/Format.h"
#include "formats/tf/lower/Carrier.h"

namespace lathe::tf {

static Items lowerModuleCall(Visit &visit) {
  Node node = visit.node();
  std::optional<StringRef> inFile = visit.walk.textInFile(visit.op->getAttr("module"));
  Bookmark start;
  Vals results = hlo::emitModuleCall(inFile ? *inFile : node.text("module"),
                                     inFile ? visit.walk.module.file : nullptr, visit.tensors(),
                                     node.texts("platforms"));
  visit.walk.module.budget.spendOnHidden(start.count());
  return {results.begin(), results.end()};
}

void addCallOps(Handlers &table) {
  using enum Handler::Kind;
  for (StringRef kind :
       {"PartitionedCall", "StatefulPartitionedCall", "LegacyCall", "BatchFunction"})
    table[kind] = {.kind = Routes, .callee = "f"};
  table["func.call"] = {.kind = Routes, .callee = "callee"};
  table["XlaCallModule"] = {Computes, lowerModuleCall};
}

} // namespace lathe::tf
