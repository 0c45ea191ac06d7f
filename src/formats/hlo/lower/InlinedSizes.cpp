#include "formats/hlo/lower/InlinedSizes.h"

#include "support/Limits.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::hlo {
namespace {

/// A function whose size is being summed.
struct Sum {
  Sum(Function function, const llvm::StringMap<Function> &functions) : function(function) {
    auto note = [&](mlir::Attribute attribute) {
      if (auto name = llvm::dyn_cast_if_present<mlir::FlatSymbolRefAttr>(attribute))
        if (Function callee = functions.lookup(name.getValue()))
          callees.push_back(callee);
    };
    function.getBody().walk([&](mlir::Operation *op) {
      ++size;
      note(op->getAttr(isa<mlir::func::CallOp>(op) ? "callee" : "decomposition"));
      if (auto list = op->getAttrOfType<mlir::ArrayAttr>("called_computations"))
        llvm::for_each(list, note);
    });
  }

  Function function;
  int64_t size = 0;
  /// One for each call that is not yet counted.
  SmallVector<Function, 2> callees;
};

} // namespace

void InlinedSizes::check(Function root, const llvm::StringMap<Function> &functions) {
  if (sizes.contains(root))
    return;
  std::vector<Sum> stack{{root, functions}};
  llvm::DenseSet<Function> entered{root};
  while (!stack.empty()) {
    Sum &top = stack.back();
    LATHE_REQUIRE(top.size <= limits::kOperations,
                  "the model has more than {0} operations once its calls are inlined",
                  limits::kOperations);
    if (top.callees.empty()) {
      sizes[top.function] = top.size;
      stack.pop_back();
    } else if (auto known = sizes.find(top.callees.back()); known != sizes.end()) {
      top.size += known->second;
      top.callees.pop_back();
    } else {
      Function callee = top.callees.back();
      LATHE_REQUIRE(entered.insert(callee).second, "a function calls itself: {0}",
                    quoted(callee.getName()));
      stack.emplace_back(callee, functions);
    }
  }
}

} // namespace lathe::hlo
