#include "formulas/FloatBits.h"

#include "ir/build/Build.h"

namespace lathe {

Val bitsOf(Val x) { return bitcast(x, integerType(bitWidth(x.dtype()), true)); }

Val totalOrderKey(Val x) {
  Val bits = bitsOf(x);
  return select(less(bits, 0), bits ^ llvm::maxIntN(bitWidth(x.dtype())), bits);
}

Val reducePrecision(Val x, int64_t keptExponent, int64_t keptMantissa) {
  LATHE_REQUIRE(isFloat(x.dtype()), "it takes floats");
  const auto &format =
      llvm::cast<mlir::FloatType>(toElementType(x.dtype(), x.getContext())).getFloatSemantics();
  int64_t mantissa = llvm::APFloat::semanticsPrecision(format) - 1;
  int64_t exponent = bitWidth(x.dtype()) - 1 - mantissa;
  LATHE_REQUIRE(keptMantissa >= 0 && keptExponent >= 1, "it keeps too few bits");
  auto power = [](int64_t n) { return int64_t{1} << n; };
  Val bits = bitsOf(x);
  if (int64_t dropped = mantissa - keptMantissa; dropped > 0)
    bits = (bits + (shiftRight(bits, dropped) & 1) + (power(dropped - 1) - 1)) & -power(dropped);
  Val y = bitcast(bits, x.dtype());
  if (keptExponent < exponent) {
    int bias = power(keptExponent - 1) - 1;
    y = select(less(abs(y), std::ldexp(1, 1 - bias)), y * 0,
               select(greaterEqual(abs(y), std::ldexp(1, bias + 1)), y * kInfinity, y));
  }
  return select(isNan(x), x, y);
}

} // namespace lathe
