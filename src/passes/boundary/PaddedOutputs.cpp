#include "passes/boundary/PaddedOutputs.h"

#include "ir/build/Build.h"

namespace lathe {

std::string shapeOutputOf(StringRef output) { return output.str() + ".shape"; }

void padOutputsLike(mlir::ModuleOp original, mlir::ModuleOp written) {
  for (auto [function, model] :
       llvm::zip(original.getOps<Function>(), written.getOps<Function>())) {
    std::vector<Port> own = outputsOf(function), theirs = outputsOf(model);
    std::vector<std::string> names;
    Vals outputs;
    mlir::Operation *end = function.front().getTerminator();
    Emitter atEnd(end);
    for (auto [port, value] : llvm::zip(own, end->getOperands())) {
      Val y = value;
      size_t place = names.size();
      std::string second = shapeOutputOf(port.name);
      names.push_back(port.name);
      outputs.push_back(y);
      if (place + 1 >= theirs.size() || theirs[place + 1].name != second ||
          std::ranges::count(own, second, &Port::name) > 0)
        continue;
      outputs.back() = updateSlice(zeros(y.dtype(), theirs[place].spec.sizes()), y, Ints(y.rank()));
      names.push_back(second);
      outputs.push_back(shapeOf(y));
    }
    if (names.size() > own.size())
      setOutputs(function, names, outputs);
  }
}

} // namespace lathe
