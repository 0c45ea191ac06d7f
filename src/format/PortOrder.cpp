#include "format/PortOrder.h"

#include "ir/dialect/TensorName.h"
#include "support/Fingerprint.h"

namespace lathe {

static Ints orderOf(ArrayRef<Port> ports, ArrayRef<std::string> named) {
  auto keys = llvm::map_to_vector(ports, [&](const Port &port) {
    auto isPort = [&](StringRef name) { return isSameTensorName(name, port.name); };
    return std::pair(llvm::find_if(named, isPort) - named.begin(), fingerprintOf(port.name));
  });
  Ints order = range(ports.size());
  llvm::sort(order,
             [&](int64_t a, int64_t b) { return std::tie(keys[a], a) < std::tie(keys[b], b); });
  return order;
}

void orderPortsAsTensorFlow(mlir::ModuleOp program, const Selection &selection) {
  auto named = llvm::map_to_vector(selection.inputs, std::mem_fn(&InputChoice::name));
  for (Function function : program.getOps<Function>()) {
    std::vector<Port> inputs = inputsOf(function), outputs = outputsOf(function);
    Ints order = orderOf(inputs, named);
    for (auto [place, moved] : llvm::zip(order, addInputs(function, pick(inputs, order))))
      function.getArgument(place).replaceAllUsesWith(moved);
    llvm::BitVector former(function.getNumArguments());
    (void)function.eraseArguments(former.set(0, inputs.size()));

    order = orderOf(outputs, selection.outputs);
    setOutputs(function, pick(llvm::map_to_vector(outputs, std::mem_fn(&Port::name)), order),
               pick(Vals(function.front().back().getOperands()), order));
  }
}

} // namespace lathe
