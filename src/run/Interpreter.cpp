#include "run/Interpreter.h"

#include "ir/Ops.h"
#include "ir/Work.h"
#include "support/Names.h"

namespace lathe {

Interpreter::Interpreter(mlir::ModuleOp program) {
  for (VariableOp variable : program.getOps<VariableOp>())
    variables[variable.getSymName()] = toTensor(variable.getInitial());
  for (Function function : program.getOps<Function>())
    function.walk([&](mlir::Operation *op) {
      for (mlir::Value value : op->getResults())
        releases[lastUser(value)].push_back(value);
    });
}

Tensors Interpreter::call(Function function, ArrayRef<Tensor> inputs) {
  std::vector<Port> ports = inputsOf(function);
  LATHE_REQUIRE(ports.size() == inputs.size(), "the model takes {0} inputs, not {1}", ports.size(),
                inputs.size());
  // The program was optimized in the knowledge that sizes with one symbol are equal.
  llvm::DenseMap<mlir::AffineExpr, int64_t> symbols;
  for (auto [port, input] : llvm::zip(ports, inputs)) {
    LATHE_REQUIRE(port.spec.fits(Spec::of(input.dtype(), input.shape())),
                  "the input {0} must be {1}, not {2}", quoted(port.name), typeText(port.spec),
                  typeText(input));
    for (auto [dim, size] : llvm::zip(port.spec.shape, input.shape()))
      LATHE_REQUIRE(!dim.isSymbolic() ||
                        symbols.try_emplace(dim.expression(nullptr), size).first->second == size,
                    "the input {0} is {1}, which does not agree with the sizes before it",
                    quoted(port.name), typeText(input));
  }
  Tensors outputs = runBlock(function.front(), inputs);
  live.clear();
  return outputs;
}

Tensors Interpreter::runBlock(mlir::Block &block, ArrayRef<Tensor> arguments) {
  for (auto [argument, tensor] : llvm::zip(block.getArguments(), arguments))
    live[argument] = tensor;
  auto operandsOf = [&](mlir::Operation &op) {
    return llvm::map_to_vector<4>(op.getOperands(),
                                  [&](mlir::Value value) { return live.lookup(value); });
  };
  for (mlir::Operation &op : block.without_terminator()) {
    Tensors results = runOp(&op, operandsOf(op));
    for (auto [value, tensor] : llvm::zip(op.getResults(), results)) {
      if (observer)
        observer(value, tensor);
      live[value] = tensor;
    }
    if (auto unused = releases.find(&op); unused != releases.end())
      for (mlir::Value value : unused->second)
        live.erase(value);
  }
  return Tensors(operandsOf(*block.getTerminator()));
}

static bool isTrue(const Tensor &flag) { return flag.toVector<uint8_t>().front() != 0; }

Tensors Interpreter::runOp(mlir::Operation *op, ArrayRef<Tensor> operands) {
  if (auto fixed = dyn_cast<ConstantOp>(op))
    return {toTensor(fixed.getValue())};
  if (auto read = dyn_cast<ReadOp>(op))
    return {variables.lookup(read.getVariable())};
  if (auto assign = dyn_cast<AssignOp>(op)) {
    variables[assign.getVariable()] = operands.front();
    return {};
  }
  if (auto choice = dyn_cast<IfOp>(op))
    return runBlock(op->getRegion(isTrue(operands.front()) ? 0 : 1).front(), {});
  if (auto loop = dyn_cast<WhileOp>(op)) {
    Tensors carried(operands);
    while (isTrue(runBlock(loop.getCondition().front(), carried).front()))
      carried = runBlock(loop.getBody().front(), carried);
    return carried;
  }

  try {
    auto computation = dyn_cast<Computation>(op);
    LATHE_REQUIRE(computation || runOther, "the interpreter has no kernel for it");
    if (!computation)
      return runOther(op, operands);
    Tensors results = evaluate(computation, operands);
    for (auto [value, tensor] : llvm::zip(op->getResults(), results)) {
      tensor = tensor.resident();
      Spec declared = Spec::of(value.getType());
      LATHE_REQUIRE(declared.fits(Spec::of(tensor.dtype(), tensor.shape())),
                    "it gives {0}, where the model needs {1}", typeText(tensor),
                    typeText(declared));
    }
    return results;
  } catch (const Refusal &refusal) {
    refuse("cannot run {0} {1}: {2}", kindOf(op), quoted(sourceName(op->getLoc())), refusal.what());
  }
}

} // namespace lathe
