// Tensors are visited last first, since a grid depends on what becomes of the tensor.
#include "quantize/activations/Ranges.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"

namespace lathe::quant {
namespace {

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double swishOf(double x) { return x * logistic(x); }
double geluOf(double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }

constexpr std::pair<Unary, double (*)(double)> kFunctions[] = {
    {Unary::Elu, [](double x) { return x < 0 ? std::expm1(x) : x; }},
    {Unary::Exp, [](double x) { return std::exp(x); }},
    {Unary::Gelu, geluOf},
    {Unary::GeluTanh, geluOf},
    {Unary::HardSwish, [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
    {Unary::Log, [](double x) { return std::log(x); }},
    {Unary::Rsqrt, [](double x) { return 1 / std::sqrt(x); }},
    {Unary::Sigmoid, logistic},
    {Unary::Square, [](double x) { return x * x; }},
    {Unary::Tanh, [](double x) { return std::tanh(x); }},
};

/// Whether `op` is either half of x * sigmoid(x).
bool isPartOfSwish(mlir::Operation *op, Val x) {
  if (computes(op, Unary::Sigmoid) && op->hasOneUse())
    op = *op->user_begin();
  auto isGate = [&](Val y) {
    UnaryOp gate = definedBy(y, Unary::Sigmoid);
    return gate && gate.getInput() == x;
  };
  return computes(op, Binary::Mul) && llvm::is_contained(op->getOperands(), x) &&
         llvm::any_of(op->getOperands(), isGate);
}

/// Whether `grid` serves a tensor about as well as its `own`. Rounding twice doubles the squared
/// error, so a step may be larger by the root of two.
bool servesAsWell(const Grid &grid, const Grid &own) {
  double slack = (own.high() - own.low()) / 8;
  return grid.scale <= std::numbers::sqrt2 * own.scale && grid.low() <= own.low() + slack &&
         grid.high() >= own.high() - slack;
}

} // namespace

Ranges::Ranges(mlir::ModuleOp program, const Layers &chosen, const Calibration &calibration,
               const Integers &integers)
    : calibration(calibration), rules(integers.rules), dtype(integers.dtype) {
  for (mlir::Operation *op : chosen)
    roles[op] = integers.roleOf(op);
  Vals values;
  program.walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation *op) {
    if (op == program)
      return;
    // Results are listed only at the next op, so that they come after all that their regions hold.
    if (mlir::Operation *before = op->getPrevNode(); !before)
      values.append(Vals(op->getBlock()->getArguments()));
    else if (!isa<ConstantOp>(before))
      values.append(Vals(before->getResults()));
  });
  for (Val x : llvm::reverse(values))
    if (x.dtype() == DType::F32)
      choose(x);
}

const Ranges::Choice &Ranges::choiceOf(Val x) const {
  static const Choice kNone;
  auto found = choices.find(x);
  return found == choices.end() ? kNone : found->second;
}

std::optional<Grid> Ranges::wanted(Val x) const {
  Tensor tensor = x.dtype() == DType::F32 ? x.constant() : Tensor();
  if (!tensor)
    return choiceOf(x).grid;
  Statistics values;
  tensor.streamBytes([&](StringRef piece) {
    values.addRange(Tensor::fromBytes(DType::F32, std::ssize(piece) / 4, piece).values<float>());
  });
  return values.hasRange() ? std::optional(values.fullGrid(dtype)) : std::nullopt;
}

std::optional<Grid> Ranges::trained(mlir::Operation *op) const {
  std::optional<Grid> grid = Grid::of(op);
  bool fits = grid && grid->dtype == dtype && (dtype == DType::I8 || grid->zeroPoint == 0);
  return fits ? grid : std::nullopt;
}

std::optional<Grid> Ranges::carried(mlir::Operation *op, unsigned position) const {
  auto loop = dyn_cast<WhileOp>(op);
  if (!loop)
    return wanted(op->getResult(position));
  Val argument = loop.getBody().getArgument(position);
  const Statistics &seen = calibration.of(argument);
  if (argument.dtype() != DType::F32 || !seen.hasRange())
    return std::nullopt;
  return calibration.gridFor(argument, dtype);
}

double Ranges::noiseOn(const Grid &grid, Val x) const {
  return noiseOf(grid, calibration.of(x), choiceOf(x).demands);
}

SmallVector<Curve, 1> Ranges::curvesOf(mlir::OpOperand &use) const {
  mlir::Operation *op = use.getOwner();
  if (isa<ShapeOp>(op))
    return {};
  if (isPartOfSwish(op, use.get()))
    return {{swishOf}};
  for (auto [name, function] : kFunctions)
    if (computes(op, name))
      return {{function}};
  if (auto bounds = boundsOf(op))
    return {{.low = bounds->first, .high = bounds->second}};
  if (std::optional<double> leak = numberOf(op, Binary::Prelu))
    return {{.leak = *leak}};
  std::optional<double> shift = numberOf(op, Binary::Add);
  if (!shift && !isa<ReshapeOp, TransposeOp, SliceOp>(op))
    return {Curve()};
  SmallVector<Curve, 1> curves = choiceOf(op->getResult(0)).demands.curves;
  for (Curve &curve : curves)
    curve.shift += shift.value_or(0);
  return curves;
}

Demands Ranges::demandsOf(Val x) const {
  constexpr size_t kMostCurves = 4;
  Demands demands{.curves = {}};
  for (mlir::OpOperand &use : x.getUses()) {
    for (const Curve &curve : curvesOf(use))
      if (demands.curves.size() <= kMostCurves && !llvm::is_contained(demands.curves, curve))
        demands.curves.push_back(curve);
    // The greatest scores are the rarest, and the ones that count.
    demands.keepsGreatest |=
        isa<SoftmaxOp, ArgReduceOp, TopKOp, mlir::func::ReturnOp>(use.getOwner());
  }
  if (demands.curves.empty() || demands.curves.size() > kMostCurves)
    demands.curves = {Curve()};
  // Two ops may hold a tensor between bounds, one from each side.
  mlir::Operation *source = x.getDefiningOp();
  for (int side = 0; side < 2 && source; ++side) {
    auto bounds = boundsOf(source);
    if (!bounds)
      break;
    demands.least = std::max(demands.least, std::min<double>(bounds->first, calibration.of(x).low));
    demands.most = std::min(demands.most, std::max<double>(bounds->second, calibration.of(x).high));
    source = source->getOperand(0).getDefiningOp();
  }
  return demands;
}

std::optional<Grid> Ranges::joinedBy(mlir::OpOperand &use) const {
  mlir::Operation *op = use.getOwner();
  if (isa<YieldOp>(op))
    return carried(op->getParentOp(), use.getOperandNumber());
  if (isa<WhileOp>(op))
    return carried(op, use.getOperandNumber());
  if (roleOf(op) == Role::Joins && !boundsOf(op))
    return choiceOf(op->getResult(0)).grid;
  return roleOf(op) == Role::Moves ? choiceOf(op->getResult(0)).joined : std::nullopt;
}

/// Rounding commutes with ops that only pick, clamp or scale, so the last grid is the one that
/// counts.
std::optional<Grid> Ranges::handedBack(mlir::OpOperand &use) const {
  mlir::Operation *op = use.getOwner();
  if (std::optional<Grid> grid = trained(op))
    return grid;
  if (isa<YieldOp>(op))
    return joinedBy(use);
  Role role = roleOf(op);
  std::optional<Grid> grid = role == Role::None ? std::nullopt : choiceOf(op->getResult(0)).grid;
  if (llvm::is_contained({Role::Moves, Role::Joins, Role::Clamps}, role))
    return grid;
  std::optional<double> factor = numberOf(op, Binary::Mul);
  return grid && factor ? grid->times(1 / *factor) : std::nullopt;
}

void Ranges::choose(Val x) {
  Choice choice{demandsOf(x)};
  if (x.hasOneUse())
    choice.grid = handedBack(*x.use_begin());
  for (mlir::OpOperand &use : x.getUses())
    if (std::optional<Grid> grid = joinedBy(use);
        grid && (!choice.joined || grid->scale < choice.joined->scale))
      choice.joined = grid;
  if (!choice.grid && calibration.of(x).hasRange()) {
    choice.grid = calibration.gridFor(x, dtype, choice.demands);
    if (double peak = std::max(-choice.grid->low(), choice.grid->high());
        dtype == DType::I8 && x.hasOneUse() && rules.wantsCentered(*x.use_begin()) &&
        peak / INT8_MAX < 1.2 * choice.grid->scale)
      choice.grid = Grid{dtype, static_cast<float>(peak / INT8_MAX), 0};
    if (choice.joined && servesAsWell(*choice.joined, *choice.grid))
      choice.grid = choice.joined;
  }
  choices[x] = std::move(choice);
}

} // namespace lathe::quant
