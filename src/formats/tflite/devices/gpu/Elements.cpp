// Shaders compute in floats, int32 and bool, and leave some of IEEE's special cases open.
#include "formats/tflite/devices/gpu/Routes.h"
#include "passes/legalize/Decisions.h"

namespace lathe::tflite::writer::gpu {
namespace {

using enum DType;

constexpr TypeSet kComputed{F32, I32, Bool}, kSmallIntegers{I8, U8, I16, U16};

Route refuseType(DType type) {
  return Verdict::refuse(format("the accelerator does not compute in {0}", nameOf(type)));
}

Route routeCast(CastOp op) {
  Val x = op.getInput();
  DType from = x.dtype(), to = op.getTo();
  for (DType type : {from, to})
    if (!(kComputed | kSmallIntegers | TypeSet{F16}).has(type))
      return refuseType(type);
  if (to == F16 && reachesDecision(op.getResult()))
    return Verdict::refuse("the accelerator may skip this rounding, and a decision depends on it");
  if (!kSmallIntegers.has(to) || !isInteger(from) || holdsAllOf(to, from))
    return std::nullopt;
  // The kernel saturates where it should wrap.
  int64_t lowest = Tensor::lowest(to).toVector<int64_t>()[0];
  Val wrapped = floorMod(cast(x, I32) - lowest, 1 << bitWidth(to)) + lowest;
  return Verdict::replace(pointwiseBuiltin(Code::CAST, wrapped, to));
}

/// The accelerator holds a quantized tensor as rounded floats, so no op may see its levels.
bool isSeenOnlyAsReals(Val levels, const Quantization &quantization) {
  return kBytes.has(levels.dtype()) && llvm::all_of(levels.getUsers(), [&](mlir::Operation *user) {
           return isa<DequantizeOp>(user) ? quantizationOf(user) == quantization
                                          : !isa<Computation>(user);
         });
}

Route routeLevels(mlir::Operation *op) {
  Val levels = isa<QuantizeOp>(op) ? Val(op->getResult(0)) : Val(op->getOperand(0));
  mlir::Operation *source = levels.getDefiningOp();
  Quantization quantization = quantizationOf(op);
  bool isNative = !source || (isa<QuantizeOp>(source) && quantizationOf(source) == quantization);
  if (levels.constant() || (isNative && isSeenOnlyAsReals(levels, quantization)))
    return std::nullopt;
  return Verdict::decompose();
}

/// The kernel is exp2(y * log2(x)).
Val power(Val x, Val y) {
  Val size = abs(x), half = y * 0.5;
  Val magnitude = select(equal(size, 0), select(less(y, 0), kInfinity, 0.0),
                         pointwiseBuiltin(Code::POW, {size, y}, F32));
  magnitude = select(equal(y, 0) | equal(size, 1), 1, magnitude);
  Val sign = select(equal(floor(half), half), 1.0, select(equal(floor(y), y), -1.0, std::nan("")));
  return select(less(x, 0), magnitude * sign, magnitude);
}

/// The quotient may be one too high or too low.
Val modulus(Val x, Val y) {
  Val rest = x - floor(x / y) * y, size = abs(y);
  rest = select(less(rest * sign(y), 0), rest + y, rest);
  return select(less(abs(rest), size), rest, rest - y);
}

/// A bitwise function of int32s, from its kernel for bools.
Val byBits(Binary function, Val x, Val y) {
  auto bits = [](Val word) {
    return equal(floorMod(shiftRight(expandAxes(word, -1), iota(32)), 2), 1);
  };
  Val set = binary(function, bits(x), bits(y));
  return reduce(Combiner::Sum, select(set, shiftLeft(1, iota(32)), 0), -1);
}

/// In float16, 0 times a mask's -1e9 would be 0 times -inf. Null for any modest `factor`.
Val timesVast(Val x, Val factor) {
  double size = std::abs(factor.splat().value_or(0));
  if (size <= kLargestHalf || !std::isfinite(size))
    return {};
  int steps = std::ilogb(size) / 15;
  x = x * (factor * std::ldexp(1.0, -15 * steps));
  while (steps-- > 0)
    x = x * 0x1p15;
  return x;
}

Val routeBinary(BinaryOp op) {
  Val x = op.getLhs(), y = op.getRhs();
  Binary function = op.getFunction();
  if (x.dtype() == I32)
    return function == Binary::Xor ? byBits(function, x, y) : Val();
  if (x.dtype() != F32)
    return {};
  switch (function) {
  case Binary::Mul:
    return x.constant() ? timesVast(y, x) : timesVast(x, y);
  case Binary::Pow:
    return power(x, y);
  case Binary::FloorMod:
    return modulus(x, y);
  // The kernels drop a NaN, and != is false for one.
  case Binary::NotEqual:
    return x == y ? pointwiseBuiltin(Code::LOGICAL_NOT, lessEqual(x, kInfinity), Bool)
                  : pointwiseBuiltin(Code::LOGICAL_NOT, equal(x, y), Bool);
  case Binary::Atan2: {
    Sizes shape = Val(op.getResult()).sizes();
    Val angle = pointwiseBuiltin(Code::ATAN2, {broadcast(x, shape), broadcast(y, shape)}, F32);
    return select(equal(x, 0) & equal(y, 0), 0, angle);
  }
  default:
    return {};
  }
}

} // namespace

Route routeElements(mlir::Operation *op) {
  if (isa<ReshapeOp>(op))
    return std::nullopt;
  if (auto conversion = dyn_cast<CastOp>(op))
    return routeCast(conversion);
  if (isa<QuantizeOp, DequantizeOp>(op))
    return routeLevels(op);
  if (isa<BitcastOp>(op))
    return Verdict::refuse("the accelerator chooses the width of its floats");
  for (Val x : op->getOperands()) {
    if (x.dtype() == F16)
      return Verdict::computeAs(F16, F32);
    if (kSmallIntegers.has(x.dtype()))
      return routeType(op).value_or(Verdict::decompose());
    if (!kComputed.has(x.dtype()))
      return refuseType(x.dtype());
  }
  if (auto choice = dyn_cast<SelectOp>(op); choice && dataTypeOf(op) == Bool) {
    Val condition = choice.getCondition();
    return Verdict::replace((condition & choice.getWhenTrue()) |
                            (~condition & choice.getWhenFalse()));
  }
  if (computes(op, Unary::Sqrt) && Val(op->getResult(0)).rank() <= 4)
    return Verdict::legal();
  auto pair = dyn_cast<BinaryOp>(op);
  return replaceWith(pair && Val(pair.getResult()).rank() <= 4 ? routeBinary(pair) : Val());
}

} // namespace lathe::tflite::writer::gpu
