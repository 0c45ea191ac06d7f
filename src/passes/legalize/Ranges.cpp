#include "passes/legalize/Ranges.h"

#include "ir/analysis/Work.h"
#include "ir/dialect/Ops.h"
#include "passes/legalize/PoolNan.h"

namespace lathe {
namespace {

constexpr Range kFinite = {-kLargestFloat, kLargestFloat};
constexpr Range kAnything = {-kInfinity, kInfinity, true};

Range rangeOf(DType dtype) {
  if (dtype != DType::Bool && !isInteger(dtype))
    return kAnything;
  return {Tensor::lowest(dtype).toVector<double>()[0],
          Tensor::highest(dtype).toVector<double>()[0]};
}

Range rangeOf(ArrayRef<double> values) {
  Range range{kInfinity, -kInfinity};
  for (double value : values)
    range = {std::min(range.low, value), std::max(range.high, value),
             range.mayBeNan || std::isnan(value)};
  return range.low <= range.high ? range : Range{0, 0, range.mayBeNan};
}

Range either(const Range &a, const Range &b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.mayBeNan || b.mayBeNan};
}

/// Reading them all would take as long as the rest of a conversion.
bool areWeights(Val constant) {
  constexpr int64_t kLargestTable = 1 << 16;
  return isFloat(constant.dtype()) && llvm::all_of(constant.getUsers(), [&](mlir::Operation *user) {
           return multiplicationsOf(user) > 0 ||
                  (isa<GatherOp>(user) && elementCount(constant.shape()) > kLargestTable);
         });
}

/// Whether the function's extremes, and its NaN, lie at the ends of a range or at -1, 0 or 1.
bool isPiecewiseMonotonic(mlir::Operation *op) {
  if (auto unary = dyn_cast<UnaryOp>(op)) {
    using enum Unary;
    return llvm::is_contained({Abs,   Neg,     Sign,     Square, Sqrt,  Rsqrt, Exp,
                               Expm1, Log,     Log1p,    Asin,   Acos,  Atan,  Tanh,
                               Erf,   Sigmoid, Softplus, Elu,    Floor, Ceil,  Round},
                              unary.getFunction());
  }
  using enum Binary;
  auto binary = dyn_cast<BinaryOp>(op);
  return isa<ClampOp>(op) || (binary && llvm::is_contained({Add, Sub, Mul, Div, Pow, Min, Max,
                                                            LooseMin, LooseMax, Prelu},
                                                           binary.getFunction()));
}

/// Runs the op's own kernel on those points, and on each pair of them.
Range probe(Computation op, ArrayRef<Range> operands) {
  Tensors points;
  for (const Range &x : operands) {
    SmallVector<double> values = {x.low, -1, 0, 1, x.high};
    for (double &value : values)
      value = std::clamp(value, x.low, x.high);
    bool isColumn = !points.empty() && op->getOperand(0) != op->getOperand(1);
    points.push_back(Tensor::of<double>(values, isColumn ? Ints{5, 1} : Ints{5}));
  }
  Range y = rangeOf(evaluate(op, points).front().toVector<double>());
  Val result = op->getResult(0);
  bool divides = definedBy(result, Binary::Div) || definedBy(result, Binary::Pow);
  if (definedBy(result, Binary::Div) && operands[1].mayBeZero())
    y = either(y, {-kInfinity, kInfinity});
  bool mayOverflow = divides || definedBy(result, Unary::Exp) || definedBy(result, Unary::Expm1);
  for (double *end : {&y.low, &y.high})
    if (std::abs(*end) < std::numeric_limits<float>::min())
      *end = 0;
    else if (std::isfinite(*end) && std::abs(*end) > kLargestFloat)
      *end = std::copysign(mayOverflow ? kInfinity : kLargestFloat, *end);
  return y;
}

/// The sum of `count` elements, or of fewer.
Range summed(const Range &x, const Dim &count) {
  double most = count.isStatic() ? static_cast<double>(count.value()) : kLargestExact;
  auto times = [&](double end) {
    return std::isinf(end) ? end : std::clamp(end * most, -kLargestFloat, kLargestFloat);
  };
  return {times(std::min(x.low, 0.0)), times(std::max(x.high, 0.0)), !x.isFinite()};
}

Range combined(Combiner combiner, const Range &x, const Dim &count) {
  switch (combiner) {
  case Combiner::Sum:
    return summed(x, count);
  case Combiner::Mean:
    return {x.low, x.high, !x.isFinite()};
  case Combiner::Prod:
    return kAnything;
  default:
    return x;
  }
}

Range ofUnary(Unary function, const Range &x) {
  using enum Unary;
  if (function == Sin || function == Cos)
    return {-1, 1, !x.isFinite()};
  if (llvm::is_contained({Swish, HardSwish, Gelu, GeluTanh}, function))
    return {-1, std::max(x.high, 0.0), !x.isFinite()};
  return kAnything;
}

/// `all` joins the ranges of the data operands.
Range ofResult(Computation op, ArrayRef<Range> operands, const Range &all) {
  Val x = op->getOperand(0);
  if (isPiecewiseMonotonic(op)) {
    Range y = probe(op, operands);
    return {y.low, y.high, y.mayBeNan || all.mayBeNan};
  }
  if (op->hasTrait<MovesElements>())
    return all;
  if (multiplicationsOf(op) > 0)
    return all.isFinite() ? kFinite : kAnything;
  return llvm::TypeSwitch<mlir::Operation *, Range>(op)
      .Case([&](UnaryOp op) { return ofUnary(op.getFunction(), all); })
      .Case([&](SelectOp op) {
        Range kept = operands[2];
        kept.mayBeNan &= !replacesNan(op);
        return either(operands[1], kept);
      })
      .Case([&](PadOp) { return either(all, operands[1]); })
      .Case([&](CastOp op) {
        if (!isInteger(op.getTo()) || !isFloat(x.dtype()))
          return all;
        Range whole = rangeOf(op.getTo());
        auto saturated = [&](double end) {
          return std::clamp(std::trunc(end), whole.low, whole.high);
        };
        return Range{saturated(all.low), saturated(all.high)};
      })
      .Case([&](QuantizeOp op) {
        return Range{static_cast<double>(op.getMin()), static_cast<double>(op.getMax())};
      })
      .Case([&](DequantizeOp) {
        double peak = (operands[0].peak() + operands[2].peak()) * operands[1].peak();
        return Range{-peak, peak, !all.isFinite()};
      })
      .Case([&](ReduceOp op) {
        return combined(op.getCombiner(), all, product(pick(x.dims(), op.getAxes())));
      })
      .Case([&](ScanOp op) { return combined(op.getCombiner(), all, x.dim(op.getAxis())); })
      .Case(
          [&](PoolOp op) { return combined(op.getCombiner(), all, elementCount(op.getExtent())); })
      .Case([&](ResizeOp) { return combined(Combiner::Mean, all, 1); })
      .Case([&](SoftmaxOp op) {
        return op.getLogarithm() ? kAnything : Range{0, 1, !all.isFinite()};
      })
      .Case([&](NormOp op) { return all.isFinite() && op.getEpsilon() > 0 ? kFinite : kAnything; })
      .Case([&](LocalNormOp op) {
        return all.isFinite() && op.getBias() > 0 && op.getAlpha() >= 0 ? kFinite : kAnything;
      })
      .Case([&](ArgReduceOp op) {
        Dim last = x.dim(op.getAxis()) - 1;
        return Range{0, last.value() >= 0 ? static_cast<double>(last.value()) : kLargestExact};
      })
      .Case<ShapeOp, IotaOp, NonzeroOp>([&](auto) { return Range{0, kLargestExact}; })
      .Default(kAnything);
}

} // namespace

bool feedsOnlyLayers(Val x) {
  return llvm::all_of(x.getUsers(), [](mlir::Operation *user) {
    return multiplicationsOf(user) > 0 ||
           (isa<ReshapeOp, TransposeOp, PadOp, QuantizeOp, DequantizeOp>(user) &&
            feedsOnlyLayers(user->getResult(0)));
  });
}

Range Ranges::of(Val x) {
  SmallVector<Val> pending = {x};
  while (!pending.empty()) {
    Val y = pending.back();
    size_t waiting = pending.size();
    if (mlir::Operation *op = known.contains(y) ? nullptr : y.getDefiningOp())
      llvm::copy_if(op->getOperands(), std::back_inserter(pending),
                    [&](mlir::Value operand) { return !known.contains(operand); });
    if (pending.size() > waiting)
      continue;
    if (!known.contains(y))
      known.insert({y, isInteger(y.dtype()) ? withRounding(y, derive(y)) : derive(y)});
    pending.pop_back();
  }
  return known.lookup(x);
}

Range Ranges::pastLayers(Val x) {
  if (!trusting) {
    trusting = std::make_unique<Ranges>();
    trusting->trustsLayers = true;
  }
  return trusting->of(x);
}

Range Ranges::derive(Val y) const {
  Range whole = rangeOf(y.dtype());
  if (Tensor values = y.constant(); values && !isComplex(y.dtype()))
    return areWeights(y) ? kFinite : rangeOf(values.withoutRepeats().toVector<double>());
  mlir::Operation *source = y.getDefiningOp();
  if (trustsLayers && source && isFloat(y.dtype()) &&
      (isa<CustomOp>(source) || multiplicationsOf(source) > 0))
    return kFinite;
  auto op = y.getDefiningOp<Computation>();
  if (!op || y.dtype() == DType::Bool || isComplex(y.dtype()))
    return whole;
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Val x) { return known.lookup(x); });
  Range all = std::accumulate(operands.begin(), operands.begin() + op.getNumDataOperands(),
                              operands.front(), either);
  Range range = ofResult(op, operands, all);
  // A quotient of integers was probed as one of reals.
  if (isInteger(y.dtype()))
    range = {std::trunc(range.low), std::trunc(range.high), range.mayBeNan};
  bool fits = range.low >= whole.low && range.high <= whole.high && !range.mayBeNan;
  whole.mayWrap = true;
  return isFloat(y.dtype()) || fits ? Range{range.low, range.high, range.mayBeNan} : whole;
}

Range Ranges::withRounding(Val y, Range range) const {
  mlir::Operation *op = y.getDefiningOp();
  auto isRounded = [&](Val x) { return known.lookup(x).mayBeRounded; };
  auto isSmall = [&](Val x) { return known.lookup(x).peak() <= kLargestExact; };
  if (range.peak() <= kLargestExact)
    return range;
  if (Tensor values = y.constant()) {
    range.mayBeRounded = values.cast(DType::F32).toVector<double>() != values.toVector<double>();
  } else if (llvm::isa_and_present<Computation>(op)) {
    Vals data = dataOperandsOf(op);
    // A large integer that comes from a float is no more exact in the source.
    range.mayBeRounded = llvm::any_of(data, isRounded) || llvm::all_of(data, isSmall);
  } else {
    range.mayBeRounded = true;
  }
  return range;
}

} // namespace lathe
