#include "passes/boundary/ExternalizeState.h"

#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"
#include "support/Names.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"

namespace lathe {
namespace {

using Variables = llvm::SmallSetVector<StringRef, 4>;

Variables assignedIn(mlir::RegionRange regions) {
  Variables assigned;
  for (mlir::Region *region : regions)
    region->walk([&](AssignOp op) { assigned.insert(op.getVariable()); });
  return assigned;
}

void appendTo(mlir::Operation *op, mlir::ValueRange operands) {
  op->insertOperands(op->getNumOperands(), operands);
}

/// Replaces `op` by one with further results, and returns those.
mlir::ValueRange addResults(mlir::Operation *op, mlir::TypeRange types) {
  mlir::OperationState state(op->getLoc(), op->getName(), op->getOperands(), op->getResultTypes());
  state.addTypes(types);
  for (mlir::Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  mlir::ValueRange results = mlir::OpBuilder(op).create(state)->getResults();
  op->replaceAllUsesWith(results.drop_back(types.size()));
  op->erase();
  return results.take_back(types.size());
}

/// Copies the ops of `condition` to just before `place`, and returns the flag that they compute.
mlir::Value copyCondition(mlir::Block &condition, mlir::ValueRange arguments,
                          mlir::Operation *place) {
  mlir::IRMapping mapping;
  mapping.map(condition.getArguments(), arguments);
  mlir::OpBuilder builder(place);
  for (mlir::Operation &op : condition.without_terminator())
    builder.clone(op, mapping);
  return mapping.lookupOrDefault(condition.getTerminator()->getOperand(0));
}

/// Turns reads and assignments into plain values, which loops and branches carry.
class Threader {
public:
  void visit(mlir::Block &block) {
    for (mlir::Operation &op : llvm::make_early_inc_range(block)) {
      if (auto read = dyn_cast<ReadOp>(op)) {
        read.replaceAllUsesWith(current[read.getVariable()]);
        read.erase();
      } else if (auto assign = dyn_cast<AssignOp>(op)) {
        current[assign.getVariable()] = assign.getValue();
        assign.erase();
      } else if (op.getNumRegions() > 0) {
        visitControlFlow(&op);
      }
    }
  }

  llvm::StringMap<mlir::Value> current;
  llvm::StringMap<mlir::Type> declared;

private:
  void visitControlFlow(mlir::Operation *op) {
    Variables assigned = assignedIn(op->getRegions());
    SmallVector<mlir::Value> before = valuesOf(assigned);
    auto types = llvm::map_to_vector(assigned, [&](StringRef name) { return declared[name]; });
    auto loop = dyn_cast<WhileOp>(op);
    for (mlir::Region &region : op->getRegions()) {
      mlir::Block &block = region.front();
      for (auto [name, value, type] : llvm::zip(assigned, before, types))
        current[name] = loop ? block.addArgument(type, op->getLoc()) : value;
      visit(block);
      if (!loop || &region == &loop.getBody())
        appendTo(block.getTerminator(), valuesOf(assigned));
    }
    if (assigned.empty())
      return;
    if (loop)
      appendTo(op, before);
    for (auto [name, value] : llvm::zip(assigned, addResults(op, types)))
      current[name] = value;
  }

  SmallVector<mlir::Value> valuesOf(const Variables &names) {
    return llvm::map_to_vector(names, [&](StringRef name) { return current[name]; });
  }
};

/// A condition yields only its flag, so one that assigns is run before the loop and at the end of
/// the body instead, and the loop carries the flag.
void moveAssignmentsOutOfCondition(WhileOp loop) {
  if (assignedIn(loop->getRegions().take_front(1)).empty())
    return;
  mlir::Block &condition = loop.getCondition().front(), &body = loop.getBody().front();
  // A loop in a condition doubles with each level.
  constexpr int64_t kMaxOpsCopied = 100'000;
  int64_t count = 0;
  condition.walk([&](mlir::Operation *) { ++count; });
  LATHE_REQUIRE(count <= kMaxOpsCopied,
                "a loop's condition assigns to variables, and has more than {0} operations to copy",
                kMaxOpsCopied);
  mlir::Operation *end = body.getTerminator();
  mlir::Value first = copyCondition(condition, loop.getInits(), loop);
  appendTo(loop, first);
  appendTo(end, copyCondition(condition, end->getOperands(), end));
  body.addArgument(first.getType(), loop.getLoc());
  mlir::Value flag = condition.addArgument(first.getType(), loop.getLoc());
  condition.clear();
  auto builder = mlir::OpBuilder::atBlockEnd(&condition);
  YieldOp::create(builder, loop.getLoc(), flag);
  addResults(loop, first.getType());
}

std::string claimName(std::string name, llvm::StringSet<> &taken) {
  while (!taken.insert(name).second)
    name += '_';
  return name;
}

} // namespace

std::vector<NamedTensor> externalizeState(mlir::ModuleOp program) {
  llvm::StringSet<> used, taken;
  program.walk([&](ReadOp op) { used.insert(op.getVariable()); });
  program.walk([&](AssignOp op) { used.insert(op.getVariable()); });
  for (Function function : program.getOps<Function>())
    for (const Port &port : join(inputsOf(function), outputsOf(function)))
      taken.insert(port.name);

  SmallVector<VariableOp> variables;
  std::vector<NamedTensor> state;
  std::vector<Port> inputs;
  std::vector<std::string> nextNames;
  for (VariableOp variable : llvm::make_early_inc_range(program.getOps<VariableOp>())) {
    if (!used.contains(variable.getSymName())) {
      variable.erase();
      continue;
    }
    LATHE_REQUIRE(Spec::of(variable.getType()).isStatic(),
                  "the variable {0} changes its shape between calls, which only TFLite can hold",
                  quoted(variable.getSymName()));
    variables.push_back(variable);
    state.push_back(
        {claimName(variable.getSymName().str(), taken), toTensor(variable.getInitial())});
    inputs.push_back({state.back().name, Spec::of(variable.getType())});
    nextNames.push_back(claimName(state.back().name + "_next", taken));
  }
  if (state.empty())
    return state;

  program.walk(moveAssignmentsOutOfCondition);
  for (Function function : program.getOps<Function>()) {
    Threader threader;
    for (auto [variable, input] : llvm::zip(variables, addInputs(function, inputs))) {
      threader.declared[variable.getSymName()] = variable.getType();
      threader.current[variable.getSymName()] = input;
    }
    threader.visit(function.front());
    auto names = llvm::map_to_vector(outputsOf(function), [](const Port &p) { return p.name; });
    Vals outputs(mlir::ValueRange(function.front().getTerminator()->getOperands()));
    for (VariableOp variable : variables)
      outputs.push_back(threader.current[variable.getSymName()]);
    setOutputs(function, join(names, nextNames), outputs);
  }
  for (VariableOp variable : variables)
    variable.erase();
  inferShapes(program);
  return state;
}

} // namespace lathe
