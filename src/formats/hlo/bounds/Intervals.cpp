#include "formats/hlo/bounds/Intervals.h"

#include "ir/analysis/Match.h"
#include "ir/build/Bounds.h"
#include "ir/dialect/Ops.h"

namespace lathe::hlo {
namespace {

constexpr Interval kAnything = {-kInfinity, kInfinity};
/// In place of an element's position: any of them.
constexpr int64_t kEach = -1;
constexpr int64_t kDeepest = 96, kLargestTable = 1 << 20;

Interval either(Interval a, Interval b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Interval around(ArrayRef<double> values) {
  if (values.empty() || llvm::any_of(values, [](double x) { return std::isnan(x); }))
    return values.empty() ? Interval{0, 0} : kAnything;
  return {*llvm::min_element(values), *llvm::max_element(values)};
}

/// For a function whose extremes lie at the corners.
Interval atCorners(Interval a, Interval b, function_ref<double(double, double)> f) {
  return around({f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high)});
}

Interval ofBinary(Binary function, Interval a, Interval b, bool isWhole) {
  using enum Binary;
  auto rounded = [&](double x) {
    return function == FloorDiv ? std::floor(x) : isWhole ? std::trunc(x) : x;
  };
  // Whole numbers never grow in a division. For a divisor of 0, XLA gives -1 and the dividend.
  double most = std::max({-a.low, a.high, 1.0});
  Interval quotient = isWhole ? Interval{-most, most} : kAnything;
  Interval remainder = either(quotient, either(b, {-b.high, -b.low}));
  switch (function) {
  case Add:
    return atCorners(a, b, std::plus());
  case Sub:
    return atCorners(a, b, std::minus());
  case Mul:
    return atCorners(a, b, std::multiplies());
  case Div:
  case FloorDiv:
    return b.low > 0 || b.high < 0 ? atCorners(
                                         a, b, [&](double x, double y) { return rounded(x / y); })
                                   : quotient;
  case Pow:
    return a.low >= 0 && b.low >= 0
               ? atCorners(a, b, [](double x, double y) { return std::pow(x, y); })
               : kAnything;
  case FloorMod:
    return b.low > 0 ? Interval{0, b.high - isWhole} : remainder;
  case Rem:
    return b.low > 0 ? Interval{a.low < 0 ? -b.high : 0, b.high - isWhole} : remainder;
  case Min:
  case LooseMin:
    return {std::min(a.low, b.low), std::min(a.high, b.high)};
  case Max:
  case LooseMax:
    return {std::max(a.low, b.low), std::max(a.high, b.high)};
  default:
    return kAnything;
  }
}

Interval ofUnary(Unary function, Interval x) {
  using enum Unary;
  if (function == Neg)
    return {-x.high, -x.low};
  if (function == Abs)
    return {0, std::max(-x.low, x.high)};
  if (function == Square)
    return {0, std::max(x.low * x.low, x.high * x.high)};
  if (function == Sqrt)
    return around({std::sqrt(x.low), std::sqrt(x.high)});
  if (function == Exp)
    return around({std::exp(x.low), std::exp(x.high)});
  if (function == Log)
    return around({std::log(x.low), std::log(x.high)});
  if (function == Sign || function == Tanh || function == Sigmoid)
    return {-1, 1};
  if (llvm::is_contained({Floor, Ceil, Round, RoundAway}, function))
    return {std::floor(x.low), std::ceil(x.high)};
  return kAnything;
}

/// How far from the exact result XLA's may be, as a share of it.
double slackOf(Val y) {
  auto unary = y.getDefiningOp<UnaryOp>();
  using enum Unary;
  bool isApproximate = definedBy(y, Binary::Pow) ||
                       (unary && llvm::is_contained({Square, Sqrt, Exp, Log}, unary.getFunction()));
  // A compiler may fuse binary ops, or multiply by a reciprocal.
  if (!isApproximate && !y.getDefiningOp<BinaryOp>())
    return 0;
  return bitWidth(y.dtype()) == 16 ? 0x1p-7 : isApproximate ? 0x1p-16 : 0x1p-22;
}

/// Of up to `count` elements. A maximum or a minimum of none is the identity.
Interval combined(Combiner combiner, Interval x, int64_t count) {
  if (combiner == Combiner::Sum)
    return either({0, 0}, atCorners(x, {1, static_cast<double>(count)}, std::multiplies()));
  return combiner == Combiner::Prod || count == 0 ? kAnything : x;
}

/// A tensor, and a position in row-major order.
using Element = std::pair<mlir::Value, int64_t>;

/// Where an element was before reshapes, and slices and joins of vectors.
Element sourceOf(Element place) {
  for (auto &[value, element] = place;;) {
    Val y = value;
    element = y.isStatic() && elementCount(y.shape()) == 1 ? 0 : element;
    bool isInVector = y.rank() == 1 && element != kEach;
    if (auto op = y.getDefiningOp<ReshapeOp>()) {
      value = op.getInput();
    } else if (auto op = y.getDefiningOp<SliceOp>();
               op && isInVector && Val(op.getStarts()).ints()) {
      place = {op.getInput(), Val(op.getStarts()).ints()->front() + element * op.getStrides()[0]};
    } else if (auto op = y.getDefiningOp<ConcatOp>(); op && isInVector) {
      auto part = op.getInputs().begin();
      for (; element >= Val(*part).shape()[0]; ++part)
        element -= Val(*part).shape()[0];
      value = *part;
    } else {
      return place;
    }
  }
}

/// What an element of a pointwise op's result is computed from.
Element operandOf(Element y, int64_t index) {
  Val x = y.first.getDefiningOp()->getOperand(index);
  return {x, x.shape() == Val(y.first).shape() ? y.second : kEach};
}

class Analysis {
public:
  Interval of(Val x) { return of({x, kEach}); }
  Interval of(Element place) {
    place = sourceOf(place);
    if (auto found = known.find(place); found != known.end())
      return found->second;
    DType dtype = Val(place.first).dtype();
    ++depth;
    Interval y =
        depth < kDeepest && !isComplex(dtype) ? derive(place.first, place.second) : kAnything;
    --depth;
    return known[place] = isInteger(dtype) || dtype == DType::Bool ? unlessWrapped(y, dtype) : y;
  }

private:
  static Interval unlessWrapped(Interval x, DType dtype) {
    Interval all = {Tensor::lowest(dtype).toVector<double>()[0],
                    Tensor::highest(dtype).toVector<double>()[0]};
    return x.low >= all.low && x.high <= all.high ? x : all;
  }

  /// Rounding is monotonic, so the ends round as the values between them do.
  static Interval inType(Interval x, DType dtype) {
    auto ends = Tensor::of<double>({x.low, x.high}).cast(dtype).toVector<double>();
    return {ends[0], ends[1]};
  }

  Interval ofPointwise(mlir::Operation *op, int64_t element) {
    Val y = op->getResult(0);
    auto operand = [&](int64_t index) { return of(operandOf({y, element}, index)); };
    if (definedBy(y, Binary::Add) && y.dtype() == DType::I32)
      if (auto sum =
              ofTopUp(sourceOf(operandOf({y, element}, 0)), sourceOf(operandOf({y, element}, 1))))
        return *sum;
    Interval exact =
        llvm::TypeSwitch<mlir::Operation *, Interval>(op)
            .Case([&](UnaryOp op) { return ofUnary(op.getFunction(), operand(0)); })
            .Case([&](BinaryOp op) {
              return ofBinary(op.getFunction(), operand(0), operand(1), !isFloat(y.dtype()));
            })
            .Case([&](SelectOp) { return either(operand(1), operand(2)); })
            .Case([&](ClampOp op) {
              return atCorners(operand(0), {}, [&](double x, double) {
                return std::clamp(x, op.getMin(), op.getMax());
              });
            })
            .Case([&](CastOp op) {
              if (y.dtype() == DType::Bool)
                return kAnything;
              // A NaN becomes the integer 0.
              bool truncates = isInteger(y.dtype()) && isFloat(Val(op.getInput()).dtype());
              return truncates ? either({0, 0}, inType(operand(0), y.dtype())) : operand(0);
            })
            .Default(kAnything);
    if (!isFloat(y.dtype()))
      return exact;
    double slack = slackOf(y);
    auto moved = [&](double end, double way) {
      return std::isinf(end) ? end : end + way * std::abs(end);
    };
    return either(inType(exact, y.dtype()), {moved(exact.low, -slack), moved(exact.high, slack)});
  }

  /// n + (m - n) is m, and n + max(m - n, 0) is the greater of the two. That is how to pad up to m.
  std::optional<Interval> ofTopUp(Element n, Element more) {
    auto operand = [](Element y, int64_t index) { return sourceOf(operandOf(y, index)); };
    bool isHeld = definedBy(more.first, Binary::Max) && Val(operand(more, 1).first).splat() == 0;
    more = isHeld ? operand(more, 0) : more;
    if (!definedBy(more.first, Binary::Sub) || operand(more, 1) != n || n.second == kEach ||
        of(n).low < 0 || of(operand(more, 0)).low - of(n).high < -kMaxSize)
      return {};
    return isHeld ? ofBinary(Binary::Max, of(n), of(operand(more, 0)), true) : of(operand(more, 0));
  }

  Interval ofMovement(Computation op) {
    Interval all = of(op->getOperand(0));
    for (Val part : op->getOperands().take_front(op.getNumDataOperands()))
      all = either(all, of(part));
    return all;
  }

  Interval derive(Val y, int64_t element) {
    int64_t count = y.isStatic() ? elementCount(y.shape()) : kLargestTable + 1;
    if (Tensor table = y.constant(); table && count <= kLargestTable) {
      auto values = table.toVector<double>();
      return element == kEach ? around(values) : around(values[element]);
    }
    auto op = y.getDefiningOp<Computation>();
    if (!op || !y.isStatic())
      return kAnything;
    if (op->hasTrait<Pointwise>())
      return ofPointwise(op, element);
    if (op->hasTrait<MovesElements>())
      return ofMovement(op);
    Val x = op->getOperand(0);
    auto placeAlong = [&](int64_t axis) {
      return Interval{0, static_cast<double>(x.shape()[axis] - 1)};
    };
    auto ordered = [&](int64_t axis) { return y == op->getResult(0) ? of(x) : placeAlong(axis); };
    // Sums of floats are left out, as their rounding errors add up.
    auto merged = [&](Combiner combiner, Interval each, int64_t count) {
      return isFloat(y.dtype()) && combiner != Combiner::Max && combiner != Combiner::Min
                 ? kAnything
                 : combined(combiner, each, count);
    };
    return llvm::TypeSwitch<mlir::Operation *, Interval>(op)
        .Case([&](IotaOp) { return Interval{0, static_cast<double>(count - 1)}; })
        .Case([&](PadOp op) { return either(of(x), of(op.getFill())); })
        .Case([&](ReduceOp op) {
          int64_t terms = elementCount(pick(x.shape(), op.getAxes()));
          if (op.getCombiner() != Combiner::Prod || count != 1 || terms > kTrackedElements ||
              isFloat(y.dtype()))
            return merged(op.getCombiner(), of(x), terms);
          Interval product = {1, 1};
          for (int64_t place : range(terms))
            product = atCorners(product, of({x, place}), std::multiplies());
          return product;
        })
        .Case([&](ScanOp op) {
          bool hasIdentity = op.getExclusive() && op.getCombiner() != Combiner::Sum;
          return hasIdentity ? kAnything : merged(op.getCombiner(), of(x), x.shape()[op.getAxis()]);
        })
        .Case([&](ScatterOp op) {
          int64_t updates = elementCount(Val(op.getIndices()).shape().drop_back());
          return merged(op.getCombiner(), either(of(x), of(op.getUpdates())), updates + 1);
        })
        .Case([&](ArgReduceOp op) { return placeAlong(op.getAxis()); })
        .Case([&](SortOp op) { return ordered(op.getAxis()); })
        .Case([&](TopKOp) { return ordered(x.rank() - 1); })
        .Default(kAnything);
  }

  llvm::DenseMap<Element, Interval> known;
  int64_t depth = 0;
};

} // namespace

Interval intervalOf(const Size &size) {
  auto fixed = static_cast<double>(size.value());
  return size.isStatic() ? Interval{fixed, fixed} : Analysis().of(size.vector());
}

} // namespace lathe::hlo
