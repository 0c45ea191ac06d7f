// Micro adds, multiplies, divides and compares int32. It moves little but floats and int8.
#include "formats/tflite/devices/micro/Routes.h"
#include "ir/rewrite/Fold.h"
#include "passes/legalize/Ranges.h"

namespace lathe::tflite::writer::micro {
namespace {

using enum DType;

/// A bound on the magnitudes in an int32 `x`, as far as the last few ops show.
double peakOf(Val x, int depth = 8) {
  if (Tensor values = x.constant()) {
    double peak = 0;
    for (double value : values.withoutRepeats().toVector<double>())
      peak = std::max(peak, std::abs(value));
    return peak;
  }
  mlir::Operation *op = x.getDefiningOp();
  if (auto conversion = x.getDefiningOp<CastOp>(); conversion && classOf(dataTypeOf(op)) < kFloat)
    return dataTypeOf(op) == Bool ? 1 : std::ldexp(1, static_cast<int>(bitWidth(dataTypeOf(op))));
  bool passesOn = llvm::isa_and_present<ReshapeOp, SliceOp, BroadcastOp>(op);
  return passesOn && depth > 0 ? peakOf(op->getOperand(0), depth - 1) : kInfinity;
}

Val toWords(Val whole) { return pointwiseBuiltin(Code::CAST, whole, I32); }

/// `op` with floats in place of its first operand.
Val onFloats(mlir::Operation *op, Val part) {
  Vals operands(op->getOperands());
  operands[0] = cast(part, F32);
  if (isa<PadOp>(op))
    operands[1] = cast(operands[1], F32);
  return toWords(reemit(op, operands).front());
}

/// A float holds each half of an int32.
Val movedAsFloats(mlir::Operation *op) {
  constexpr int64_t kHalf = 1 << 16;
  Val x = op->getOperand(0);
  if (peakOf(x) <= kLargestExact)
    return onFloats(op, x);
  Val high = x / kHalf;
  return onFloats(op, high) * kHalf + onFloats(op, x - high * kHalf);
}

Val reducedAsFloats(ReduceOp op) {
  Val x = op.getInput();
  double terms = op.getCombiner() == Combiner::Sum ? x.count(op.getAxes()).value() : 1;
  bool fits = op.getCombiner() != Combiner::Prod && op.getCombiner() != Combiner::Mean &&
              peakOf(x) * terms <= kLargestExact;
  return fits ? onFloats(op, x) : Val();
}

/// Floor division by a power of two below 2^31.
Val shiftedDown(Val x, Val power) {
  Val isNegative = cast(less(x, 0), I32);
  return (x + isNegative) / power - isNegative;
}

Val powersOfTwo(int64_t count) {
  return intsConstant(
      llvm::map_to_vector(range(count), [](int64_t bit) { return int64_t{1} << bit; }));
}

Val shiftedRight(Val x, Val amount) {
  constexpr int64_t kMost = 30;
  Val bits = select(less(amount, 0), kMost + 1, min(amount, kMost + 1));
  Val first = min(bits, kMost), powers = powersOfTwo(kMost + 1);
  return shiftedDown(shiftedDown(x, gather(powers, first)), gather(powers, bits - first));
}

/// The bits that both have, one at a time along a new last axis.
Val commonBits(Val x, Val y) {
  constexpr int64_t kLowBits = 31;
  for (auto [value, mask] : {std::pair(x, y), std::pair(y, x)})
    if (std::optional<double> bits = mask.splat(); bits && mask.rank() == 0 && *bits > 0)
      if (auto modulus = static_cast<int64_t>(*bits) + 1;
          llvm::isPowerOf2_64(modulus) && modulus <= INT32_MAX)
        return floorMod(value, modulus);
  Val powers = powersOfTwo(kLowBits);
  auto sign = [](Val word) { return cast(less(word, 0), I32) * INT32_MIN; };
  auto bitsOf = [&](Val word) {
    Val shifted = expandAxes(word - sign(word), -1) / powers;
    return shifted - shifted / 2 * 2;
  };
  return reduce(Combiner::Sum, bitsOf(x) * bitsOf(y) * powers, -1) +
         sign(x) * cast(less(y, 0), I32);
}

Route routeWords(BinaryOp op) {
  Val x = op.getLhs(), y = op.getRhs();
  switch (op.getFunction()) {
  case Binary::FloorDiv:
  case Binary::FloorMod:
  case Binary::Rem:
    return Verdict::decompose();
  case Binary::And:
    return Verdict::replace(commonBits(x, y));
  case Binary::Or:
    return Verdict::replace(x + y - commonBits(x, y));
  case Binary::Xor:
    return Verdict::replace(x + y - commonBits(x, y) * 2);
  case Binary::ShiftRight:
    return Verdict::replace(shiftedRight(x, y));
  default:
    return std::nullopt;
  }
}

/// With zeros from the left: one step that clears the sign, and then the signed shift.
Val shiftedUnsigned(Val x, Val amount) {
  Val word = cast(x, I32), bits = cast(amount, I32);
  Val half = shiftRight(word, 1) - cast(less(word, 0), I32) * INT32_MIN;
  return cast(select(equal(bits, 0), word, shiftRight(half, bits - 1)), U32);
}

/// The float32 with these bits: its digits, times a power of two from a table.
Val floatOf(Val word) {
  constexpr int kDigits = 1 << 23, kExponents = 256, kBias = 150;
  SmallVector<float> powers;
  for (int exponent = 0; exponent < kExponents; ++exponent)
    powers.push_back(std::ldexp(1.0F, std::max(exponent, 1) - kBias));
  Val isNegative = less(word, 0), magnitude = word - cast(isNegative, I32) * INT32_MIN;
  Val exponent = magnitude / kDigits, fraction = magnitude - exponent * kDigits;
  Val size = cast(fraction + min(exponent, 1) * kDigits, F32) *
             gather(constant(Tensor::of<float>(powers)), exponent);
  size = select(less(exponent, kExponents - 1), size,
                select(equal(fraction, 0), scalarOf(F32, kInfinity), std::nan("")));
  return select(isNegative, -size, size);
}

/// CAST takes no uint8 and gives no truth values, but the quantizing kernels know uint8.
Route routeCast(CastOp op) {
  constexpr TypeSet kKnown{Bool, I8, I16, I32, U32, F32};
  Val x = op.getInput(), one = scalarOf(F32, 1);
  DType from = x.dtype(), to = op.getTo();
  if (to == Bool)
    return Verdict::replace(notEqual(byteWidth(from) < 4 || from == U32 ? cast(x, I32) : x, 0));
  if (from == U8) {
    Val real = dequantize(x, one, scalarOf(U8, 0));
    return Verdict::replace(to == F32 ? real : cast(toWords(real), to));
  }
  if (to == U8) {
    Val level = from == F32 ? cast(cast(clamp(x, 0, UINT8_MAX), I32), F32)
                            : cast(floorMod(cast(x, I32), UINT8_MAX + 1), F32);
    return Verdict::replace(quantize(level, one, scalarOf(U8, 0), 0, UINT8_MAX));
  }
  if (kKnown.has(from) && kKnown.has(to))
    return std::nullopt;
  if (Tensor known = constantValue(op.getResult()))
    return Verdict::replace(constant(known));
  return Verdict::refuse(format("TFLite Micro converts nothing {0} {1}",
                                kKnown.has(from) ? "to" : "from",
                                nameOf(kKnown.has(from) ? to : from)));
}

} // namespace

Route routeIntegers(mlir::Operation *op) {
  if (auto conversion = dyn_cast<CastOp>(op))
    return routeCast(conversion);
  if (isa<GatherOp, GatherNdOp>(op) && Val(op->getOperand(1)).dtype() == I64)
    return Verdict::refuse("TFLite Micro takes int32 indices");
  DType type = dataTypeOf(op);
  if (type == U32 && computes(op, Binary::ShiftRight))
    return Verdict::replace(shiftedUnsigned(op->getOperand(0), op->getOperand(1)));
  if (auto same = dyn_cast<BitcastOp>(op)) {
    DType to = same.getTo();
    if (isInteger(type) && byteWidth(type) == byteWidth(to) && (isInteger(to) || to == F32))
      return Verdict::replace(to == F32 ? floatOf(cast(same.getInput(), I32))
                                        : cast(same.getInput(), to));
    if (DType real = isFloat(type) ? type : to; isFloat(real) && real != F32)
      return Verdict::refuse(format("TFLite Micro has no {0}", nameOf(real)));
  }
  if (type != I32)
    return std::nullopt;
  // A loop takes one row at a time, and must not convert all of them for each.
  if (auto row = dyn_cast<GatherOp>(op); row && Val(row.getIndices()).rank() == 0)
    return Verdict::replace(pickAt(row.getInput(), row.getAxis(), Size(Val(row.getIndices()))));
  if (auto pair = dyn_cast<BinaryOp>(op))
    return routeWords(pair);
  if (auto choice = dyn_cast<SelectOp>(op)) {
    Val other = choice.getWhenFalse();
    return Verdict::replace(
        broadcast(other + cast(choice.getCondition(), I32) * (choice.getWhenTrue() - other),
                  Val(choice.getResult()).sizes()));
  }
  if (auto reduction = dyn_cast<ReduceOp>(op))
    return replaceWith(reducedAsFloats(reduction));
  bool isMirror = isa<PadOp>(op) && kernelFor(op) == Code::MIRROR_PAD;
  if (isMirror || isa<GatherOp, GatherNdOp, TransposeOp>(op))
    return Verdict::replace(movedAsFloats(op));
  return std::nullopt;
}

} // namespace lathe::tflite::writer::micro
