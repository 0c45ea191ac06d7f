// Fourier transforms, windows and filter banks. A last axis of 2 holds a complex number's parts.
#include "formats/onnx/read/ops/Rows.h"
#include "formulas/Fourier.h"

namespace lathe::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

DType workingType(Val x) { return x.dtype() == DType::F64 ? DType::F64 : DType::F32; }

/// `x` without its axis of parts: real if that has one, and else complex.
Val numbersIn(Val x) {
  LATHE_REQUIRE(x.dim(-1) == 1 || x.dim(-1) == 2, "the last size of its signal should be 1 or 2");
  x = cast(x, workingType(x));
  return x.dim(-1) == 1 ? squeeze(x, -1) : makeComplex(pickAt(x, -1, 0), pickAt(x, -1, 1));
}

Val partsOf(Val x, DType dtype) {
  return cast(isComplex(x.dtype()) ? stack({real(x), imag(x)}, -1) : expandAxes(x, -1), dtype);
}

Val transformed(const Node &n) {
  int64_t axis = normalizeAxis(
      n.has(2) ? n.fixedInt(2) : n.integer("axis", n.opset() < 20 ? 1 : -2), n[0].rank());
  Val x = moveAxis(numbersIn(n[0]), axis, -1);
  bool inverse = n.flag("inverse"), oneSided = n.flag("onesided");
  Dim own = inverse && oneSided ? (x.dim(-1) - 1) * 2 : x.dim(-1);
  Val y = fittedTransform(x, n.has(1) ? n.fixedInt(1) : own.value(), inverse, oneSided);
  return partsOf(moveAxis(y, -1, axis), n[0].dtype());
}

Val shortTime(const Node &n) {
  Val x = numbersIn(n[0].rank() == 2 ? expandAxes(n[0], -1) : n.ranked(0, 3));
  int64_t step = n.fixedInt(1), length = n.has(3) ? n.fixedInt(3) : n.ranked(2, 1).shape()[0];
  LATHE_REQUIRE(step > 0 && length > 0, "its frames need a step and a known length");
  Val frames = gather(x, iota((x.size(1) - length) / step + 1, 0, 2) * step + iota(length), 1);
  if (n.has(2))
    frames = frames * cast(n[2], frames.dtype());
  return partsOf(fittedTransform(frames, length, false, n.flag("onesided", true)), n[0].dtype());
}

/// a - b cos(x) + c cos(2 x)
Val window(const Node &n, double a, double b, double c) {
  Size size(n.scalar(0));
  DType dtype = n.dtype("output_datatype", DType::F32),
        working = size.isStatic() ? DType::F64 : DType::F32;
  Val x = cast(iota(size), working) * kTurn / (size - !n.flag("periodic", true)).val(working);
  return cast(a - b * cos(x) + c * cos(2 * x), dtype);
}

Val hamming(const Node &n) {
  return n.opset() < 29 ? window(n, 25.0 / 46, 21.0 / 46, 0)
                        : window(n, n.real("alpha", 0.54), n.real("beta", 0.46), 0);
}

/// Triangles whose corners lie on whole bins.
Val melWeights(const Node &n) {
  int64_t bands = n.fixedInt(0), length = n.fixedInt(1);
  auto number = [&](size_t index) { return cast(n.scalar(index), DType::F64); };
  auto mel = [&](size_t index) { return log1p(number(index) / 700); };
  Val hertz =
      expm1(cast(iota(bands + 2), DType::F64) * ((mel(4) - mel(3)) / (bands + 2)) + mel(3)) * 700;
  Val corners = floor(hertz * (length + 1) / number(2));
  Val low = sliceAxis(corners, 0, 0, bands), top = sliceAxis(corners, 0, 1, bands),
      high = sliceAxis(corners, 0, 2, bands), bins = cast(iota(length / 2 + 1, 0, 2), DType::F64);
  Val slopes =
      select(less(bins, top), (bins - low) / max(top - low, 1), (high - bins) / max(high - top, 1));
  return cast(select(equal(bins, top), 1, relu(slopes)), n.dtype("output_datatype", DType::F32));
}

} // namespace

Rows signalRows() {
  return {
      {"DFT", transformed},
      {"STFT", shortTime},
      {"HannWindow", [](const Node &n) { return window(n, 0.5, 0.5, 0); }},
      {"HammingWindow", hamming},
      {"BlackmanWindow", [](const Node &n) { return window(n, 0.42, 0.5, 0.08); }},
      {"MelWeightMatrix", melWeights},
  };
}

} // namespace lathe::onnx
