// Complex numbers, Fourier transforms and windows.
#include "formats/torch/ops/Rows.h"
#include "formulas/ChannelsFirst.h"
#include "formulas/Fourier.h"
#include "formulas/Rearranging.h"
#include "formulas/Sliding.h"

namespace lathe::torch {
namespace {

Val partsOf(Val x) { return stack({real(x), imag(x)}, -1); }
Val fromParts(Val x) { return makeComplex(pickAt(x, -1, 0), pickAt(x, -1, 1)); }
Val conjugated(const Node &n) { return isComplex(n.dtype) ? conj(n[0]) : n[0]; }

Val angle(const Node &n) {
  if (isComplex(n[0].dtype()))
    return atan2(imag(n[0]), real(n[0]));
  return select(isNan(n.typed(0)), n.typed(0),
                cast(less(n.typed(0), 0), n.dtype) * std::numbers::pi);
}

/// How many halves of the number of points a result is divided by: none, its root, or all of it.
int64_t halvesOf(const Node &n, bool inverse) {
  if (n.has("normalization"))
    return n.integer("normalization");
  int64_t forward = n.has("norm") ? n.choice("norm", {"backward", "ortho", "forward"}) : 0;
  return inverse ? 2 - forward : forward;
}

/// The real side of a one-sided transform lies along the last of `axes`.
Val transformed(const Node &n, Val x, IntsRef axes, Ints lengths, bool inverse, bool oneSided) {
  LATHE_REQUIRE(!axes.empty() && lengths.size() == axes.size(), "it needs a length for each axis");
  x = isComplex(x.dtype()) ? x : cast(x, partOf(n.dtype));
  Ints order = range(std::ssize(axes));
  if (!inverse)
    std::reverse(order.begin(), order.end());
  double points = 1;
  for (int64_t at : order) {
    bool halves = oneSided && at + 1 == axes.size();
    Dim own = x.dim(axes[at]);
    int64_t length =
        lengths[at] > 0 ? lengths[at] : (inverse && halves ? (own - 1) * 2 : own).value();
    x = moveAxis(fittedTransform(moveAxis(x, axes[at], -1), length, inverse, halves), -1, axes[at]);
    points *= static_cast<double>(length);
  }
  return x * std::pow(points, inverse - 0.5 * static_cast<double>(halvesOf(n, inverse)));
}

/// torch.fft's functions, whose names say what they do, as "irfft2" does.
Val named(const Node &n) {
  StringRef op = StringRef(n.call.op).drop_front(4);
  Ints lengths = n.has("n") ? n.ints("n") : n.ints("s"), axes = n.ints("dim");
  if (axes.empty())
    axes = range(lengths.empty() ? -n[0].rank() : -std::ssize(lengths), 0);
  lengths.resize(axes.size(), -1);
  return transformed(n, n[0], axes, lengths, op.starts_with("i"), op.contains("rfft"));
}

/// The three ops that they decompose into.
Val basic(const Node &n) {
  Ints axes = n.ints("dim"), lengths(axes.size(), -1);
  bool toReal = n.has("last_dim_size");
  if (toReal && !axes.empty())
    lengths.back() = n.ints("last_dim_size")[0];
  return transformed(n, n[0], axes, lengths, toReal || (n.has("forward") && !n.flag("forward")),
                     toReal || n.flag("onesided"));
}

template <int sign> Val shifted(const Node &n) {
  Val x = n[0];
  for (int64_t axis : n.has("dim") ? normalizeAxes(n.ints("dim"), x.rank()) : range(x.rank()))
    x = roll(x, axis, x.size(axis) / 2 * sign);
  return x;
}

/// What stft and istft say of their frames.
struct Frames {
  explicit Frames(const Node &n)
      : length(n.integer("n_fft")),
        step(n.has("hop_length") ? n.integer("hop_length") : length / 4),
        gain(n.flag("normalized") ? 1 / std::sqrt(length) : 1) {
    int64_t width = n.has("win_length") ? n.integer("win_length") : length;
    LATHE_REQUIRE(step > 0 && width > 0 && width <= length, "its frames need a step and a window");
    window = n.has("window") ? n["window"] : broadcast(scalarOf(partOf(n.dtype), 1), {width});
    LATHE_REQUIRE(!isComplex(window.dtype()), "a complex window is not supported");
    window = padAxis(window, 0, (length - width) / 2, (length - width + 1) / 2);
  }

  int64_t length, step;
  double gain;
  Val window;
};

Val shortTime(const Node &n) {
  Frames frames(n);
  Val x = n[0];
  if (Sizes half = Sizes(Ints(x.rank())).with(x.rank() - 1, frames.length / 2); n.flag("center"))
    x = padOrCut(x, half, half,
                 Padding(n.choice("pad_mode", {"constant", "reflect", "replicate", "circular"})),
                 scalarOf(x.dtype(), 0));
  Val places = iota((x.size(-1) - frames.length) / frames.step + 1, 0, 2) * frames.step +
               iota(frames.length);
  bool oneSided = n.has("onesided") ? n.flag("onesided") : !isComplex(x.dtype());
  Val y = fittedTransform(gather(x, places, -1) * cast(frames.window * frames.gain, x.dtype()),
                          frames.length, false, oneSided);
  y = moveAxis(y, -1, -2);
  return n.flag("return_complex") || isComplex(n.dtype) ? y : partsOf(y);
}

Val fromShortTime(const Node &n) {
  Frames frames(n);
  LATHE_REQUIRE(!n.flag("return_complex"), "only real signals are supported");
  n.passOver("onesided");
  Val x = fittedTransform(moveAxis(raiseRank(n[0], 3), 1, 2), frames.length, true, true);
  Size total = (x.size(1) - 1) * frames.step + frames.length;
  auto overlapped = [&](Val rows) {
    return squeeze(
        sumOfColumns(moveAxis(rows, 1, 2), {total}, frames.length, windowWithSteps(frames.step, 1)),
        1);
  };
  Val y = overlapped(x * (frames.window / frames.gain)) /
          overlapped(broadcast(square(frames.window), x.sizes().with(0, 1)));
  int64_t margin = n.flag("center") ? frames.length / 2 : 0;
  Size wanted = n.has("length") ? n.size("length") : total - 2 * margin,
       kept = smaller(wanted, total - margin);
  y = padAxis(sliceAxis(y, 1, margin, kept), 1, 0, wanted - kept);
  return n[0].rank() == 2 ? squeeze(y, 0) : y;
}

/// a - b cos(x) + c cos(2 x)
Val window(const Node &n, double a, double b, double c) {
  Size size = n.size(0);
  bool isSymmetric = n.has("periodic") && !n.flag("periodic");
  Val x = cast(iota(size), DType::F64) * (2 * std::numbers::pi) /
          larger(size - isSymmetric, 1).val(DType::F64);
  return select(equal(size.val(), 1), 1, a - b * cos(x) + c * cos(2 * x));
}

} // namespace

Rows signalRows() {
  using enum Row::Kind;
  return {
      {"view_as_real", [](const Node &n) { return partsOf(n[0]); }, Views},
      {"view_as_complex", [](const Node &n) { return fromParts(n[0]); }, Views},
      {"real", [](const Node &n) { return isComplex(n[0].dtype()) ? real(n[0]) : n[0]; }, Views},
      {"imag", [](const Node &n) { return imag(n[0]); }, Views},
      {"conj _conj", conjugated, Views},
      {"_neg_view", [](const Node &n) { return -n[0]; }, MayShare},
      {"conj_physical _conj_physical", conjugated},
      {"complex", [](const Node &n) { return makeComplex(n[0], n[1]); }},
      {"polar", [](const Node &n) { return makeComplex(n[0] * cos(n[1]), n[0] * sin(n[1])); }},
      {"angle", angle},
      {"fft_fft fft_fft2 fft_fftn fft_ifft fft_ifft2 fft_ifftn fft_rfft fft_rfft2 fft_rfftn "
       "fft_irfft fft_irfft2 fft_irfftn",
       named},
      {"_fft_c2c _fft_c2r _fft_r2c", basic},
      {"fft_fftshift", shifted<1>, Exact},
      {"fft_ifftshift", shifted<-1>, Exact},
      {"stft", shortTime},
      {"istft", fromShortTime},
      {"hann_window", [](const Node &n) { return window(n, 0.5, 0.5, 0); }},
      {"hamming_window",
       [](const Node &n) { return window(n, n.real("alpha", 0.54), n.real("beta", 0.46), 0); }},
      {"blackman_window", [](const Node &n) { return window(n, 0.42, 0.5, 0.08); }},
  };
}

} // namespace lathe::torch
