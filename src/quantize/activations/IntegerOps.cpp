// Which ops become integer.
#include "ir/analysis/Contains.h"
#include "ir/dialect/Ops.h"
#include "quantize/activations/Activations.h"
#include "quantize/activations/Exact.h"
#include "quantize/activations/Ranges.h"
#include "quantize/activations/Stream.h"
#include "quantize/weights/Weights.h"
#include "llvm/ADT/SetOperations.h"

namespace lathe::quant {
namespace {

/// Adds the ops that unpack the weights and biases of layers, which are stored anew.
void addWeightOps(mlir::ModuleOp program, OpSet &found) {
  program.walk([&](mlir::Operation *layer) {
    if (!isLayer(layer))
      return;
    for (Vals work(layer->getOperands().drop_front()); !work.empty();)
      if (mlir::Operation *source = work.pop_back_val().getDefiningOp();
          found.insert(source).second)
        work.append(Vals(source->getOperands()));
  });
}

constexpr int64_t kFewWeights = 4096;

bool isSmallConstant(Val x) { return x.constant() && elementCount(x.shape()) <= kFewWeights; }

/// Whether float would cost `op` little time and no bytes to speak of.
bool isCheap(mlir::Operation *op) {
  return !op->hasTrait<SumsProducts>() &&
         llvm::all_of(op->getOperands(), [](Val x) { return !x.constant() || isSmallConstant(x); });
}

/// Whether `op` takes or gives floats, whatever is done to the ops around it.
bool computesInFloat(mlir::Operation *op, const OpSet &integer) {
  return op && isa<Computation>(op) && !integer.contains(op) &&
         !isa<ConstantOp, QuantizeOp, DequantizeOp, ArgReduceOp, ShapeOp>(op);
}

/// Whether `op` is the tanh of a recurrent cell, whose result passes a gate.
bool isGatedTanh(mlir::Operation *op) {
  return computes(op, Unary::Tanh) && llvm::any_of(op->getUsers(), [](mlir::Operation *gate) {
           return computes(gate, Binary::Mul) && llvm::any_of(gate->getOperands(), [](Val x) {
                    return bool(definedBy(x, Unary::Sigmoid));
                  });
         });
}

/// The ops that would write a tensor whose grid drowns what is read from it, and those readers.
Layers findRuinous(const Layers &ops, const Ranges &ranges, const Integers &integers) {
  constexpr double kRuin = 0.05 * 0.05;
  Layers found;
  for (mlir::Operation *op : ops) {
    Val y = op->getResult(0);
    bool isFixed = ranges.roleOf(op) == Role::Fixed;
    std::optional<Grid> grid = isFixed ? integers.fixedGrid(op) : ranges.wanted(y);
    if (!grid || !isCheap(op) || ranges.noiseOn(*grid, y) < kRuin ||
        llvm::any_of(y.getUsers(), llvm::IsaPred<QuantizeOp>))
      continue;
    found.push_back(op);
    if (!isFixed)
      llvm::append_range(found, llvm::make_filter_range(y.getUsers(), isCheap));
  }
  return found;
}

} // namespace

Layers findIntegerOps(mlir::ModuleOp program, const Integers &integers,
                      const Calibration *calibration) {
  OpSet exact;
  for (mlir::Value x : findExactValues(program))
    exact.insert(x.getDefiningOp());
  addWeightOps(program, exact);
  auto areWeights = [&](mlir::Operation *op, Vals operands) {
    bool isKnown = !calibration || calibration->finite.contains(op);
    return llvm::all_of(operands, [&](Val x) {
      Tensor weights = weightsOf(x);
      return weights.size() > 0 && (isKnown || isAllFinite(weights));
    });
  };
  Layers ops;
  program.walk([&](mlir::Operation *op) {
    Role role = exact.contains(op) ? Role::None : integers.roleOf(op);
    if (isa<GatherOp>(op) && role != Role::None && weightsOf(op->getOperand(0)) &&
        !areWeights(op, {op->getOperand(0)}))
      return;
    if (role == Role::Weighted ? areWeights(op, Vals(op->getOperands().drop_front()))
                               : role != Role::None)
      ops.push_back(op);
  });
  return ops;
}

OpSet spareFloatOps(Layers &ops, mlir::ModuleOp program, const Calibration &calibration,
                    const Integers &integers, bool insistsOnDynamic) {
  OpSet integer(ops.begin(), ops.end());
  for (mlir::Operation *op :
       findRuinous(ops, Ranges(program, ops, calibration, integers), integers))
    integer.erase(op);
  // Ranges from training are the model's own.
  bool mayBeDynamic = integers.mayMix() && !contains<DequantizeOp>(program);
  OpSet floats = integers.mayMix() ? findStream(program) : OpSet();
  for (mlir::Operation *op : ops)
    if (mayBeDynamic && integers.rules.prefersFloat(op))
      floats.insert(op);
  llvm::set_subtract(integer, floats);
  // A recurrent layer would round its state in each step, and each rounding lives on.
  for (mlir::Operation *op : ops)
    if (isGatedTanh(op))
      floats.insert(op);
  // Tables that the model unpacks, such as angles, often need more than 8 bits.
  for (mlir::Operation *op : ops)
    if (isa<DenseOp, MatMulOp>(op) && llvm::all_of(op->getOperands(), isSmallConstant))
      integer.erase(op);
  auto isFloat = [&](mlir::Operation *op) { return computesInFloat(op, integer); };
  // Rounding as late as can be and widening as early costs no more conversions.
  for (mlir::Operation *op : ops) {
    auto sources = llvm::make_filter_range(activationsOf(op, integers.roleOf(op)),
                                           [](auto &use) { return !weightsOf(use.get()); });
    if (isCheap(op) && !sources.empty() &&
        llvm::all_of(sources, [&](auto &use) { return isFloat(use.get().getDefiningOp()); }))
      integer.erase(op);
  }
  OpSet afterLayers = mayBeDynamic ? findOpsAfterLayers(program) : OpSet();
  for (mlir::Operation *op : llvm::reverse(ops)) {
    auto takesFloats = [&](mlir::Operation *reader) {
      return isFloat(reader) || (isa<mlir::func::ReturnOp>(reader) && afterLayers.contains(op));
    };
    mlir::Operation *source = op->getOperand(0).getDefiningOp();
    bool isFused = source && integer.contains(source) && integers.rules.takesActivation(source, op);
    if (isCheap(op) && !isFused && llvm::all_of(op->getUsers(), takesFloats))
      integer.erase(op);
  }
  OpSet dynamic;
  if (mayBeDynamic && (insistsOnDynamic || liesBetweenLayers(program, floats)))
    dynamic = takeDynamicLayers(ops, integer, integers.rules);
  llvm::erase_if(ops, [&](auto *op) { return !integer.contains(op) && !dynamic.contains(op); });
  return dynamic;
}

} // namespace lathe::quant
