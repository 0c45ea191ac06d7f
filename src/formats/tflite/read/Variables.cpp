#include "formats/tflite/read/Variables.h"

#include "ir/dialect/Ops.h"
#include "ir/rewrite/Fold.h"
#include "support/Names.h"
#include "llvm/Support/SaveAndRestore.h"

namespace lathe::tflite::reading {

void Variables::start(mlir::ModuleOp into) {
  program = into;
  widened = false;
  for (auto &entry : variables)
    entry.second.isDeclared = false;
}

std::string Variables::nameFor(StringRef key, StringRef wish) {
  std::string &name = names[key];
  if (name.empty()) {
    name = wish.empty() ? "variable" : wish;
    while (!taken.insert(name).second)
      name += format("_{0}", taken.size());
  }
  return name;
}

void Variables::initializeOnce(int64_t subgraph, function_ref<void()> body) {
  if (initializers.contains(subgraph))
    return;
  llvm::SaveAndRestore mode(isInitializing, true);
  body();
  initializers.insert(subgraph);
}

Variables::Variable &Variables::find(const std::string &name, const Tensor &blank) {
  return variables.try_emplace(name, Variable{blank, Ints(blank.shape())}).first->second;
}

Variables::Variable &Variables::declare(const std::string &name, const Tensor &blank) {
  Variable &variable = find(name, blank);
  if (!std::exchange(variable.isDeclared, true))
    addVariable(program, name, Spec::of(variable.initial.dtype(), variable.shape),
                variable.initial);
  return variable;
}

Val Variables::read(const std::string &name, const Tensor &blank) {
  if (isInitializing)
    return constant(find(name, blank).initial);
  const Variable &variable = declare(name, blank);
  return readVariable(name, Spec::of(variable.initial.dtype(), variable.shape));
}

/// A broadcast stays a view, so an empty cache may be of any size.
static Tensor initialValue(Val value) {
  auto spread = value.getDefiningOp<BroadcastOp>();
  if (!spread || !value.isStatic())
    return constantValue(value);
  Tensor distinct = constantValue(spread.getInput());
  return distinct ? distinct.broadcast(value.shape()) : distinct;
}

void Variables::assign(const std::string &name, Val value) {
  if (isInitializing) {
    Tensor initial = initialValue(value);
    bool isConditional = !isa<Function>(Emitter::current().builder.getBlock()->getParentOp());
    LATHE_REQUIRE(initial && !isConditional && !find(name, initial).isDeclared,
                  "the initial value of the variable {0} is known only at run time", quoted(name));
    variables[name] = {initial, Ints(initial.shape())};
    return;
  }

  Ints blank(value.shape());
  llvm::replace(blank, kUnknown, int64_t{0});
  Variable &variable = declare(name, Tensor::scalar(value.dtype(), 0).broadcast(blank));
  LATHE_REQUIRE(value.dtype() == variable.initial.dtype() && value.rank() == variable.shape.size(),
                "the variable {0} is {1} at first, and {2} later; its type and rank must stay",
                quoted(name), typeText(variable.initial), typeText(value.spec()));
  for (auto [size, assigned] : llvm::zip(variable.shape, value.shape())) {
    if (size != kUnknown && size != assigned) {
      size = kUnknown;
      widened = true;
    }
  }
  if (!widened)
    assignVariable(name, value);
}

} // namespace lathe::tflite::reading
