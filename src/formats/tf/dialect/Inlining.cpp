#include "formats/tf/dialect/Inlining.h"

#include "formats/tf/dialect/Dialect.h"
#include "formats/tf/graph/Graph.h"
#include "ir/dialect/Program.h"
#include "support/Limits.h"
#include "support/Refusal.h"

namespace lathe::tf {

int64_t inlinedWeight(mlir::ModuleOp module) {
  auto functions = llvm::to_vector(module.getOps<Function>());
  llvm::DenseMap<mlir::StringAttr, int> byName;
  std::vector<int> roots;
  for (auto [index, function] : llvm::enumerate(functions)) {
    byName[function.getSymNameAttr()] = index;
    if (function.isPublic())
      roots.push_back(index);
  }
  std::vector<int64_t> own(functions.size()), whole(functions.size());
  std::vector<SmallVector<int>> callees(functions.size());
  auto scan = [&](int caller) {
    auto note = [&](mlir::Attribute attribute) {
      if (mlir::FlatSymbolRefAttr name = calleeOf(attribute))
        if (auto found = byName.find(name.getAttr()); found != byName.end())
          callees[caller].push_back(found->second);
    };
    functions[caller].getBody().walk([&](mlir::Operation *op) {
      own[caller] += weightOf(op);
      if (auto call = dyn_cast<mlir::func::CallOp>(op))
        return note(call.getCalleeAttr());
      for (mlir::NamedAttribute attribute : op->getDiscardableAttrs()) {
        // Such attributes are hints, which name functions that are never called.
        if (attribute.getName().strref().starts_with("_"))
          continue;
        note(attribute.getValue());
        if (auto list = dyn_cast<mlir::ArrayAttr>(attribute.getValue()))
          llvm::for_each(list, note);
      }
    });
    return callees[caller];
  };
  auto sum = [&](int64_t total, ArrayRef<int> parts) {
    for (int part : parts)
      total += whole[part];
    if (total > limits::kOperations)
      refuseTooManyOperations();
    return total;
  };
  visitInOrder(
      roots, scan, [&](int caller) { whole[caller] = sum(own[caller], callees[caller]); },
      [](int) {});
  return sum(0, roots);
}

void refuseTooManyOperations() {
  refuse("the model has more than {0} operations once its calls are inlined", limits::kOperations);
}

} // namespace lathe::tf
