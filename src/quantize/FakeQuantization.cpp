#include "ir/Build.h"
#include "ir/Ops.h"
#include "ir/Rewrite.h"
#include "quantize/Grid.h"
#include "quantize/Quantize.h"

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

/// The x of floor(x / scale + 1/2) * scale, or nothing.
Val beforeRounding(Val y, double scale) {
  Line outer = linesTo(y).back();
  auto whole = outer.x.getDefiningOp<UnaryOp>();
  auto isOne = [](double ratio) { return std::abs(ratio - 1) < 1e-5; };
  if (!whole || whole.getFunction() != Unary::Floor || outer.offset != 0 ||
      !isOne(outer.slope / scale))
    return {};
  for (const Line &inner : linesTo(whole.getInput()))
    if (isOne(inner.slope * scale) && std::abs(inner.offset - 0.5) < 1e-2)
      return inner.x;
  return {};
}

} // namespace

void simplifyFakeQuantization(mlir::ModuleOp program) {
  rewrite(program, [](mlir::Operation *op) -> Replacement {
    auto stored = dyn_cast<QuantizeOp>(op);
    std::optional<Grid> grid = stored ? Grid::of(op) : std::nullopt;
    Val x = grid ? beforeRounding(stored.getInput(), grid->scale) : Val();
    if (!x)
      return {};
    if (auto held = x.getDefiningOp<ClampOp>();
        held && grid->liesWithin(held.getMin(), held.getMax()))
      x = held.getInput();
    return quantize(x, stored.getScale(), stored.getZeroPoint(), stored.getMin(), stored.getMax());
  });
}

} // namespace lathe::quant
