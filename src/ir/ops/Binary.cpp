#include "ir/analysis/Symbols.h"
#include "ir/ops/FunctionTable.h"
#include "ir/ops/Kernels.h"
#include "ir/ops/Scalars.h"
#include "tensor/kernels/Loops.h"

namespace lathe {
namespace {

constexpr FunctionRow kDefinitions[] = {
#define LATHE_BINARY(Name, name, types, formula) {#name, types},
#include "ir/ops/Functions.def"
};

DType resultType(Binary function, DType dtype) {
  return isComparison(function)        ? DType::Bool
         : function == Binary::Complex ? complexOf(dtype)
                                       : dtype;
}

Dim trackElement(Binary function, const Dim &x, const Dim &y) {
  switch (function) {
  case Binary::Add:
    return x + y;
  case Binary::Sub:
    return x - y;
  case Binary::Mul:
    return x * y;
  case Binary::FloorDiv:
    return x / y;
  case Binary::FloorMod:
    return x % y;
  case Binary::Div:
  case Binary::Rem:
    if (!isNonNegative(x) || y.value() <= 0)
      return {};
    return function == Binary::Div ? x / y : x % y;
  case Binary::Min:
  case Binary::Max:
    if (x.isStatic() && y.isStatic())
      return (x.value() < y.value()) == (function == Binary::Min) ? x : y;
    if (isNonNegative(y - x) || isNonNegative(x - y))
      return isNonNegative(y - x) == (function == Binary::Min) ? x : y;
    if (function == Binary::Min)
      return x.isStatic() ? capped(y, x.value()) : capped(x, y.value());
    return {};
  default:
    return {};
  }
}

/// The elements of `operand`, broadcast to `shape`.
Dims spreadElements(const Spec &operand, IntsRef shape) {
  Dims elements = operand.elements();
  Tensor places = Tensor::of<int64_t>(range(elements.size()), operand.sizes());
  return Dims(pick(elements, places.broadcast(shape).toVector<int64_t>()));
}

/// The result of a comparison of sizes, if their formulas decide it.
Val decide(Binary function, const Spec &x, const Spec &y, IntsRef shape) {
  if (!x.isTrackable() || !y.isTrackable() || x.values.empty() || y.values.empty() ||
      elementCount(shape) > kTrackedElements)
    return {};
  Ints signs;
  for (auto [a, b] : llvm::zip(spreadElements(x, shape), spreadElements(y, shape))) {
    // These two do not tell a difference of 0 from a greater one.
    bool takesZero = function == Binary::Less || function == Binary::GreaterEqual;
    if (a == b)
      signs.push_back(0);
    else if (isNonNegative(a - b - !takesZero))
      signs.push_back(1);
    else if (isNonNegative(b - a - 1))
      signs.push_back(-1);
    else
      return {};
  }
  return binary(function, constant(Tensor::of<int64_t>(signs, shape)), 0);
}

/// The right operand with which `function` gives its left one.
std::optional<double> rightIdentity(Binary function, DType dtype) {
  using enum Binary;
  if (llvm::is_contained({Add, Sub, Or, Xor, ShiftLeft, ShiftRight}, function))
    return 0;
  if (llvm::is_contained({Mul, Div, Pow}, function) || (function == FloorDiv && isInteger(dtype)) ||
      (function == And && dtype == DType::Bool))
    return 1;
  if (isFloat(dtype) && (function == Max || function == Min))
    return function == Max ? -kInfinity : kInfinity;
  return std::nullopt;
}

/// The constant b in min(max(x, a), b) of integers, if a is no smaller.
Val pinnedBound(Val inner, Val bound) {
  BinaryOp raised = definedBy(inner, Binary::Max);
  std::optional<double> most = isInteger(bound.dtype()) ? bound.splat() : std::nullopt;
  if (!raised || !most || inner.dims() != bound.dims())
    return {};
  return Val(raised.getLhs()).splat() >= most || Val(raised.getRhs()).splat() >= most ? bound
                                                                                      : Val();
}

Val integerPower(Val x, Val y) {
  Val one = broadcast(scalarOf(x.dtype(), 1), (x * y).sizes());
  Vals last = forLoop(bitWidth(x.dtype()), {one, x, y}, [](Val, ArrayRef<Val> carried) {
    Val result = carried[0], base = carried[1], rest = carried[2];
    return Vals{select(notEqual(floorMod(rest, 2), 0), result * base, result), base * base,
                floorDiv(rest, 2)};
  });
  return isSigned(x.dtype()) ? select(less(y, 0) & notEqual(abs(x), 1), 0, last[0]) : last[0];
}

/// Whether a remainder has to move by one divisor to get the divisor's sign.
Val hasWrongSign(Val rest, Val y) {
  return notEqual(rest, 0) & notEqual(less(rest, 0), less(y, 0));
}

/// `prefers` is false for NaN, so `x` stays if it is NaN, and `y` needs a test of its own.
Val extremeKeepingNan(Binary prefers, Val x, Val y) {
  if (x.splat())
    std::swap(x, y);
  Val takesY = binary(prefers, y, x);
  return select(y.splat() ? takesY : takesY | isNan(y), y, x);
}

Val boolFormula(Binary function, Val x, Val y) {
  switch (function) {
    using enum Binary;
  case Min:
  case LooseMin:
    return x & y;
  case Max:
  case LooseMax:
    return x | y;
  case And:
    return select(x, y, false);
  case Or:
    return select(x, true, y);
  case Xor:
    return notEqual(x, y);
  default:
    return isComparison(function) ? binary(function, cast(x, DType::I32), cast(y, DType::I32))
                                  : Val();
  }
}

} // namespace

StringRef nameOf(Binary function) { return kDefinitions[static_cast<int>(function)].name; }

std::optional<Binary> binaryNamed(StringRef name) {
  return findFunction<Binary>(kDefinitions, name);
}

bool isComparison(Binary function) {
  return function >= Binary::Equal && function <= Binary::GreaterEqual;
}

bool isCommutative(Binary function) {
  using enum Binary;
  return llvm::is_contained(
      {Add, Mul, Min, Max, LooseMin, LooseMax, SquaredDifference, And, Or, Xor, Equal, NotEqual},
      function);
}

Val binary(Binary function, const Operand &x, const Operand &y) {
  Val lhs = x.beside(y);
  return emit<BinaryOp>(lhs, y.beside(x), function);
}

BinaryOp definedBy(mlir::Value value, Binary function) {
  auto op = value.getDefiningOp<BinaryOp>();
  return op && op.getFunction() == function ? op : nullptr;
}

Specs BinaryOp::infer(Shapes op) {
  Spec x = op.getLhs(), y = op.getRhs();
  Binary function = op.getFunction();
  const FunctionRow &row = kDefinitions[static_cast<int>(function)];
  requireSameType(x, y);
  LATHE_REQUIRE(classOf(x.dtype) & row.types, "{0} does not take {1}", row.name, nameOf(x.dtype));
  Spec result(resultType(function, x.dtype), broadcastDims(x.shape, y.shape));
  if (result.isTrackable() && x.isTrackable() && y.isTrackable())
    for (auto [a, b] :
         llvm::zip(spreadElements(x, result.sizes()), spreadElements(y, result.sizes())))
      result.values.push_back(trackElement(function, a, b));
  return result;
}

Tensor evaluateBinary(Binary function, const Tensor &lhs, const Tensor &rhs) {
  DType dtype = lhs.dtype();
  int bits = bitWidth(dtype);
  Ints shape = valuesOf(
      broadcastDims(Spec::of(dtype, lhs.shape()).shape, Spec::of(dtype, rhs.shape()).shape));
  std::array<Tensor, 2> pair{lhs, rhs};
  Tensor result = visitComputeType(dtype, [&]<typename T>() -> Tensor {
    switch (function) {
#define LATHE_BINARY(Name, name, types, formula)                                                   \
  case Binary::Name:                                                                               \
    if constexpr ((classOf(dtypeOf<T>) & (types)) != 0)                                            \
      return mapElements<T>(pair, shape, [=](T x, T y) { return formula; });                       \
    break;
#include "ir/ops/Functions.def"
    }
    llvm_unreachable("the shape rule refuses other types");
  });
  return result.cast(resultType(function, dtype));
}

Tensor BinaryOp::evaluate(Args op, const Spec &) {
  return evaluateBinary(op.getFunction(), op.getLhs(), op.getRhs());
}

Replacement BinaryOp::simplify() {
  Binary function = getFunction();
  Val x = getLhs(), y = getRhs(), result = getResult();
  if (isComparison(function))
    return isSigned(x.dtype()) ? decide(function, x.spec(), y.spec(), result.shape()) : Val();
  if (function == Binary::Min)
    for (auto [inner, bound] : {std::pair(x, y), {y, x}})
      if (Val pinned = pinnedBound(inner, bound))
        return pinned;
  std::optional<double> identity = rightIdentity(function, x.dtype());
  if (!identity)
    return {};
  if (y.splat() == identity && x.dims() == result.dims())
    return x;
  if (isCommutative(function) && x.splat() == identity && y.dims() == result.dims())
    return y;
  if (function == Binary::Pow && y.splat() == 2 && x.dims() == result.dims())
    return square(x);
  return {};
}

Replacement BinaryOp::decompose() {
  Val x = getLhs(), y = getRhs();
  DType dtype = x.dtype();
  if (dtype == DType::Bool)
    return boolFormula(getFunction(), x, y);
  switch (getFunction()) {
    using enum Binary;
  case Rem: {
    if (isInteger(dtype))
      return x - x / y * y;
    Val rest = floorMod(abs(x), abs(y));
    return select(less(x, 0), -rest, rest);
  }
  case FloorMod: {
    Val rest = rem(x, y);
    return isUnsigned(dtype) ? rest : select(hasWrongSign(rest, y), rest + y, rest);
  }
  case FloorDiv: {
    Val quotient = x / y;
    if (!isSigned(dtype))
      return isFloat(dtype) ? floor(quotient) : quotient;
    return quotient - lathe::cast(hasWrongSign(x - quotient * y, y) & notEqual(y, 0), dtype);
  }
  case Pow:
    return isInteger(dtype) ? integerPower(x, y) : Val();
  case Min:
    return isFloat(dtype) ? extremeKeepingNan(Less, x, y) : looseMin(x, y);
  case Max:
    return isFloat(dtype) ? extremeKeepingNan(Greater, x, y) : looseMax(x, y);
  case LooseMin:
    return select(less(y, x), y, x);
  case LooseMax:
    return select(less(x, y), y, x);
  case SquaredDifference:
    return square(x - y);
  case Prelu:
    return relu(x) + clamp(x, -kInfinity, 0) * y;
  case Or:
    return (x ^ y) + (x & y);
  case ShiftLeft: {
    int64_t bits = bitWidth(dtype);
    SmallVector<uint64_t> powers(bits + 1);
    for (int64_t bit = 0; bit < bits; ++bit)
      powers[bit] = uint64_t{1} << bit;
    Val amount = select(less(y, 0) | greater(y, bits), bits, y);
    return x * gather(constant(Tensor::of<uint64_t>(powers).cast(dtype)), amount);
  }
  case NotEqual:
    return ~equal(x, y);
  case LessEqual:
    return less(x, y) | equal(x, y);
  case Greater:
    return less(y, x);
  case GreaterEqual:
    return lessEqual(y, x);
  default:
    return {};
  }
}

} // namespace lathe
