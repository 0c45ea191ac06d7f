#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"
#include "quantize/Quantize.h"
#include "quantize/activations/Roles.h"

namespace lathe::quant {
namespace {

/// x * slope + offset.
struct Line {
  Val x;
  double slope = 1, offset = 0;
};

/// The ways to see `y` as a line over a value that it is computed from, the shortest first.
SmallVector<Line> linesTo(Val y) {
  constexpr size_t kLongest = 8;
  SmallVector<Line> lines{{y}};
  while (lines.size() < kLongest) {
    Line line = lines.back();
    auto op = line.x.getDefiningOp<BinaryOp>();
    if (!op)
      break;
    bool isSwapped = isCommutative(op.getFunction()) && Val(op.getLhs()).splat();
    Val x = op->getOperand(isSwapped);
    std::optional<double> number = Val(op->getOperand(!isSwapped)).splat();
    if (!number || x.shape() != y.shape())
      break;
    if (op.getFunction() == Binary::Mul)
      lines.push_back({x, line.slope * *number, line.offset});
    else if (op.getFunction() == Binary::Add)
      lines.push_back({x, line.slope, line.offset + line.slope * *number});
    else if (op.getFunction() == Binary::Sub)
      lines.push_back({x, line.slope, line.offset - line.slope * *number});
    else
      break;
  }
  return lines;
}

/// The x of floor(x / scale + 1/2) * scale or of round(x / scale) * scale, or nothing.
Val beforeRounding(Val y, double scale) {
  Line outer = linesTo(y).back();
  auto whole = outer.x.getDefiningOp<UnaryOp>();
  auto isOne = [](double ratio) { return std::abs(ratio - 1) < 1e-5; };
  bool isFloor = computes(whole, Unary::Floor);
  if ((!isFloor && !computes(whole, Unary::Round)) || outer.offset != 0 ||
      !isOne(outer.slope / scale))
    return {};
  for (const Line &inner : linesTo(whole.getInput()))
    if (isOne(inner.slope * scale) && std::abs(inner.offset - (isFloor ? 0.5 : 0)) < 1e-2)
      return inner.x;
  return {};
}

/// `x` without the ops that hold it between bounds, and those bounds.
Val withoutBounds(Val x, double &low, double &high) {
  low = -kInfinity, high = kInfinity;
  for (int side = 0; side < 2 && x.getDefiningOp(); ++side)
    if (auto bounds = boundsOf(x.getDefiningOp())) {
      low = std::max(low, bounds->first), high = std::min(high, bounds->second);
      x = x.getDefiningOp()->getOperand(0);
    }
  return x;
}

/// `x` clamped as far as `grid` does not do that. A narrow range lacks only the lowest level, and
/// integer kernels may be a level off anyway, but a ReLU's zeros must stay zeros.
Val heldBetween(Val x, double low, double high, const Grid &grid) {
  low = low < grid.low() + (low < 0 ? 1.5 : 0.5) * grid.scale ? -kInfinity : low;
  high = high > grid.high() - 0.5 * grid.scale ? kInfinity : high;
  return clamp(x, low, high);
}

/// The form of FakeQuantWithMinMax*: a quantize op of what is already rounded.
Val simplifyQuantize(QuantizeOp op) {
  std::optional<Grid> grid = Grid::of(op);
  Val x = grid ? beforeRounding(op.getInput(), grid->scale) : Val();
  if (!x)
    return {};
  double low = 0, high = 0;
  x = withoutBounds(x, low, high);
  return grid->store(heldBetween(x, std::max(low, grid->real(op.getMin())),
                                 std::min(high, grid->real(op.getMax())), *grid));
}

/// The form of QuantizeAndDequantize*: round(clamp(x) / step) * step, on levels that 8 bits hold.
Val simplifyRounding(mlir::Operation *op) {
  std::optional<double> step = numberOf(op, Binary::Mul);
  if (!step || !(*step > 0) || llvm::any_of(op->getUsers(), llvm::IsaPred<QuantizeOp>))
    return {};
  Val y = op->getResult(0), x = beforeRounding(y, *step);
  if (!x || x.dtype() != DType::F32)
    return {};
  double low = 0, high = 0;
  x = withoutBounds(x, low, high);
  Grid grid{DType::I8, static_cast<float>(*step), high > 128 * *step ? INT8_MIN : 0};
  // Rounding to fewer levels is arithmetic that the model means, such as an index.
  if (!(low > grid.low() - *step / 2 && high < grid.high() + *step / 2) ||
      high < grid.high() - 1.5 * *step)
    return {};
  return grid.round(heldBetween(x, low, high, grid));
}

/// The same rounding in int8, for a source in the older uint8 scheme.
Val asSigned(DequantizeOp op) {
  auto stored = op.getInput().getDefiningOp<QuantizeOp>();
  std::optional<Grid> grid = Grid::of(op);
  if (!grid || grid->dtype != DType::U8 || grid != Grid::of(stored))
    return {};
  Grid same = grid->as(DType::I8);
  return same.round(heldBetween(stored.getInput(), grid->real(stored.getMin()),
                                grid->real(stored.getMax()), same));
}

} // namespace

void simplifyFakeQuantization(mlir::ModuleOp program) {
  rewrite(program, [](mlir::Operation *op) -> Replacement {
    if (auto real = dyn_cast<DequantizeOp>(op))
      return asSigned(real);
    return isa<QuantizeOp>(op) ? simplifyQuantize(llvm::cast<QuantizeOp>(op))
                               : simplifyRounding(op);
  });
}

} // namespace lathe::quant
