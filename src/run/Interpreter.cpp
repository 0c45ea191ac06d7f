#include "run/Interpreter.h"

#include "ir/analysis/Work.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/ops/Kernels.h"
#include "run/Cores.h"
#include "run/PackedLayer.h"
#include "support/Job.h"
#include "support/Names.h"
#include "tensor/kernels/Vectorized.h"

#include <mutex>

namespace lathe {

struct Interpreter::Plan {
  /// A weight that is wanted once stays in its file, or a recipe. The second time it is kept.
  struct Weight {
    std::atomic<bool> wasWanted = false;
    std::once_flag isKept;
    Tensor kept;
    std::optional<Filter> filter;
  };

  /// A composite op's decomposition, as the function of a program of its own.
  struct Expansion {
    explicit Expansion(Computation op);

    Program program;
    Interpreter interpreter;
  };

  /// The values that nothing needs once an op has started.
  llvm::DenseMap<mlir::Operation *, SmallVector<mlir::Value, 2>> releases;
  /// By the op that gives each, or by the layer that packs it. The op is then `packed`, and
  /// skipped.
  llvm::DenseMap<mlir::Operation *, std::unique_ptr<Weight>> weights;
  llvm::DenseSet<mlir::Operation *> packed;
  bool isRough = false;
  llvm::DenseMap<mlir::Operation *, std::unique_ptr<Expansion>> expansions;
};

static Program decomposed(Computation op) {
  Program program = createProgram(op->getContext());
  std::vector<Port> inputs;
  for (Val x : op->getOperands())
    inputs.push_back({"", Spec::of(x.dtype(), x.shape())});
  Function function = addFunction(*program, kindOf(op), inputs);
  Emitter emitter(&function.front(), op.getLoc());
  Vals results = reemit(op, Vals(mlir::ValueRange(function.getArguments())));
  setOutputs(function, std::vector<std::string>(results.size()), results);
  expandComposites(*program);
  return program;
}

Interpreter::Plan::Expansion::Expansion(Computation op)
    : program(decomposed(op)), interpreter(*program) {}

Interpreter::Interpreter(mlir::ModuleOp program, bool isRough) : plan(std::make_shared<Plan>()) {
  plan->isRough = isRough;
  for (VariableOp variable : program.getOps<VariableOp>())
    variables[variable.getSymName()] = toTensor(variable.getInitial());
  for (Function function : program.getOps<Function>())
    function.walk([&](mlir::Block *block) {
      for (mlir::Value argument : block->getArguments())
        plan->releases[lastUser(argument)].push_back(argument);
      for (mlir::Operation &op : *block) {
        for (mlir::Value value : op.getResults())
          plan->releases[lastUser(value)].push_back(value);
        if (isWeight(&op) && op.hasOneUse() && op.use_begin()->getOperandNumber() == 1 &&
            isPackable(*op.user_begin()))
          plan->packed.insert(&op);
        else if (isWeight(&op) || isPackable(&op))
          plan->weights[&op] = std::make_unique<Plan::Weight>();
        if (op.hasTrait<Composite>())
          plan->expansions[&op] = std::make_unique<Plan::Expansion>(llvm::cast<Computation>(op));
      }
    });
}

/// The kernels read a layer's weights fastest with the output channels side by side.
static Tensor laidOutFor(mlir::Value value, const Tensor &weights) {
  auto isFilter = [](mlir::OpOperand &use) {
    return isa<ConvOp, DenseOp>(use.getOwner()) && use.getOperandNumber() == 1;
  };
  if (staysInPlace(value.getDefiningOp()))
    return weights;
  if (value.use_empty() || !llvm::all_of(value.getUses(), isFilter))
    return weights.resident();
  Ints order = movingAxis(weights.rank(), 0, -1);
  // What is in memory already gains nothing from being read in pieces, on one core.
  if (weights.isUnshared())
    return weights.transpose(order).dense().transpose(inversePermutation(order));
  Tensor view = weights.transpose(order);
  if (view.isContiguous() && !view.isDeferred() &&
      reinterpret_cast<uintptr_t>(view.data()) % byteWidth(view.dtype()) == 0)
    return weights;
  Tensor copy = Tensor::empty(view.dtype(), view.shape());
  char *to = copy.data();
  view.streamBytes([&](StringRef piece) { to = llvm::copy(piece, to); });
  return copy.transpose(inversePermutation(order));
}

/// What an op that `isWeight` gives, without keeping it.
Tensor Interpreter::weightOf(mlir::Operation *op) {
  Tensors operands;
  for (mlir::Value x : op->getOperands())
    operands.push_back(runOp(x.getDefiningOp(), {}).front());
  Tensor weight = compute(op, operands).front();
  for (const Tensor &operand : operands)
    operand.evict();
  return weight;
}

/// Null the first time.
const Filter *Interpreter::filterOf(mlir::Operation *layer) {
  Plan::Weight &weight = *plan->weights.at(layer);
  if (!weight.wasWanted.exchange(true))
    return nullptr;
  std::call_once(weight.isKept, [&] {
    weight.filter =
        packedFilter(layer, weightOf(layer->getOperand(1).getDefiningOp()), plan->isRough);
  });
  return &weight.filter.value();
}

void Interpreter::holdWeights(Ops ops) {
  std::vector<mlir::Operation *> layers, others;
  for (mlir::Operation &outer : ops)
    outer.walk([&](mlir::Operation *op) {
      if (auto found = plan->weights.find(op); found != plan->weights.end()) {
        found->second->wasWanted = true;
        (isWeight(op) ? others : layers).push_back(op);
      }
    });
  for (mlir::Operation *op : others) {
    Tensors operands;
    for (mlir::Value x : op->getOperands())
      operands.push_back(runOp(x.getDefiningOp(), {}).front());
    runOp(op, std::move(operands));
  }
  onAllCores(layers.size(), [&](size_t i) { filterOf(layers[i]); });
}

void Interpreter::dropWeights(Ops ops) {
  for (mlir::Operation &outer : ops)
    outer.walk([&](mlir::Operation *op) {
      if (auto found = plan->weights.find(op); found != plan->weights.end())
        if (Tensor kept = std::exchange(found->second, std::make_unique<Plan::Weight>())->kept)
          kept.evict();
    });
}

Tensors Interpreter::call(Function function, ArrayRef<Tensor> inputs) {
  begin(function, inputs);
  for (mlir::Operation &op : function.front().without_terminator())
    step(op);
  return end(function);
}

void Interpreter::begin(Function function, ArrayRef<Tensor> inputs) {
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
  for (auto [argument, input] : llvm::zip(function.getArguments(), inputs))
    live[argument] = input;
}

Tensors Interpreter::end(Function function) {
  Tensors outputs = takeOperands(function.front().back());
  live.clear();
  return outputs;
}

Tensors Interpreter::runBlock(mlir::Block &block, Tensors arguments) {
  for (auto [argument, tensor] : llvm::zip(block.getArguments(), arguments))
    live[argument] = std::move(tensor);
  for (mlir::Operation &op : block.without_terminator())
    step(op);
  return takeOperands(*block.getTerminator());
}

void Interpreter::step(mlir::Operation &op) {
  if (plan->packed.contains(&op))
    return release(op);
  Tensors results = runOp(&op, takeOperands(op));
  for (auto [value, tensor] : llvm::zip(op.getResults(), results)) {
    if (observer)
      observer(value, tensor);
    live[value] = std::move(tensor);
  }
  release(op);
}

Tensors Interpreter::takeOperands(mlir::Operation &op) {
  Job::checkInterrupt();
  Tensors operands;
  for (mlir::Value value : op.getOperands())
    operands.push_back(live.lookup(value));
  // An operand that is let go first may be updated in place. Regions may still read theirs.
  if (op.getNumRegions() == 0)
    release(op);
  return operands;
}

void Interpreter::release(mlir::Operation &op) {
  if (auto unused = plan->releases.find(&op); unused != plan->releases.end())
    for (mlir::Value value : unused->second)
      live.erase(value);
}

static bool isTrue(const Tensor &flag) { return flag.toVector<uint8_t>().front() != 0; }

Tensors Interpreter::runOp(mlir::Operation *op, Tensors operands) {
  if (auto found = plan->weights.find(op); found != plan->weights.end() && isWeight(op)) {
    Plan::Weight &weight = *found->second;
    if (weight.wasWanted.exchange(true)) {
      std::call_once(weight.isKept,
                     [&] { weight.kept = laidOutFor(op->getResult(0), compute(op, operands)[0]); });
      return {weight.kept};
    }
  }
  if (auto found = plan->expansions.find(op); found != plan->expansions.end()) {
    Plan::Expansion &expansion = *found->second;
    Function body = *expansion.program->getOps<Function>().begin();
    return Interpreter(expansion.interpreter).runBlock(body.front(), std::move(operands));
  }
  if (auto read = dyn_cast<ReadOp>(op))
    return {variables.lookup(read.getVariable())};
  if (auto assign = dyn_cast<AssignOp>(op)) {
    variables[assign.getVariable()] = operands.front();
    return {};
  }
  if (auto choice = dyn_cast<IfOp>(op))
    return runBlock(op->getRegion(isTrue(operands.front()) ? 0 : 1).front(), {});
  if (auto loop = dyn_cast<WhileOp>(op)) {
    while (isTrue(runBlock(loop.getCondition().front(), operands).front()))
      operands = runBlock(loop.getBody().front(), std::move(operands));
    return operands;
  }
  return compute(op, std::move(operands));
}

/// Whether `op` is an update of a part of a tensor that nothing else sees. Without writing to that,
/// a loop that stacks its results would take quadratic time.
static bool updatesInPlace(mlir::Operation *op, ArrayRef<Tensor> operands) {
  if (!isa<UpdateSliceOp>(op) || !operands[0].isUnshared() || !operands[0].isContiguous())
    return false;
  return llvm::equal(operands[1].shape(), operands[0].shape(), std::less_equal());
}

Tensors Interpreter::compute(mlir::Operation *op, Tensors operands) {
  if (auto fixed = dyn_cast<ConstantOp>(op))
    return {toTensor(fixed.getValue())};
  // It follows the largest results, which would otherwise be in memory twice.
  if (auto clamp = dyn_cast<ClampOp>(op); clamp && operands[0].dtype() == DType::F32 &&
                                          operands[0].isUnshared() && operands[0].isContiguous()) {
    vectorized([values = operands[0].values<float>(), low = static_cast<float>(clamp.getMin()),
                high = static_cast<float>(clamp.getMax())] {
      for (float &x : values)
        x = x < low ? low : x > high ? high : x;
    });
    return operands;
  }
  if (updatesInPlace(op, operands)) {
    writeSlice(operands[0], operands[1], operands[2]);
    return {operands[0]};
  }
  try {
    auto computation = dyn_cast<Computation>(op);
    LATHE_REQUIRE(computation || runOther, "the interpreter has no kernel for it");
    if (!computation)
      return runOther(op, operands);
    const Filter *filter = nullptr;
    if (isa<ConvOp, DenseOp>(op) && !operands[1] && !(filter = filterOf(op)))
      operands[1] = weightOf(op->getOperand(1).getDefiningOp());
    Tensors results = filter ? Tensors{runPacked(op, operands[0], *filter,
                                                 operands.size() > 2 ? operands[2] : Tensor())}
                             : evaluate(computation, operands);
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
