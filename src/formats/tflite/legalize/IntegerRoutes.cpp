// LiteRT has no bitwise and or or, no 64-bit division, and a division that stops at zero.
#include "formats/tflite/legalize/Routes.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;

/// The bits of a 32-bit `x` that may be set, as far as the op that made it shows.
uint32_t possibleBits(Val x) {
  if (auto conversion = x.getDefiningOp<CastOp>())
    if (DType from = dataTypeOf(conversion); from == I32 || from == U32)
      x = conversion.getInput();
  if (std::optional<double> value = x.splat())
    return static_cast<uint32_t>(static_cast<int64_t>(*value));
  if (BinaryOp product = definedBy(x, Binary::Mul))
    if (std::optional<double> factor = Val(product.getRhs()).splat(); factor && *factor != 0)
      return ~0U << std::countr_zero(static_cast<uint32_t>(static_cast<int64_t>(*factor)));
  if (BinaryOp shift = definedBy(x, Binary::ShiftRight); shift && x.dtype() == U32)
    if (std::optional<double> amount = Val(shift.getRhs()).splat(); amount && *amount < 32)
      return ~0U >> static_cast<unsigned>(*amount);
  return ~0U;
}

Val andWords(Val x, Val y) {
  for (auto [value, mask] : {std::pair(x, y), std::pair(y, x)})
    if (std::optional<double> bits = mask.splat(); bits && mask.rank() == 0 && *bits > 0)
      if (auto modulus = static_cast<uint32_t>(*bits) + 1;
          std::has_single_bit(modulus) && modulus < 1U << 31)
        return floorMod(value, modulus);
  // a + b - (a ^ b) is 2 (a & b). On halves that gives all bits but the lowest.
  return shiftRight(x, 1) + shiftRight(y, 1) - shiftRight(x ^ y, 1) +
         floorMod(x, 2) * floorMod(y, 2);
}

Val bitwise(Binary function, Val x, Val y) {
  if (x.dtype() == I64)
    return bitcast(binary(function, bitcast(x, I32), bitcast(y, I32)), I64);
  if (function == Binary::And)
    return andWords(x, y);
  return (possibleBits(x) & possibleBits(y)) == 0 ? x + y : x + y - andWords(x, y);
}

/// `amount` as an int32, with `tooFar` for any that is negative or greater.
Val boundedAmount(Val amount, int64_t tooFar) {
  Val number = cast(amount, integerType(bitWidth(amount.dtype()), true));
  return cast(select(less(number, 0), tooFar, min(number, tooFar)), I32);
}

Val shiftedRight(Val x, Val amount) {
  DType type = x.dtype();
  if (byteWidth(type) == 4) {
    if (isConstantWhere(amount, [](double bits) { return bits >= 0 && bits < 32; }))
      return {};
    Val bits = boundedAmount(amount, 32);
    Val shifted = pointwiseBuiltin(Code::RIGHT_SHIFT, {x, cast(min(bits, 31), type)}, type);
    return type == I32 ? shifted : select(equal(bits, 32), 0, shifted);
  }
  Val words = bitcast(x, I32), bits = boundedAmount(amount, 64);
  Val low = cast(pickAt(words, -1, 0), U32);
  Val high = cast(pickAt(words, -1, 1), integerType(32, isSigned(type)));
  Val near = shiftLeft(cast(high, I64), cast(32 - bits, I64)) +
             cast(shiftRight(low, cast(bits, U32)), I64);
  Val far = cast(shiftRight(high, cast(bits - 32, high.dtype())), I64);
  return cast(select(less(bits, 32), near, far), type);
}

/// Kernels fail on a divisor of 0, and the processor traps on the least value over -1.
Val guardedDivision(Code code, Val x, Val y) {
  if (isConstantWhere(y, [](double divisor) { return divisor != 0 && divisor != -1; }))
    return {};
  Val byZero = equal(y, 0), isUnsafe = byZero | equal(y, -1);
  Val result = pointwiseBuiltin(code, {x, select(isUnsafe, 1, y)}, x.dtype());
  if (code == Code::FLOOR_MOD)
    return select(byZero, x, result);
  return select(byZero, -1, select(isUnsafe, -x, result));
}

/// Where rounding down and rounding towards zero give different quotients.
Val roundsDown(Val x, Val y, Val remainder) {
  return notEqual(remainder, 0) & (less(x, 0) ^ less(y, 0)) & notEqual(y, 0);
}

Val signedRemainder(Val x, Val y) {
  Val modulus = floorMod(x, y);
  return select(roundsDown(x, y, modulus), modulus - y, modulus);
}

/// x / y for an int64 multiple of y. Each estimate in float32 is good for 19 more bits, and is
/// a little short, so that it cannot overflow.
Val exactQuotient(Val x, Val y) {
  auto truncated = [](Val ratio) { return pointwiseBuiltin(Code::CAST, ratio, I64); };
  Val divisor = cast(y, F32), quotient = scalarOf(I64, 0);
  for (int step = 0; step < 3; ++step) {
    Val part = truncated(cast(x, F32) / divisor * (1 - 0x1p-20));
    quotient = quotient + part;
    x = x - part * y;
  }
  return quotient + truncated(round(cast(x, F32) / divisor));
}

Val longQuotient(Binary function, Val x, Val y) {
  auto widened = x.getDefiningOp<CastOp>();
  if (widened && holdsAllOf(I32, dataTypeOf(widened)) &&
      isConstantWhere(y, [](double divisor) { return divisor > 0 && divisor <= INT32_MAX; }))
    return cast(binary(function, cast(widened.getInput(), I32), cast(y, I32)), I64);
  Val remainder = signedRemainder(x, y), byZero = equal(y, 0);
  Val quotient = select(byZero, -1, exactQuotient(x - remainder, select(byZero, 1, y)));
  return function == Binary::Div ? quotient : quotient - cast(roundsDown(x, y, remainder), I64);
}

/// Half of x is a signed number, and doubling its quotient is off by one at most.
Val unsignedQuotient(Val x, Val y) {
  DType type = x.dtype(), twin = integerType(bitWidth(type), true);
  Val divisor = cast(y, twin);
  Val half = select(less(divisor, 0), 0, cast(shiftRight(x, 1), twin) / divisor);
  Val estimate = cast(half * 2, type);
  return estimate + cast(greaterEqual(x - estimate * y, y), type);
}

Val division(BinaryOp op, Val x, Val y) {
  Binary function = op.getFunction();
  bool isQuotient = function == Binary::Div || function == Binary::FloorDiv;
  if (std::optional<Code> kernel = kernelFor(op))
    return guardedDivision(*kernel, x, y);
  if (isSigned(x.dtype()))
    return isQuotient ? longQuotient(function, x, y) : signedRemainder(x, y);
  if (isQuotient)
    return unsignedQuotient(x, y);
  if (x.dtype() == U32)
    return cast(floorMod(cast(x, I64), cast(y, I64)), U32);
  return x - unsignedQuotient(x, y) * y;
}

Val routeBinary(BinaryOp op) {
  Val x = op.getLhs(), y = op.getRhs();
  switch (op.getFunction()) {
  case Binary::Div:
  case Binary::FloorDiv:
  case Binary::Rem:
  case Binary::FloorMod:
    return division(op, x, y);
  case Binary::And:
  case Binary::Or:
  case Binary::Xor:
    return kernelFor(op) ? Val() : bitwise(op.getFunction(), x, y);

  case Binary::ShiftRight:
    return shiftedRight(x, y);
  default:
    return {};
  }
}

} // namespace

Route routeIntegerMath(mlir::Operation *op) {
  if (!isInteger(dataTypeOf(op)))
    return std::nullopt;
  if (computes(op, Unary::Not))
    return Verdict::replace(-1 - Val(op->getOperand(0)));
  auto binary = dyn_cast<BinaryOp>(op);
  return replaceWith(binary ? routeBinary(binary) : Val());
}

} // namespace lathe::tflite::writer
