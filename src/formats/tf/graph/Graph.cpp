#include "formats/tf/graph/Graph.h"

namespace lathe::tf {

void visitInOrder(std::vector<int> &roots, function_ref<SmallVector<int>(int)> needs,
                  function_ref<void(int)> visit, function_ref<void(int)> onCycle) {
  struct Pending {
    int node;
    SmallVector<int> needs;
    size_t next = 0;
  };
  std::vector<Pending> stack;
  llvm::DenseMap<int, bool> isDone;
  auto reach = [&](int node) {
    auto [entry, isNew] = isDone.try_emplace(node, false);
    if (isNew)
      stack.push_back({node, needs(node)});
    else if (!entry->second)
      onCycle(node);
  };
  for (size_t next = 0; next < roots.size();) {
    reach(roots[next++]);
    while (!stack.empty()) {
      Pending &top = stack.back();
      if (top.next < top.needs.size()) {
        reach(top.needs[top.next++]);
        continue;
      }
      isDone[top.node] = true;
      visit(top.node);
      stack.pop_back();
    }
  }
}

} // namespace lathe::tf
