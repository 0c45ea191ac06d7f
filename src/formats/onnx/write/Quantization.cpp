#include "formats/onnx/write/Quantization.h"

#include "formats/onnx/write/Levels.h"
#include "formats/onnx/write/Routes.h"
#include "ir/analysis/Match.h"
#include "ir/rewrite/Rewrite.h"
#include "quantize/activations/Roles.h"
#include "quantize/weights/Shrink.h"

namespace lathe::onnx::writer {
namespace {

using quant::Grid;
using quant::Role;

Role roleInRuntime(mlir::Operation *op) {
  if (op->getNumResults() != 1 || Val(op->getResult(0)).dtype() != F32)
    return Role::None;
  if (op->hasTrait<HasWeights>())
    return quant::isLayer(op) ? Role::Weighted : Role::None;
  if (computes(op, {Binary::Add, Binary::Mul}) || computes(op, Unary::Sigmoid) ||
      quant::numberOf(op, Binary::Prelu))
    return Role::Computes;
  return llvm::TypeSwitch<mlir::Operation *, Role>(op)
      .Case<ReshapeOp, TransposeOp, SliceOp, GatherOp, BroadcastOp, TileOp>(
          [](auto) { return Role::Moves; })
      .Case([](ConcatOp) { return Role::Joins; })
      .Case([](ClampOp) { return Role::Clamps; })
      .Case([](MatMulOp) { return Role::Computes; })
      .Case([](SoftmaxOp op) { return op.getLogarithm() ? Role::None : Role::Fixed; })
      .Case([](ResizeOp op) {
        return op.getInterpolation() == Interpolation::Nearest ? Role::Moves : Role::None;
      })
      .Case([](PoolOp op) {
        return op.getCombiner() == Combiner::Max    ? Role::Moves
               : op.getCombiner() == Combiner::Mean ? Role::Computes
                                                    : Role::None;
      })
      .Case([](ReduceOp op) {
        Val x = op.getInput();
        bool poolsImage = x.rank() == 4 && op.getAxes() == IntsRef{1, 2} &&
                          allStatic(pick(x.dims(), op.getAxes()));
        return poolsImage && op.getCombiner() == Combiner::Mean ? Role::Computes : Role::None;
      })
      .Default(Role::None);
}

/// The kernels rescale in float32, so they ask little of the steps.
class Rules : public quant::KernelRules {
public:
  Role roleOf(mlir::Operation *op, DType) const override { return roleInRuntime(op); }
  Grid fixedGrid(mlir::Operation *, DType) const override { return {I8, 0x1p-8F, INT8_MIN}; }
  float finestScore() const override { return 0; }
  /// The kernel for a mean fails if it must multiply by 256.
  float finestStep(mlir::Operation *op, ArrayRef<Grid> inputs) const override {
    return isa<ReduceOp, PoolOp>(op) ? inputs.front().scale / 200 : 0;
  }
  bool takesActivation(mlir::Operation *op, mlir::Operation *clamp) const override {
    Role role = roleInRuntime(op);
    return clamp->getBlock() == op->getBlock() &&
           (role == Role::Weighted || role == Role::Computes);
  }
  bool hasKernel(mlir::Operation *) const override { return false; }
  bool wantsCentered(mlir::OpOperand &) const override { return false; }
};

/// Spells an op in those that have integer kernels.
Replacement spelledForIntegers(mlir::Operation *op) {
  if (isa<ContractOp>(op) || computes(op, {Unary::Swish, Unary::HardSwish, Unary::Square}))
    return llvm::cast<Computation>(op).decompose();
  std::optional<double> number = quant::numberOf(op, Binary::Sub);
  return number && isFloat(Val(op->getResult(0)).dtype()) ? Val(op->getOperand(0)) + -*number
                                                          : Val();
}

} // namespace

void checkQuantization(const quant::Options &options, int64_t opset) {
  if (options.mode == quant::Mode::Int16)
    throw UsageError("ONNX Runtime has no kernels for --quantize int16\n"
                     "note: use int8 with --max-error, or dynamic");
  if (options.mode == quant::Mode::Weights4 && opset < 21)
    throw UsageError("--quantize weights4 needs --opset 21 or more");
}

quant::Outcome quantizeForRuntime(mlir::ModuleOp program, const quant::Options &options) {
  using enum quant::Mode;
  quant::Mode mode = options.mode.value();
  if (mode == Int8)
    rewrite(program, spelledForIntegers);
  if (mode == Float16 || mode == Weights4)
    quant::liftTinyWeights(program);
  Rules rules;
  quant::Outcome outcome = quant::quantizeProgram(program, options, *quant::schemeFor(mode, rules));
  if (mode == Dynamic || mode == Weights4)
    (*outcome.program)->setAttr(kDynamicRange, mlir::UnitAttr::get(program.getContext()));
  if (mode == Weights4)
    (*outcome.program)->setAttr(kRoundsBesideBlocks, mlir::UnitAttr::get(program.getContext()));
  return outcome;
}

Unsupported findFloatOps(mlir::ModuleOp program) {
  Unsupported found;
  program.walk([&](Computation op) {
    auto isReal = [](Val x) { return isFloat(x.dtype()); };
    auto isWidened = [&](Val x) {
      return !isReal(x) || beforeViews(x).getDefiningOp<DequantizeOp>();
    };
    if (isa<QuantizeOp, DequantizeOp, ShapeOp, ReshapeOp, TransposeOp>(op) ||
        (llvm::none_of(op->getOperands(), isReal) && llvm::none_of(op->getResults(), isReal)))
      return;
    bool isFused =
        op->hasTrait<SumsProducts>()
            ? hasIntegerKernel(op)
            : (roleInRuntime(op) != Role::None || isa<ArgReduceOp>(op)) &&
                  llvm::all_of(quant::activationsOf(op, roleInRuntime(op)),
                               [&](mlir::OpOperand &use) { return isWidened(use.get()); });
    if (!isFused)
      found.add(op, "");
  });
  return found;
}

} // namespace lathe::onnx::writer
