#include "formats/onnx/write/Levels.h"

#include "formats/onnx/write/Routes.h"
#include "ir/rewrite/Fold.h"
#include "ir/rewrite/Rewrite.h"
#include "quantize/activations/Grid.h"

namespace lathe::onnx::writer {
namespace {

using quant::Grid;

/// Adding it turns either type of 8 bits into the other, once it is cast.
constexpr int64_t kSignBit = 128;

Tensor withRank(const Tensor &x, int64_t rank) {
  return x.reshape(join(Ints(rank - x.rank(), 1), x.shape()));
}

/// `parameter` of a tensor that is reshaped. Null if its channels do not stay one axis.
Tensor reshaped(const Tensor &parameter, IntsRef from, IntsRef to) {
  Ints shape(to.size(), 1);
  if (parameter.size() == 1)
    return parameter.reshape(shape);
  const int64_t *channels = llvm::find(parameter.shape(), parameter.size());
  if (channels == parameter.shape().end())
    return {};
  int64_t before = elementCount(from.take_front(channels - parameter.shape().begin()));
  for (size_t axis = 0; axis < to.size(); ++axis)
    if (to[axis] == *channels && elementCount(to.take_front(axis)) == before) {
      shape[axis] = *channels;
      return parameter.reshape(shape);
    }
  return {};
}

Tensor asUnsigned(const Tensor &levels) {
  if (levels.dtype() == U8)
    return levels;
  return Tensor::deferredByElement(U8, levels.shape(), levels, [](ArrayRef<Tensor> parts) {
    Tensor flipped = Tensor::empty(U8, parts[0].shape());
    flipped.assign(parts[0].cast(U8));
    for (uint8_t &level : flipped.values<uint8_t>())
      level ^= kSignBit;
    return flipped;
  });
}

bool fitsFourBits(const Tensor &levels) {
  int offset = isSigned(levels.dtype()) ? 8 : 0;
  bool fits = byteWidth(levels.dtype()) == 1;
  levels.streamBytes([&](StringRef piece) {
    fits = fits && llvm::all_of(piece, [&](char level) { return uint8_t(level + offset) < 16; });
  });
  return fits;
}

/// That of an op whose operand has its result's shape.
std::optional<Grid> gridOf(mlir::Operation *op) {
  std::optional<Grid> grid = Grid::of(op);
  return grid && Val(op->getOperand(0)).dims() == Val(op->getResult(0)).dims() ? grid
                                                                               : std::nullopt;
}

/// The grid of a tensor that is dequantized from uint8.
std::optional<Grid> byteGridOf(Val x) {
  std::optional<Grid> grid = gridOf(beforeViews(x).getDefiningOp<DequantizeOp>());
  return grid && grid->dtype == U8 ? grid : std::nullopt;
}

/// The int8 `x` plus 128. It looks through a few moves for the uint8 that `x` was made of.
Val unsignedLevels(Val x, int depth = 0) {
  constexpr int kDeepest = 6;
  mlir::Operation *source = x.getDefiningOp();
  if (BinaryOp sum =
          x.getDefiningOp<CastOp>() ? definedBy(source->getOperand(0), Binary::Add) : nullptr;
      sum && Val(sum.getLhs()).dtype() == U8 && Val(sum.getRhs()).splat() == kSignBit &&
      Val(sum.getLhs()).dims() == x.dims())
    return sum.getLhs();
  if (!source || depth == kDeepest || !(source->hasTrait<MovesElements>() || isa<PadOp>(source)))
    return cast(x, U8) + kSignBit;
  Vals operands(source->getOperands());
  for (Val &operand : operands)
    operand = operand.dtype() == I8 ? unsignedLevels(operand, depth + 1) : operand;
  return reemit(source, operands).front();
}

Replacement prepare(mlir::Operation *op) {
  std::optional<Grid> grid = gridOf(op);
  if (!grid || byteWidth(grid->dtype) != 1)
    return {};
  Val x = op->getOperand(0);
  auto rounding = dyn_cast<QuantizeOp>(op);
  if (!rounding)
    return grid->dtype == I8 ? grid->as(U8).load(unsignedLevels(x)) : Val();
  if (grid->dtype == I8) {
    Val levels = quantize(x, rounding.getScale(), scalarOf(U8, grid->as(U8).zeroPoint),
                          rounding.getMin() + kSignBit, rounding.getMax() + kSignBit);
    return cast(levels + kSignBit, I8);
  }
  auto bounded = x.getDefiningOp<ClampOp>();
  if (!bounded)
    return {};
  auto levelOf = [&](double real) {
    return static_cast<int64_t>(std::clamp<double>(
        std::round(real / grid->scale) + static_cast<double>(grid->zeroPoint),
        static_cast<double>(rounding.getMin()), static_cast<double>(rounding.getMax())));
  };
  return quantize(bounded.getInput(), rounding.getScale(), rounding.getZeroPoint(),
                  levelOf(bounded.getMin()), levelOf(bounded.getMax()));
}

/// The steps of a layer's accumulators, and its bias in those.
struct Accumulators {
  /// Nothing if the bias does not lie on those steps.
  static std::optional<Accumulators> of(mlir::Operation *layer) {
    Tensor bias = constantValue(layer->getOperand(2));
    if (!bias)
      return std::nullopt;
    Accumulators found = {Levels::of(layer->getOperand(1))->forKernel().scale.toVector<float>()};
    float inputStep = byteGridOf(layer->getOperand(0))->scale;
    for (auto [step, real] : llvm::zip(found.steps, bias.toVector<double>())) {
      step *= inputStep;
      double count = real / step, size = std::abs(count);
      if (!(size < INT32_MAX && std::abs(count - std::round(count)) < 0.01 + size * 1e-5))
        return std::nullopt;
      found.bias.push_back(static_cast<int32_t>(std::round(count)));
    }
    return found;
  }

  SmallVector<float, 6> steps;
  SmallVector<int32_t> bias;
};

bool hasFullRange(QuantizeOp op, const Grid &grid) {
  return op.getMin() == grid.lowestLevel() && op.getMax() == grid.highestLevel();
}

Verdict judgeQuantize(QuantizeOp op, Facts &facts) {
  std::optional<Grid> grid = gridOf(op);
  return grid && (byteWidth(grid->dtype) == 1 || (facts.opset >= 21 && hasFullRange(op, *grid)))
             ? Verdict::legal()
             : Verdict::decompose();
}

Id onGrid(Writer &w, StringRef kind, Id x, const Grid &grid) {
  return w.node(
      kind, {x, w.scalar(F32, grid.scale), w.constant(Tensor::scalar(grid.dtype, grid.zeroPoint))});
}

void writeQuantize(Writer &w, QuantizeOp op) {
  Grid grid = *gridOf(op);
  Ints order = w.orderOf(op.getInput());
  Id levels = onGrid(w, "QuantizeLinear", w.get(op.getInput(), order), grid);
  if (!hasFullRange(op, grid))
    levels = w.node("Clip", {levels, w.constant(Tensor::scalar(grid.dtype, op.getMin())),
                             w.constant(Tensor::scalar(grid.dtype, op.getMax()))});
  w.place(op.getResult(), levels, order);
}

/// Where it finds DequantizeLinear before a product, the runtime rounds the other operand too. And
/// it never folds one. So the operands of a float layer are widened by plain arithmetic. So is what
/// lies between two roundings, of which it would make one.
void writeDequantize(Writer &w, DequantizeOp op) {
  Val x = op.getInput(), y = op.getResult();
  std::optional<Grid> grid = gridOf(op);
  auto isFloatLayer = [](mlir::Operation *reader) {
    return reader->hasTrait<SumsProducts>() && !hasIntegerKernel(reader);
  };
  auto roundsAnew = [&](mlir::Operation *reader) {
    return isa<QuantizeOp>(reader) && Grid::of(reader) != grid;
  };
  bool isBetween =
      beforeViews(x).getDefiningOp<QuantizeOp>() && llvm::all_of(readersOf(y), roundsAnew);
  if (grid && (byteWidth(grid->dtype) == 1 || w.opset >= 21) && !isBetween &&
      llvm::none_of(readersOf(y), isFloatLayer))
    return w.defer(y, w.orderOf(x), [&w, x, grid](IntsRef order) {
      return onGrid(w, "DequantizeLinear", w.get(x, order), *grid);
    });
  std::optional<Levels> levels = Levels::of(y);
  bool isShifted = Val(op.getZeroPoint()).splat() != 0.0 || x.dims() != y.dims();
  auto widen = [&w, isShifted](Id values, Id scale, Id zeroPoint) {
    Id steps = w.cast(values, F32);
    return w.node("Mul",
                  {isShifted ? w.node("Sub", {steps, w.cast(zeroPoint, F32)}) : steps, scale});
  };
  if (grid && !levels)
    return w.defer(y, w.orderOf(x), [&w, widen, x, grid](IntsRef order) {
      return widen(w.get(x, order), w.scalar(F32, grid->scale),
                   w.constant(Tensor::scalar(grid->dtype, grid->zeroPoint)));
    });
  if (!levels)
    return w.place(y, widen(w[x], w[op.getScale()], w[op.getZeroPoint()]));
  w.defer(y, range(y.rank()), [&w, widen, levels](IntsRef order) {
    auto [values, scale, zeroPoint] = levels->transposed(order);
    bool hasBlocks = !llvm::is_contained(scale.shape(), scale.size());
    return widen(hasBlocks && w.opset >= 21 && fitsFourBits(values) ? w.packed(values)
                                                                    : w.constant(values),
                 w.constant(scale), w.constant(zeroPoint));
  });
}

} // namespace

std::optional<Levels> Levels::of(Val x) {
  mlir::Operation *op = x.getDefiningOp();
  if (auto widening = llvm::dyn_cast_if_present<DequantizeOp>(op)) {
    Levels levels = {Val(widening.getInput()).constant(), Val(widening.getScale()).constant(),
                     Val(widening.getZeroPoint()).constant()};
    if (!levels.values || !levels.scale || !levels.zeroPoint || levels.values.shape() != x.shape())
      return std::nullopt;
    return Levels{levels.values, withRank(levels.scale, x.rank()),
                  withRank(levels.zeroPoint, x.rank())};
  }
  std::optional<Levels> inner =
      llvm::isa_and_present<TransposeOp, ReshapeOp>(op) ? of(op->getOperand(0)) : std::nullopt;
  if (!inner || !x.isStatic())
    return std::nullopt;
  if (auto moved = dyn_cast<TransposeOp>(op))
    return inner->transposed(moved.getPerm());
  Levels levels = {inner->values.reshape(x.shape()),
                   reshaped(inner->scale, inner->values.shape(), x.shape()),
                   reshaped(inner->zeroPoint, inner->values.shape(), x.shape())};
  return levels.scale && levels.zeroPoint ? std::optional(levels) : std::nullopt;
}

Levels Levels::transposed(IntsRef perm) const {
  return {values.transpose(perm), scale.transpose(perm), zeroPoint.transpose(perm)};
}

bool Levels::areByChannel() const {
  return byteWidth(values.dtype()) == 1 && scale.size() == scale.dim(0) &&
         llvm::all_equal(zeroPoint.toVector<int64_t>());
}

Levels Levels::forKernel() const {
  Ints rows = {values.dim(0)};
  return {asUnsigned(values), scale.reshape(scale.size()).broadcast(rows),
          asUnsigned(zeroPoint.reshape(zeroPoint.size()).slice(0, 0, 1)).dense().broadcast(rows)};
}

void prepareLevels(mlir::ModuleOp program) { rewrite(program, prepare); }

bool hasIntegerKernel(mlir::Operation *op) {
  if (!isa<ConvOp, DenseOp, MatMulOp>(op) || !byteGridOf(op->getOperand(0)))
    return false;
  std::optional<Levels> weights = Levels::of(op->getOperand(1));
  if (isa<MatMulOp>(op) || !weights)
    return !isa<ConvOp>(op) && byteGridOf(op->getOperand(1));
  bool givesLevels = llvm::all_of(readersOf(op->getResult(0)), llvm::IsaPred<QuantizeOp>);
  return weights->areByChannel() && (givesLevels || isa<DenseOp>(op)) &&
         (op->getNumOperands() < 3 || Accumulators::of(op));
}

static bool hasIntegerWeights(mlir::Operation *layer) {
  return hasIntegerKernel(layer) && Levels::of(layer->getOperand(1));
}

Id weightsOf(Writer &w, mlir::Operation *layer, IntsRef order) {
  if (!hasIntegerWeights(layer))
    return w.get(layer->getOperand(1), order);
  auto [values, scale, zeroPoint] = Levels::of(layer->getOperand(1))->forKernel();
  return w.node("DequantizeLinear",
                {w.constant(values.transpose(order)), w.constant(scale), w.constant(zeroPoint)},
                {{"axis", inversePermutation(order)[0]}});
}

Id biasOf(Writer &w, mlir::Operation *layer) {
  if (!hasIntegerWeights(layer))
    return w[layer->getOperand(2)];
  auto [steps, bias] = *Accumulators::of(layer);
  return w.node("DequantizeLinear",
                {w.constant(Tensor::of<int32_t>(bias)), w.constant(Tensor::of<float>(steps))},
                {{"axis", 0}});
}

Id transposedBlocks(Writer &w, Val weights) {
  auto joined = weights.getDefiningOp<ReshapeOp>();
  std::optional<Levels> levels = joined ? Levels::of(joined.getInput()) : std::nullopt;
  if (w.opset < 21 || !levels || levels->values.rank() != 3)
    return kAbsent;
  auto [values, scale, zeroPoint] = *levels;
  if (values.dim(0) != weights.shape()[0] || scale.dim(2) != 1 || zeroPoint.dim(2) != 1 ||
      !fitsFourBits(values) || !fitsFourBits(zeroPoint))
    return kAbsent;
  auto byBlock = [&](const Tensor &parameter) {
    Ints shape = {values.dim(0), values.dim(1)};
    return parameter.reshape(parameter.shape().drop_back()).broadcast(shape).transpose({1, 0});
  };
  Ids inputs = {w.packed(values.reshape(weights.shape()).transpose({1, 0})),
                w.constant(byBlock(scale))};
  if (isUnsigned(values.dtype()) || llvm::any_of(zeroPoint.toVector<bool>(), std::identity()))
    inputs.push_back(w.packed(byBlock(zeroPoint)));
  return w.node("DequantizeLinear", inputs, {{"axis", 0}, {"block_size", values.dim(2)}});
}

void addLevels(Routes &routes) {
  routes.add(writeQuantize, {}, judgeQuantize);
  routes.add(writeDequantize);
}

} // namespace lathe::onnx::writer
