#include "format/read/Pruning.h"

namespace lathe {

Ints prune(ArrayRef<Links> nodes, Boundary &boundary) {
  const llvm::DenseSet<int64_t> fed(llvm::from_range, tensorsOf(boundary.inputs));
  llvm::DenseSet<int64_t> used;
  Ints needed;
  auto isWanted = [&](int64_t tensor) { return used.contains(tensor) && !fed.contains(tensor); };
  auto sweep = [&](bool keepsWrites) {
    used = {llvm::from_range, tensorsOf(boundary.outputs)};
    needed.clear();
    for (int64_t index = std::ssize(nodes) - 1; index >= 0; --index) {
      const Links &node = nodes[index];
      if (llvm::any_of(node.results, isWanted) || (keepsWrites && node.writesState) ||
          (boundary.isWhole && node.hasEffect)) {
        needed.push_back(index);
        used.insert_range(llvm::concat<const int64_t>(node.operands, node.captured));
        used.erase(kNoTensor);
      }
    }
  };
  sweep(boundary.isWhole);
  if (!boundary.isWhole && llvm::any_of(needed, [&](int64_t at) { return nodes[at].readsState; }))
    sweep(true);
  boundary.dropUnusedInputs([&](const Terminal &input) { return used.contains(input.tensor); });
  return Ints(llvm::reverse(needed));
}

} // namespace lathe
