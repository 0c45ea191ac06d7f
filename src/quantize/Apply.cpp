// Decisions are made on the float program, which never changes, and carried out on its copy.
#include "quantize/Apply.h"

#include "ir/Build.h"
#include "ir/Ops.h"
#include "ir/Rewrite.h"
#include "quantize/FourBits.h"
#include "quantize/Roles.h"
#include "quantize/Weights.h"

namespace lathe::quant {
namespace {

/// Weights of up to this many elements save little more than their scales and operators take.
constexpr int64_t kLeastWeights = 1024;
/// Integer kernels rescale by less than 256.
constexpr float kLargestRescale = 250;

DType activationType(Mode mode) { return mode == Mode::Int16 ? DType::I16 : DType::I8; }

bool isWorthShrinking(Val weights) {
  Tensor tensor = weights.dtype() == DType::F32 ? weightsOf(weights) : Tensor();
  return tensor && tensor.size() > kLeastWeights && !weights.getDefiningOp<DequantizeOp>() &&
         isAllFinite(tensor);
}

bool hasShrinkableWeights(mlir::Operation *op, Mode mode) {
  if (mode == Mode::Float16)
    return isa<ConstantOp>(op) && isWorthShrinking(op->getResult(0));
  if (auto lookup = dyn_cast<GatherOp>(op))
    return lookup.getAxis() == 0 && Val(lookup.getInput()).rank() > 1 &&
           isWorthShrinking(lookup.getInput());
  return roleOf(op, DType::I8) == Role::Weighted && isWorthShrinking(op->getOperand(1));
}

/// The ops that compute a few floats on the way to an integer, which is usually a size.
llvm::DenseSet<mlir::Operation *> findSizeArithmetic(mlir::ModuleOp program) {
  llvm::DenseSet<mlir::Operation *> found;
  SmallVector<mlir::Operation *> work;
  program.walk([&](CastOp op) { isInteger(op.getTo()) ? work.push_back(op) : void(); });
  while (!work.empty())
    for (Val x : work.pop_back_val()->getOperands())
      if (mlir::Operation *source = x.getDefiningOp();
          source && isFloat(x.dtype()) && x.isStatic() && elementCount(x.shape()) <= 8 &&
          !isa<DenseOp, ConvOp>(source) && found.insert(source).second)
        work.push_back(source);
  return found;
}

bool takesActivation(mlir::Operation *op, ClampOp clamp) {
  constexpr std::pair<double, double> kFused[] = {{0, kInfinity}, {0, 6}, {-1, 1}};
  auto binary = dyn_cast<BinaryOp>(op);
  return llvm::is_contained(kFused, std::pair(clamp.getMin(), clamp.getMax())) &&
         (binary ? llvm::is_contained({Binary::Add, Binary::Sub, Binary::Mul}, binary.getFunction())
                 : isa<ConvOp, ConvTransposeOp, DenseOp>(op));
}

/// Puts quantize and dequantize ops around the chosen ops.
class Activations {
public:
  Activations(const Layers &chosen, const Calibration &calibration, DType dtype,
              const mlir::IRMapping &copies)
      : calibration(calibration), dtype(dtype), copies(copies) {
    for (mlir::Operation *op : chosen)
      roles[op] = roleOf(op, dtype);
    grids = calibration.given;
  }

  void quantizeOp(mlir::Operation *op, bool inputsAreStored) {
    Role role = roles.lookup(op);
    Val x = op->getOperand(0), y = op->getResult(0);
    // Floats that are only moved lose nothing, so they stay floats until a kernel needs them.
    bool isStored = grids.contains(x) || trainedGrid(x.getDefiningOp()) || x.constant() ||
                    (inputsAreStored && isa<mlir::BlockArgument>(x));
    bool feedsKernels = llvm::none_of(y.getUsers(), [&](mlir::Operation *reader) {
      return llvm::is_contained({Role::None, Role::Moves}, roles.lookup(reader));
    });
    if (role == Role::Moves && !isStored && !feedsKernels)
      return;

    bool keepsGrid = role == Role::Moves || role == Role::Averages;
    std::optional<Grid> result = role == Role::Fixed ? fixedGrid(op, dtype)
                                 : keepsGrid         ? gridOf(x)
                                                     : wantedGrid(y);
    SmallVector<Grid> inputs;
    for (Val operand : op->getOperands().take_front(countActivations(op, role))) {
      std::optional<Grid> grid = role == Role::Joins ? result : gridOf(operand);
      if (!grid || !result)
        return;
      inputs.push_back(*grid);
    }

    mlir::Operation *copy = copies.lookup(op);
    Emitter before(copy);
    if (unrounded.contains(x)) {
      finish(op, inputs[0]);
      return;
    }
    for (auto [operand, grid] : llvm::zip(copy->getOpOperands(), inputs))
      operand.set(rounded(operand.get(), grid));
    if (auto clamp = dyn_cast<ClampOp>(op);
        clamp && inputs[0].liesWithin(clamp.getMin(), clamp.getMax())) {
      copy->getResult(0).replaceAllUsesWith(copy->getOperand(0));
      grids[y] = inputs[0];
      return;
    }
    if (role == Role::Weighted || role == Role::Computes || role == Role::Clamps)
      result->scale = std::max(result->scale, innerStep(op, inputs) / kLargestRescale);
    finish(op, *result);
  }

  /// Makes the float32 inputs and outputs of `function` integers.
  void storePorts(Function function, Io inputs, Io outputs) {
    mlir::Block &body = copies.lookup(function.getOperation())->getRegion(0).front();
    for (auto [x, use] :
         llvm::zip(function.front().back().getOperands(), body.back().getOpOperands()))
      if (std::optional<Grid> grid = outputs == Io::Float ? std::nullopt : gridOf(x)) {
        DType stored = storedType(outputs);
        Emitter before(&body.back());
        Val real = use.get();
        bool isReady = Grid::of(real.getDefiningOp()) == grid->as(stored);
        use.set(isReady ? Val(real.getDefiningOp()->getOperand(0)) : grid->as(stored).store(real));
      }
    for (auto [x, argument] : llvm::zip(function.getArguments(), body.getArguments()))
      if (std::optional<Grid> grid = inputs == Io::Float ? std::nullopt : gridOf(x))
        grid->as(storedType(inputs)).receive(argument);
    updateType(llvm::cast<Function>(body.getParentOp()));
  }

private:
  std::optional<Grid> trainedGrid(mlir::Operation *op) const {
    std::optional<Grid> grid = Grid::of(op);
    return grid && grid->dtype == dtype ? grid : std::nullopt;
  }

  /// The grid on which an op reads `x`.
  std::optional<Grid> gridOf(Val x) {
    if (x.dtype() != DType::F32)
      return std::nullopt;
    if (auto known = grids.find(x); known != grids.end())
      return known->second;
    if (std::optional<Grid> trained = trainedGrid(x.getDefiningOp()))
      return trained;
    Tensor tensor = x.constant();
    if (!tensor)
      return wantedGrid(x);
    Statistics values;
    values.add(tensor.dense().values<float>(), 1);
    return values.hasRange() ? std::optional(values.fullGrid(dtype)) : std::nullopt;
  }

  /// Rounding commutes with ops that only pick or clamp, so the range that counts is the last one.
  std::optional<Grid> wantedGrid(Val x) {
    while (x.hasOneUse()) {
      mlir::Operation *reader = *x.user_begin();
      if (std::optional<Grid> trained = trainedGrid(reader))
        return trained;
      if (!llvm::is_contained({Role::Moves, Role::Joins, Role::Clamps}, roles.lookup(reader)))
        break;
      x = reader->getResult(0);
    }
    const Statistics &seen = calibration.of(x);
    if (!seen.hasRange())
      return std::nullopt;
    // The greatest scores are the rarest, and the only ones that a softmax shows.
    bool isScores = x.hasOneUse() && isa<SoftmaxOp>(*x.user_begin());
    return isScores ? seen.fullGrid(dtype) : seen.bestGrid(dtype);
  }

  /// A subgraph receives floats, so a value from outside is rounded again within it.
  static Val rounded(Val x, const Grid &grid) {
    bool isNear = x.getParentBlock() == Emitter::current().builder.getBlock();
    return isNear && Grid::of(x.getDefiningOp()) == grid ? x : grid.round(x);
  }

  /// The coarsest step that the kernel of `op` rescales from. A layer gets its weights here.
  float innerStep(mlir::Operation *op, ArrayRef<Grid> inputs) {
    float first = inputs.front().scale, last = inputs.back().scale;
    if (roles.lookup(op) == Role::Weighted)
      return first * quantizeLayer(copies.lookup(op), calibration.of(op->getOperand(0)).means(),
                                   Accumulator{first, dtype == DType::I8 ? 0x1p30 : 0x1p38});
    auto binary = dyn_cast<BinaryOp>(op);
    bool multiplies = isa<MatMulOp>(op) || (binary && binary.getFunction() == Binary::Mul);
    if (auto unary = dyn_cast<UnaryOp>(op); unary && unary.getFunction() == Unary::Rsqrt)
      return 0;
    return multiplies ? first * last : std::max(first, last);
  }

  /// Rounds the result of `op`, unless a clamp follows that the writer will fuse with it.
  void finish(mlir::Operation *op, const Grid &grid) {
    Val y = op->getResult(0);
    grids[y] = grid;
    auto clamp = y.hasOneUse() ? dyn_cast<ClampOp>(*y.user_begin()) : ClampOp();
    if (clamp && roles.contains(clamp) && clamp->getBlock() == op->getBlock() &&
        takesActivation(op, clamp) && wantedGrid(clamp.getResult())) {
      unrounded.insert(y);
      return;
    }
    mlir::Operation *copy = copies.lookup(op);
    Emitter after(copy->getNextNode());
    after.location = copy->getLoc();
    auto uses = llvm::to_vector(llvm::make_pointer_range(copy->getUses()));
    Val result = grid.round(copy->getResult(0));
    for (mlir::OpOperand *use : uses)
      use->set(result);
  }

  const Calibration &calibration;
  DType dtype;
  const mlir::IRMapping &copies;
  llvm::DenseMap<mlir::Operation *, Role> roles;
  /// The grids of the results of the ops that are quantized so far.
  llvm::DenseMap<mlir::Value, Grid> grids;
  llvm::DenseSet<mlir::Value> unrounded;
};

} // namespace

Layers findLayers(mlir::ModuleOp program, Mode mode) {
  llvm::DenseSet<mlir::Operation *> exact = findSizeArithmetic(program);
  auto hasIntegerKernel = [&](mlir::Operation *op) {
    Role role = exact.contains(op) ? Role::None : roleOf(op, activationType(mode));
    if (role != Role::Weighted)
      return role != Role::None;
    return llvm::all_of(op->getOperands().drop_front(), [](Val x) {
      Tensor weights = weightsOf(x);
      return weights.size() > 0 && isAllFinite(weights);
    });
  };
  Layers layers;
  program.walk([&](mlir::Operation *op) {
    if (hasIntegerActivations(mode) ? hasIntegerKernel(op) : hasShrinkableWeights(op, mode))
      layers.push_back(op);
  });
  return layers;
}

Program apply(mlir::ModuleOp program, const Layers &chosen, const Calibration &calibration,
              Mode mode, Io inputs, Io outputs) {
  mlir::IRMapping copies;
  Program result = llvm::cast<mlir::ModuleOp>(program->clone(copies));
  Activations activations(chosen, calibration, activationType(mode), copies);
  for (mlir::Operation *op : chosen) {
    mlir::Operation *copy = copies.lookup(op);
    Emitter before(copy);
    if (hasIntegerActivations(mode))
      activations.quantizeOp(op, inputs != Io::Float);
    else if (isa<ConstantOp>(op))
      halveConstant(copy);
    else if (mode == Mode::Weights4 && takesBlocks(op))
      quantizeInBlocks(copy, calibration.of(op->getOperand(0)));
    else if (isa<GatherOp>(op))
      quantizeTable(copy);
    else
      quantizeLayer(copy, calibration.of(op->getOperand(0)).means(), std::nullopt);
  }
  for (Function function : program.getOps<Function>())
    activations.storePorts(function, inputs, outputs);
  eraseDeadOps(*result);
  inferShapes(*result);
  return result;
}

} // namespace lathe::quant
