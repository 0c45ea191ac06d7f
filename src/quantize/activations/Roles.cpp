#include "quantize/activations/Roles.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "ir/rewrite/Account.h"
#include "ir/rewrite/Fold.h"
#include "llvm/Support/SaveAndRestore.h"

namespace lathe::quant {
namespace {

template <typename Key> struct Row {
  Key key;
  Role role;
  bool hasInt16 = true;
};

constexpr Row<Unary> kUnaries[] = {
    {Unary::Abs, Role::Computes},
    {Unary::Elu, Role::Computes, false},
    {Unary::Exp, Role::Computes, false},
    {Unary::Gelu, Role::Computes, false},
    {Unary::GeluTanh, Role::Computes, false},
    {Unary::HardSwish, Role::Computes, false},
    {Unary::Log, Role::Computes, false},
    {Unary::Rsqrt, Role::Computes, false},
    {Unary::Square, Role::Computes},
    {Unary::Sigmoid, Role::Fixed},
    {Unary::Tanh, Role::Fixed},
};

constexpr Row<Binary> kBinaries[] = {
    {Binary::Add, Role::Computes},
    {Binary::Sub, Role::Computes},
    {Binary::Mul, Role::Computes},
    {Binary::Prelu, Role::Computes, false},
    {Binary::SquaredDifference, Role::Computes, false},
    {Binary::Min, Role::Joins},
    {Binary::Max, Role::Joins},
    {Binary::LooseMin, Role::Joins},
    {Binary::LooseMax, Role::Joins},
};

constexpr Row<Combiner> kReductions[] = {{Combiner::Max, Role::Moves},
                                         {Combiner::Min, Role::Moves},
                                         {Combiner::Mean, Role::Computes},
                                         {Combiner::Sum, Role::Computes, false}};
constexpr Row<Combiner> kPools[] = {{Combiner::Max, Role::Moves}, {Combiner::Mean, Role::Averages}};

/// The kernel holds one slope as a float among its options.
bool isLeakyRelu(mlir::Operation *op) {
  return isBinary(op, Binary::Prelu) && Val(op->getOperand(1)).splat();
}

} // namespace

mlir::OpOperand &weightsOperand(mlir::Operation *op) {
  return op->getOpOperand(isa<GatherOp>(op) ? 0 : 1);
}

Tensor weightsOf(mlir::Value operand) {
  // It is asked many times and must always answer alike, so it draws on no budget that runs out.
  Account::Budget &steps = Account::of(operand.getContext()).foldingSteps;
  llvm::SaveAndRestore allSpent(steps.spent, static_cast<double>(steps.total));
  return constantValue(operand, 4);
}

Role roleOf(mlir::Operation *op, DType dtype) {
  if (op->getNumResults() != 1 || Val(op->getResult(0)).dtype() != DType::F32)
    return Role::None;
  bool isInt8 = dtype == DType::I8;
  auto when = [](bool holds, Role role) { return holds ? role : Role::None; };
  auto find = [&](const auto &rows, auto key) {
    const auto *row = llvm::find_if(rows, [&](const auto &r) { return r.key == key; });
    return row == std::end(rows) ? Role::None : when(isInt8 || row->hasInt16, row->role);
  };
  return llvm::TypeSwitch<mlir::Operation *, Role>(op)
      .Case([&](UnaryOp op) { return find(kUnaries, op.getFunction()); })
      .Case([&](BinaryOp op) {
        return isLeakyRelu(op) ? Role::Computes : find(kBinaries, op.getFunction());
      })
      .Case([&](ReduceOp op) { return find(kReductions, op.getCombiner()); })
      .Case([&](PoolOp op) { return find(kPools, op.getCombiner()); })
      .Case([&](SoftmaxOp op) { return when(isInt8 || !op.getLogarithm(), Role::Fixed); })
      .Case([&](ResizeOp op) {
        // The int16 kernel holds positions in 10 bits, which drift by many steps across an image.
        return op.getInterpolation() == Interpolation::Nearest ? Role::Moves
                                                               : when(isInt8, Role::Averages);
      })
      .Case([&](PadOp op) {
        if (op.getMode() != PadMode::Constant)
          return when(isInt8, Role::Moves);
        return Val(op.getFill()).splat() == 0.0 ? Role::Moves : Role::Joins;
      })
      .Case([&](ClampOp op) {
        return when(isInt8 || (op.getMin() == 0 && op.getMax() != 1), Role::Clamps);
      })
      .Case<ConcatOp, SelectOp>([](mlir::Operation *) { return Role::Joins; })
      .Case([&](UpdateSliceOp) { return when(isInt8, Role::Joins); })
      .Case([](MatMulOp) { return Role::Computes; })
      .Case<ConvOp, ConvTransposeOp, DenseOp>([&](mlir::Operation *layer) {
        return when(Val(layer->getOperand(1)).rank() <= 4 &&
                        llvm::all_of(layer->getOperands().drop_front(),
                                     [](Val x) { return bool(weightsOf(x)); }),
                    Role::Weighted);
      })
      .Case<BroadcastOp, GatherOp, GatherNdOp, ReshapeOp, ReverseOp, SliceOp, TransposeOp>(
          [](mlir::Operation *) { return Role::Moves; })
      .Case<BatchToSpaceOp, DepthToSpaceOp, SpaceToBatchOp, SpaceToDepthOp, TileOp>(
          [&](mlir::Operation *) { return when(isInt8, Role::Moves); })
      .Default(Role::None);
}

Grid fixedGrid(mlir::Operation *op, DType dtype) {
  if (dtype == DType::I16)
    return {dtype, 0x1p-15, 0};
  if (auto softmax = dyn_cast<SoftmaxOp>(op); softmax && softmax.getLogarithm())
    return {dtype, 0x1p-4, INT8_MAX};
  if (isUnary(op, Unary::Tanh))
    return {dtype, 0x1p-7, 0};
  return {dtype, 0x1p-8, INT8_MIN};
}

MutableArrayRef<mlir::OpOperand> activationsOf(mlir::Operation *op, Role role) {
  MutableArrayRef<mlir::OpOperand> all = op->getOpOperands();
  if (role != Role::Joins && (role != Role::Computes || isLeakyRelu(op)))
    return all.take_front(1);
  return isa<UpdateSliceOp, PadOp>(op) ? all.take_front(2) : all.drop_front(isa<SelectOp>(op));
}

std::optional<std::pair<double, double>> boundsOf(mlir::Operation *op) {
  if (auto clamp = dyn_cast<ClampOp>(op))
    return std::pair(clamp.getMin(), clamp.getMax());
  bool isFloor = isBinary(op, Binary::Max) || isBinary(op, Binary::LooseMax);
  if (!isFloor && !isBinary(op, Binary::Min) && !isBinary(op, Binary::LooseMin))
    return std::nullopt;
  std::optional<double> bound = Val(op->getOperand(1)).splat();
  if (!bound || std::isnan(*bound) || op->getOperand(0).getType() != op->getResult(0).getType())
    return std::nullopt;
  return isFloor ? std::pair(*bound, kInfinity) : std::pair(-kInfinity, *bound);
}

float finestStep(mlir::Operation *op, ArrayRef<Grid> inputs) {
  float first = inputs.front().scale, last = inputs.back().scale, most = std::max(first, last);
  bool multiplies = isBinary(op, Binary::Mul) || isUnary(op, Unary::Square);
  // Before it saturates, a product must fit twice the bits of its factors.
  if (multiplies)
    return 2.1F * first * last;
  if (isa<MatMulOp>(op))
    return first * last / kLargestRescale;
  if (isBinary(op, Binary::SquaredDifference))
    return most * most / 4000;
  // These are tables, or as good as tables.
  if (isa<UnaryOp>(op) && !isUnary(op, Unary::Abs) && !isUnary(op, Unary::HardSwish))
    return 0;
  return most / kLargestRescale;
}

bool takesActivation(mlir::Operation *op, mlir::Operation *clamp) {
  constexpr std::pair<double, double> kFused[] = {{0, kInfinity}, {0, 6}, {-1, 1}};
  return isa<ClampOp>(clamp) && llvm::is_contained(kFused, boundsOf(clamp)) &&
         clamp->getBlock() == op->getBlock() &&
         (isBinary(op, Binary::Add) || isBinary(op, Binary::Sub) || isBinary(op, Binary::Mul) ||
          op->hasTrait<HasWeights>());
}

bool isBinary(mlir::Operation *op, Binary function) {
  auto binary = llvm::dyn_cast_if_present<BinaryOp>(op);
  return binary && binary.getFunction() == function;
}

bool isUnary(mlir::Operation *op, Unary function) {
  auto unary = llvm::dyn_cast_if_present<UnaryOp>(op);
  return unary && unary.getFunction() == function;
}

std::optional<double> numberOf(mlir::Operation *op, Binary function) {
  bool keepsShape =
      isBinary(op, function) && op->getOperand(0).getType() == op->getResult(0).getType();
  return keepsShape ? Val(op->getOperand(1)).splat() : std::nullopt;
}

} // namespace lathe::quant
