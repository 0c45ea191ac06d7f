#include "quantize/activations/Activations.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "quantize/activations/Boundaries.h"
#include "quantize/activations/Exact.h"
#include "quantize/activations/Lstm.h"
#include "quantize/activations/Ranges.h"
#include "quantize/weights/Weights.h"

namespace lathe::quant {
namespace {

/// Whether `op` changes no element that is on `grid`.
bool isIdleOn(mlir::Operation *op, const Grid &grid) {
  auto bounds = boundsOf(op);
  return bounds && grid.liesWithin(bounds->first, bounds->second);
}

class Activations {
public:
  Activations(mlir::ModuleOp program, const mlir::IRMapping &copies, const Layers &chosen,
              const Calibration &calibration, const Integers &integers)
      : copies(copies), calibration(calibration), rules(integers.rules), dtype(integers.dtype),
        ranges(program, chosen, calibration, integers), exact(findExactValues(program)),
        grids(calibration.given) {}

  void storeInputs(Function function, DType stored, bool staysReal) {
    for (Val x : function.getArguments())
      if (std::optional<Grid> grid = gridOf(x)) {
        staysReal ? roundForReaders(copies.lookup(x), *grid)
                  : receiveStored(copies.lookup(x), grid->as(stored));
        grids[x] = *grid;
      }
  }

  void storeOutputs(Function function, DType stored, bool staysReal) {
    mlir::Operation *end = &function.front().back();
    for (auto [x, use] : llvm::zip(end->getOperands(), copies.lookup(end)->getOpOperands()))
      if (std::optional<Grid> grid = gridOf(x))
        staysReal ? use.set(rounded(use.get(), *grid)) : sendStored(use, grid->as(stored));
  }

  /// Makes integers of the floats that a loop or a condition hands on: `all`, or those that integer
  /// kernels write.
  void carry(mlir::Operation *op, bool all) {
    auto loop = dyn_cast<WhileOp>(op);
    for (mlir::OpResult result : op->getResults()) {
      unsigned position = result.getResultNumber();
      auto isWritten = [&](mlir::Region &region) {
        return comesFromKernel(region.front().back().getOperand(position));
      };
      std::optional<Grid> grid = ranges.carried(op, position);
      bool isExact = exact.contains(result) || llvm::any_of(op->getRegions(), [&](auto &region) {
                       return loop && exact.contains(region.getArgument(position));
                     });
      if (!grid || isExact ||
          !(all || llvm::all_of(op->getRegions().drop_front(bool(loop)), isWritten)))
        continue;
      carryStored(copies.lookup(op), position, *grid);
      grids[result] = *grid;
      for (mlir::Region &region : op->getRegions())
        if (loop)
          grids[region.getArgument(position)] = *grid;
    }
  }

  /// The same for variables.
  void storeVariables(mlir::ModuleOp program, bool all) {
    llvm::StringMap<Layers> accesses;
    program.walk([&](ReadOp op) { accesses[op.getVariable()].push_back(op); });
    program.walk([&](AssignOp op) { accesses[op.getVariable()].push_back(op); });
    for (VariableOp variable : program.getOps<VariableOp>()) {
      Layers &own = accesses[variable.getSymName()];
      Statistics seen;
      for (mlir::Operation *op : own)
        seen.merge(calibration.of(isa<ReadOp>(op) ? op->getResult(0) : op->getOperand(0)));
      auto isWritten = [&](mlir::Operation *op) {
        return isa<ReadOp>(op) || comesFromKernel(op->getOperand(0));
      };
      auto isExact = [&](mlir::Operation *op) {
        return isa<AssignOp>(op) && exact.contains(op->getOperand(0));
      };
      if (!seen.hasRange() || llvm::any_of(own, isExact) ||
          !(all || (llvm::any_of(own, llvm::IsaPred<AssignOp>) && llvm::all_of(own, isWritten))))
        continue;
      Grid grid = leastErrorGrid(seen, dtype);
      for (mlir::Operation *&op : own) {
        if (isa<ReadOp>(op))
          grids[op->getResult(0)] = grid;
        op = copies.lookup(op);
      }
      holdStored(copies.lookup(variable.getOperation()), own, grid);
    }
  }

  void quantizeOp(mlir::Operation *op) {
    Role role = ranges.roleOf(op);
    Val x = op->getOperand(0), y = op->getResult(0);
    if (role == Role::Moves && movesFloats(op))
      return;
    if (role == Role::Recurs)
      return quantizeLstm(llvm::cast<RecurrentOp>(op));
    bool keepsGrid = role == Role::Moves || role == Role::Averages;
    std::optional<Grid> result = role == Role::Fixed ? rules.fixedGrid(op, dtype)
                                 : keepsGrid         ? gridOf(x)
                                                     : ranges.wanted(y);
    SmallVector<Grid> inputs;
    for (mlir::OpOperand &use : activationsOf(op, role)) {
      std::optional<Grid> grid = role == Role::Joins ? result : gridOf(use.get());
      if (!grid || !result)
        return;
      inputs.push_back(*grid);
    }
    if (unrounded.contains(x)) {
      finish(op, inputs[0]);
      return;
    }

    if (role == Role::Fixed)
      inputs[0].scale = std::max(inputs[0].scale, rules.finestScore());
    mlir::Operation *copy = copies.lookup(op);
    for (auto [use, grid] : llvm::zip(activationsOf(copy, role), inputs))
      use.set(rounded(use.get(), grid));
    if (bool isIdle = isIdleOn(op, inputs[0]);
        isIdle || (role == Role::Clamps && !rules.hasKernel(op) && isIdleOn(op, *result))) {
      grids[y] = isIdle ? inputs[0] : *result;
      copy->getResult(0).replaceAllUsesWith(rounded(copy->getOperand(0), grids[y]));
      return;
    }
    // A product with a number needs no new rounding.
    if (std::optional<double> factor = numberOf(op, Binary::Mul);
        factor && !llvm::any_of(y.getUsers(), llvm::IsaPred<QuantizeOp>))
      if (std::optional<Grid> scaled = inputs[0].times(*factor);
          scaled && scaled->scale < std::numbers::sqrt2 * result->scale &&
          scaled->scale > 1.001 * result->scale)
        result = scaled;
    if (role == Role::Weighted)
      inputs[0].scale = giveWeights(op, inputs[0]);
    if (llvm::is_contained({Role::Weighted, Role::Computes, Role::Clamps}, role))
      result->scale = std::max(result->scale, rules.finestStep(op, inputs));
    finish(op, *result);
  }

private:
  /// The outputs are the state too, so their grid must hold all steps whatever is read of them.
  void quantizeLstm(RecurrentOp op) {
    // Only the last step's memory has been seen, and a step adds 1 to it at most.
    constexpr double kHeadroom = 4;
    Val x = op->getOperand(0), y = op.getResult(0);
    std::optional<Grid> input = gridOf(x);
    const Statistics &outputs = calibration.of(y), &memory = calibration.of(op.getResult(2));
    if (!input || !outputs.hasRange())
      return;
    double peak = std::min(kHeadroom * std::max(-memory.low, memory.high),
                           static_cast<double>(x.shape()[op.getTimeAxis().value()]));
    auto copy = llvm::cast<RecurrentOp>(copies.lookup(op.getOperation()));
    Emitter before(copy);
    grids[y] = leastErrorGrid(outputs, dtype);
    copy.getResult(0).replaceAllUsesWith(quantizedLstm(copy, *input, grids[y], peak));
  }

  bool comesFromKernel(Val x) const {
    mlir::Operation *source = x.getDefiningOp();
    while (ranges.roleOf(source) == Role::Moves)
      source = source->getOperand(0).getDefiningOp();
    return ranges.roleOf(source) != Role::None;
  }

  /// Floats that are only moved lose nothing, so they stay floats until a kernel needs them.
  bool movesFloats(mlir::Operation *op) const {
    Val x = op->getOperand(0);
    return !grids.contains(x) && !ranges.trained(x.getDefiningOp()) && !x.constant() &&
           llvm::any_of(op->getUsers(), [&](mlir::Operation *reader) {
             return llvm::is_contained({Role::None, Role::Moves}, ranges.roleOf(reader));
           });
  }

  /// The grid on which an op reads `x`.
  std::optional<Grid> gridOf(Val x) const {
    if (auto known = grids.find(x); known != grids.end())
      return known->second;
    std::optional<Grid> trained = ranges.trained(x.getDefiningOp());
    return trained ? trained : ranges.wanted(x);
  }

  /// `x` of the copy on `grid`. It is rounded where it is made, once for all readers and rounds.
  Val rounded(Val x, const Grid &grid) {
    if (Grid::of(x.getDefiningOp()) == grid)
      return x;
    for (Val known : roundings[x])
      if (Grid::of(known.getDefiningOp()) == grid)
        return known;
    Emitter after(firstAfter(x));
    after.location = x.getLoc();
    return roundings[x].emplace_back(grid.round(x));
  }

  /// Returns the coarsest step of the layer's accumulators.
  float giveWeights(mlir::Operation *layer, const Grid &input) {
    mlir::Operation *copy = copies.lookup(layer);
    Emitter before(copy);
    if (Tensor shift = calibration.biasShifts.lookup(layer)) {
      Vals operands(copy->getOperands().take_front(2));
      operands.push_back(copy->getNumOperands() > 2
                             ? constant(weightsOf(copy->getOperand(2))) + constant(shift)
                             : constant(shift));
      copy->setOperands(operands.values());
    }
    Accumulator accumulator{input.scale, dtype == DType::I8 ? 0x1p30 : 0x1p38};
    return input.scale * quantizeLayer(copy, calibration.of(layer->getOperand(0)).means(),
                                       accumulator, calibration.hasOneScale(layer),
                                       &calibration.roundingOf(layer));
  }

  /// Rounds the result of `op`, unless a clamp follows that the writer will fuse with it.
  void finish(mlir::Operation *op, const Grid &grid) {
    Val y = op->getResult(0);
    grids[y] = grid;
    if (mlir::Operation *reader = y.hasOneUse() ? *y.user_begin() : nullptr;
        ranges.roleOf(reader) == Role::Clamps && rules.takesActivation(op, reader) &&
        ranges.wanted(reader->getResult(0))) {
      unrounded.insert(y);
      return;
    }
    roundForReaders(copies.lookup(op)->getResult(0), grid);
  }

  void roundForReaders(Val real, const Grid &grid) {
    auto uses = llvm::to_vector(llvm::make_pointer_range(real.getUses()));
    Val result = rounded(real, grid);
    for (mlir::OpOperand *use : uses)
      use->set(result);
  }

  const mlir::IRMapping &copies;
  const Calibration &calibration;
  const KernelRules &rules;
  DType dtype;
  Ranges ranges;
  llvm::DenseSet<mlir::Value> exact;
  /// The grids of the tensors that are integers so far.
  llvm::DenseMap<mlir::Value, Grid> grids;
  llvm::DenseSet<mlir::Value> unrounded;
  llvm::DenseMap<mlir::Value, Vals> roundings;
};

} // namespace

void quantizeActivations(mlir::ModuleOp program, const mlir::IRMapping &copies,
                         const Layers &chosen, const Calibration &calibration,
                         const Integers &integers, const Ports &ports) {
  Activations activations(program, copies, chosen, calibration, integers);
  auto [inputs, outputs, staysReal] = ports;
  bool isAllInteger = inputs != Io::Float || outputs != Io::Float;
  if (inputs != Io::Float)
    for (Function function : program.getOps<Function>())
      activations.storeInputs(function, storedType(inputs), staysReal);
  activations.storeVariables(program, isAllInteger);
  program.walk([&](mlir::Operation *op) {
    if (isa<WhileOp, IfOp>(op))
      activations.carry(op, isAllInteger);
  });
  roundAhead(chosen, calibration);
  for (mlir::Operation *op : chosen)
    activations.quantizeOp(op);
  for (Function function : program.getOps<Function>()) {
    if (outputs != Io::Float)
      activations.storeOutputs(function, storedType(outputs), staysReal);
    auto copy = llvm::cast<Function>(copies.lookup(function.getOperation()));
    dropIdleOps(copy);
    updateType(copy);
  }
}

} // namespace lathe::quant
