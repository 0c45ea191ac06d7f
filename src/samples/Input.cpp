#include "samples/Input.h"

#include "ir/analysis/Quantizer.h"
#include "support/Names.h"

namespace lathe::samples {

static std::optional<std::pair<double, double>> scaleAndZeroPoint(mlir::Operation *quantizer) {
  if (!quantizer)
    return std::nullopt;
  std::optional<double> scale = Val(quantizer->getOperand(1)).splat(),
                        zeroPoint = Val(quantizer->getOperand(2)).splat();
  return scale > 0 && zeroPoint ? std::optional(std::pair(*scale, *zeroPoint)) : std::nullopt;
}

std::string Input::text() const {
  return format("the input {0} is {1}", quoted(name), typeText(spec));
}

Tensor Input::holding(const Tensor &values) const {
  DType dtype = spec.dtype;
  if (isFloat(dtype) || isComplex(dtype))
    return values.cast(dtype);
  auto wanted = values.toVector<double>();
  if (grid) {
    double low = Tensor::lowest(dtype).toVector<double>()[0],
           high = Tensor::highest(dtype).toVector<double>()[0];
    for (double &x : wanted)
      x = std::clamp(std::round(x / grid->first) + grid->second, low, high);
  }
  Tensor held = Tensor::of<double>(wanted, values.shape()).cast(dtype);
  // Past 2^53, a double may have lost the last digits of what was written.
  for (auto [x, kept] : llvm::zip(wanted, held.toVector<double>()))
    LATHE_REQUIRE(x == kept && std::abs(x) < 0x1p53, "it has the value {0}, and {1}",
                  llvm::format("%.17g", x), text());
  return held;
}

Signature signatureOf(Function function) {
  Signature signature = {function.getName().str()};
  for (auto [port, argument] : llvm::zip(inputsOf(function), function.getArguments()))
    signature.inputs.push_back({port, scaleAndZeroPoint(quantizerOf(argument))});
  return signature;
}

StringRef bareName(StringRef name) {
  name.consume_back(":0");
  return name;
}

} // namespace lathe::samples
