// Casts of values, and of bits. ONNX has an operator for the latter only from opset 26 on.
#include "formats/onnx/Types.h"
#include "formats/onnx/write/Routes.h"

namespace lathe::onnx::writer {
namespace {

/// What Cast makes of NaN, and of a float out of range, depends on the processor.
Verdict judgeCast(CastOp op, Facts &facts) {
  Val x = op.getInput();
  DType from = x.dtype(), to = op.getTo();
  if (!isFloat(from) || !isInteger(to))
    return Verdict::legal();
  if (bitWidth(from) == 16)
    return Verdict::replace(cast(cast(x, F32), to));
  double lowest = Tensor::lowest(to).toVector<double>()[0];
  double beyond = std::ldexp(1, static_cast<int>(bitWidth(to) - isSigned(to)));
  double last =
      from == F32 ? std::nextafter(static_cast<float>(beyond), 0.0F) : std::nextafter(beyond, 0.0);
  Range range = facts.ranges.of(x);
  if (!range.mayBeNan && range.low >= lowest && range.high <= last)
    return Verdict::legal();
  Val y = guarded(cast(clamp(range.mayBeNan ? select(isNan(x), 0, x) : x, lowest, last), to));
  bool reachesHighest = beyond - last <= 1;
  return Verdict::replace(reachesHighest || range.high <= last
                              ? y
                              : select(greaterEqual(x, beyond), constant(Tensor::highest(to)), y));
}

void writeCast(Writer &w, CastOp op) {
  Val x = op.getInput();
  if (!x.constant())
    return w.place(op.getResult(), w.cast(w[x], op.getTo()));
  w.defer(op.getResult(), w.orderOf(x),
          [&w, x, to = op.getTo()](IntsRef order) { return w.cast(w.get(x, order), to); });
}

/// A float's bits as an int64, by arithmetic in float64.
class FloatBits {
public:
  explicit FloatBits(DType dtype)
      : dtype(dtype), digits(dtype == F64   ? 52
                             : dtype == F32 ? 23
                             : dtype == F16 ? 10
                                            : 7),
        one(int64_t{1} << digits), exponents(int64_t{1} << (bitWidth(dtype) - 1 - digits)),
        signBit(constant(Tensor::lowest(integerType(bitWidth(dtype), true)).cast(I64))) {}

  /// `bits` have been widened with their sign.
  Val decode(Val bits) const {
    Val isNegative = less(bits, 0), size = select(isNegative, bits - signBit, bits);
    Val exponent = size / one, scaled = max(exponent, 1);
    Val finite = cast(size - (scaled - 1) * one, F64) * stepAt(scaled);
    Val value = select(less(exponent, exponents - 1), finite,
                       cast(select(equal(size, infinity()), kInfinity, std::nan("")), F64));
    return cast(value * (1 - 2 * cast(isNegative, F64)), dtype);
  }

  Val encode(Val x) const {
    x = cast(x, F64);
    Val size = select(isFinite(x), abs(x), 0);
    Val estimate = log(size) * std::numbers::log2e + (exponents / 2 - 1);
    Val exponent = guarded(cast(clamp(estimate, 1, static_cast<double>(exponents - 2)), I64));
    Val steps = size / stepAt(exponent);
    exponent =
        max(exponent + cast(greaterEqual(steps, 2 * one), I64) - cast(less(steps, one), I64), 1);
    Val finite = (exponent - 1) * one + guarded(cast(size / stepAt(exponent), I64));
    Val bits = select(isNan(x), infinity() + one / 2, select(isInf(x), infinity(), finite));
    return bits + cast(less(x, 0) | less(1 / x, 0), I64) * signBit;
  }

private:
  int64_t infinity() const { return (exponents - 1) * one; }

  /// What the last bit is worth.
  Val stepAt(Val exponent) const {
    SmallVector<double> steps;
    for (int64_t biased : range(exponents))
      steps.push_back(std::ldexp(1, static_cast<int>(biased - (exponents / 2 - 1) - digits)));
    return gather(constant(Tensor::of<double>(steps)), exponent);
  }

  DType dtype;
  int64_t digits, one, exponents;
  Val signBit;
};

/// Between integers of two widths. The first part is the least.
Val regrouped(Val x, DType to) {
  int64_t from = bitWidth(x.dtype()), narrow = std::min(from, bitWidth(to));
  SmallVector<uint64_t> shifts;
  for (int64_t shift = 0; shift < std::max(from, bitWidth(to)); shift += narrow)
    shifts.push_back(shift);
  Val bits = cast(cast(x, integerType(from, false)), U64),
      by = constant(Tensor::of<uint64_t>(shifts));
  return cast(from > narrow ? shiftRight(expandAxes(bits, -1), by)
                            : reduce(Combiner::Sum, shiftLeft(bits, by), -1),
              to);
}

Verdict judgeBitcast(BitcastOp op, Facts &facts) {
  Val x = op.getInput();
  DType from = x.dtype(), to = op.getTo();
  if (from == Bool)
    x = cast(x, from = U8);
  if (!isFloat(from) && !isFloat(to))
    return Verdict::replace(byteWidth(from) == byteWidth(to) ? cast(x, to) : regrouped(x, to));
  DType real = isFloat(from) ? from : to, word = integerType(bitWidth(real), true);
  if (facts.opset >= kFirstWithBitCast)
    return byteWidth(from) == byteWidth(to) && x == op.getInput()
               ? Verdict::legal()
               : Verdict::replace(bitcast(bitcast(x, word), to));
  assume(op, "without the BitCast of opset 26, the bits of each NaN are the same");
  return Verdict::replace(isFloat(from) ? bitcast(cast(FloatBits(real).encode(x), word), to)
                                        : FloatBits(real).decode(cast(bitcast(x, word), I64)));
}

void writeBitcast(Writer &w, BitcastOp op) {
  w.emit(op, "BitCast", w[op.getInput()], {{"to", int64_t{dataTypeOf(op.getTo())}}});
}

} // namespace

void addConversions(Routes &routes) {
  routes.add(writeCast, {}, judgeCast);
  routes.add(writeBitcast, {}, judgeBitcast);
}

} // namespace lathe::onnx::writer
