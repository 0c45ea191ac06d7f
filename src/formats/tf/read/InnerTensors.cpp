#include "formats/tf/read/InnerTensors.h"

#include "formats/tf/dialect/Dialect.h"
#include "formats/tf/dialect/Inlining.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::tf {

InnerTensors::InnerTensors(Function function) : symbols(function->getParentOp()) {
  // It refuses what is too large before any of it is copied.
  inlinedWeight(function->getParentOfType<mlir::ModuleOp>());
  for (mlir::Operation &op : llvm::make_early_inc_range(function.front().without_terminator()))
    expand(&op, "", 0);
}

void InnerTensors::expand(mlir::Operation *op, const std::string &path, int depth) {
  std::string name = sourceName(op->getLoc());
  LATHE_REQUIRE(depth <= limits::kNesting && ++count <= limits::kOperations,
                "the calls at {0} are recursive, or nested too deeply", quoted(name));
  Match match{op->getResults(), path + name};
  StringRef kind = op->getName().stripDialect();
  bool isCall = kind.ends_with("PartitionedCall") || kind == "LegacyCall" || kind == "call";
  mlir::FlatSymbolRefAttr symbol = calleeOf(op->getAttr(kind == "call" ? "callee" : "f"));
  if (auto callee = isCall && symbol ? symbols.lookup<Function>(symbol.getValue()) : nullptr) {
    LATHE_REQUIRE(callee.getBody().hasOneBlock() && !callee->isAncestor(op) &&
                      callee.getNumArguments() == op->getNumOperands() &&
                      callee.getNumResults() == op->getNumResults(),
                  "the call {0} does not fit its function", quoted(name));
    mlir::IRMapping mapping;
    mapping.map(callee.getArguments(), op->getOperands());
    mlir::OpBuilder builder(op);
    SmallVector<mlir::Operation *> copies;
    for (mlir::Operation &inner : callee.front())
      copies.push_back(builder.clone(inner, mapping));
    mlir::Operation *end = copies.pop_back_val();
    for (mlir::Operation *copy : copies)
      expand(copy, match.path + "/", depth + 1);
    match.results = end->getOperands();
    op->replaceAllUsesWith(match.results);
    end->erase();
    op->erase();
  }
  matches[name].push_back(match);
  if (!path.empty())
    matches[match.path].push_back(match);
}

mlir::Value InnerTensors::find(StringRef name) const {
  unsigned port = 0;
  if (auto [front, back] = name.rsplit(':'); llvm::to_integer(back, port, 10))
    name = front;
  auto found = matches.find(name);
  if (found == matches.end())
    return {};
  ArrayRef<Match> all = found->second;
  const auto *exact = llvm::find_if(all, [&](const Match &match) { return match.path == name; });
  LATHE_REQUIRE(all.size() == 1 || exact != all.end(), "several tensors are named {0}: {1}",
                quoted(name),
                quotedList(llvm::map_to_vector(all, [](const Match &each) { return each.path; })));
  const Match &match = exact == all.end() ? all[0] : *exact;
  return port < match.results.size() ? match.results[port] : nullptr;
}

std::vector<std::string> InnerTensors::names() const {
  auto keys = llvm::make_first_range(matches);
  return {keys.begin(), keys.end()};
}

} // namespace lathe::tf
