#include "quantize/Roles.h"

#include "ir/Fold.h"
#include "ir/Ops.h"

namespace lathe::quant {
namespace {

template <typename Key> struct Row {
  Key key;
  Role role;
  bool hasInt16 = true;
};

constexpr Row<Unary> kUnaries[] = {
    {Unary::Abs, Role::Computes},
    {Unary::Exp, Role::Computes},
    {Unary::Gelu, Role::Computes, false},
    {Unary::GeluTanh, Role::Computes, false},
    {Unary::HardSwish, Role::Computes, false},
    {Unary::Rsqrt, Role::Computes, false},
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
  auto binary = dyn_cast<BinaryOp>(op);
  return binary && binary.getFunction() == Binary::Prelu && Val(binary.getRhs()).splat();
}

} // namespace

Tensor weightsOf(mlir::Value operand) { return constantValue(operand, 4); }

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
        return op.getInterpolation() == Interpolation::Nearest ? Role::Moves : Role::Averages;
      })
      .Case([&](PadOp op) {
        return when(op.getMode() == PadMode::Constant ? Val(op.getFill()).splat() == 0.0 : isInt8,
                    Role::Moves);
      })
      .Case([](ClampOp) { return Role::Clamps; })
      .Case([](ConcatOp) { return Role::Joins; })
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
  if (auto unary = dyn_cast<UnaryOp>(op); unary && unary.getFunction() == Unary::Tanh)
    return {dtype, 0x1p-7, 0};
  return {dtype, 0x1p-8, INT8_MIN};
}

int64_t countActivations(mlir::Operation *op, Role role) {
  bool takesAll = role == Role::Joins || (role == Role::Computes && !isLeakyRelu(op));
  return takesAll ? op->getNumOperands() : 1;
}

} // namespace lathe::quant
