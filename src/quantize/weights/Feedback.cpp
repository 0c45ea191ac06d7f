// Rows are independent, so a band of them is rounded side by side, one to a vector lane.
#include "quantize/weights/Feedback.h"

#include "quantize/weights/Channels.h"
#include "quantize/weights/FourBits.h"
#include "quantize/weights/Weights.h"
#include "tensor/kernels/Vectorized.h"

namespace lathe::quant {
namespace {

constexpr int64_t kLanes = 64;
using Lanes = std::array<float, kLanes>;

/// Evenly spaced multiples of the 4-bit scale that clips nothing.
struct Candidates {
  int count;
  float widest, narrowest;
};
/// With feedback each scale rounds a block quite differently, so more tries keep paying.
constexpr Candidates kWithFeedback{16, 1.15F, 0.75F}, kWithoutFeedback{8, 1.06F, 0.85F};

/// sum += shares . errors
void addShares(Lanes &sum, const float *shares, const Lanes *errors, int64_t count) {
  vectorized([=, &sum] {
    Lanes total = sum;
    for (int64_t i = 0; i < count; ++i)
#pragma clang loop unroll(full)
      for (int64_t lane = 0; lane < kLanes; ++lane)
        total[lane] += shares[i] * errors[i][lane];
    sum = total;
  });
}

/// The file holds the scale of a block as float16, and XNNPACK as bfloat16. This one fits both.
float storable(float scale) {
  float coarse = std::nearbyint(std::clamp(scale, 0x1p-24F, 0x1p15F) * 0x1p24F) * 0x1p-24F;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(coarse) + 0x8000) & 0xffff0000);
}

/// Up to a block of columns that are rounded one after another with the same scales.
struct Run {
  /// Sets `errors` and `levels`, and returns what they cost.
  Lanes round(const Lanes &scales, float lowest, float highest) const {
    Lanes total{}, inverses;
    llvm::transform(scales, inverses.begin(), [](float scale) { return 1 / scale; });
    for (int64_t j = 0; j < count; ++j) {
      Lanes wanted = targets[j];
      if (shares)
        addShares(wanted, shares + j * stride, errors, j);
      const float *__restrict real = weights[j].data();
      float *__restrict error = errors[j].data(), *__restrict level = levels[j].data();
      float cost = costs ? costs[j] : 1;
      vectorized([&] {
        for (int64_t lane = 0; lane < kLanes; ++lane) {
          float steps = std::min(std::max(wanted[lane] * inverses[lane], lowest), highest);
          // A zero may stand for an input that must not reach the output at all.
          float chosen = real[lane] == 0 ? 0 : std::nearbyint(steps);
          float rounded = chosen * scales[lane], rest = wanted[lane] - rounded;
          total[lane] += cost * rest * rest;
          error[lane] = real[lane] - rounded;
          level[lane] = chosen;
        }
      });
    }
    return total;
  }

  /// For each row, the 4-bit scale that costs least.
  Lanes bestScales(const Candidates &candidates) const {
    Lanes full{}, best{}, least{};
    vectorized([&] {
      for (const Lanes &column : ArrayRef(targets, count))
        for (int64_t lane = 0; lane < kLanes; ++lane)
          full[lane] = std::max(full[lane], std::max(column[lane] / -8, column[lane] / 7));
    });
    for (int candidate = 0; candidate < candidates.count; ++candidate) {
      float share =
          std::lerp(candidates.widest, candidates.narrowest,
                    static_cast<float>(candidate) / static_cast<float>(candidates.count - 1));
      Lanes scales;
      vectorized([&] {
        for (int64_t lane = 0; lane < kLanes; ++lane)
          scales[lane] = storable(full[lane] * share);
      });
      Lanes cost = round(scales, -8, 7);
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        bool isBetter = candidate == 0 || cost[lane] < least[lane];
        least[lane] = isBetter ? cost[lane] : least[lane];
        best[lane] = isBetter ? scales[lane] : best[lane];
      }
    }
    return best;
  }

  int64_t count;
  /// A target is a weight with its shares of the errors of earlier runs.
  const Lanes *weights, *targets;
  Lanes *errors, *levels;
  /// Null if weights do not make up for each other. Rows of `shares` are `stride` apart.
  const float *shares = nullptr, *costs = nullptr;
  int64_t stride = 0;
};

/// Calls `visit` with the first row of each band, their count, and the band's columns.
void forEachBandOfLanes(const Tensor &weights,
                        function_ref<void(int64_t, int64_t, MutableArrayRef<Lanes>)> visit) {
  forEachBand(weights, kLanes, [&](int64_t first, const Tensor &rows) {
    Tensor band = Tensor::zeros(DType::F32, {rows.dim(1), kLanes});
    band.slice(1, 0, rows.dim(0)).assign(rows.transpose({1, 0}));
    visit(first, rows.dim(0), MutableArrayRef(reinterpret_cast<Lanes *>(band.data()), band.dim(0)));
  });
}

/// Writes one column of a band into a row-major matrix.
template <typename T>
void store(const Lanes &lanes, const Tensor &matrix, int64_t first, int64_t count, int64_t column) {
  int64_t columns = matrix.dim(1);
  T *out = &matrix.values<T>()[first * columns + column];
  for (int64_t lane = 0; lane < count; ++lane)
    out[lane * columns] = static_cast<T>(lanes[lane]);
}

/// Groups by their greatest entry of `sizes`, and each group's columns by their own.
Ints largestFirst(ArrayRef<double> sizes, int64_t group) {
  std::vector<double> peaks(llvm::divideCeil(sizes.size(), group));
  for (auto [i, size] : llvm::enumerate(sizes))
    peaks[i / group] = std::max(peaks[i / group], size);
  Ints order = range(std::ssize(sizes));
  auto key = [&](int64_t i) { return std::tuple(-peaks[i / group], i / group, -sizes[i], i); };
  llvm::sort(order, [&](int64_t a, int64_t b) { return key(a) < key(b); });
  return order;
}

} // namespace

/// With H = U D U', where U is upper triangular with ones on its diagonal, the output's squared
/// error e H e' is the sum of D[j] (e U)[j]^2. Each term is least if weight j is rounded after
/// adding the sum of e[i] U[i][j] over i < j. The inputs that matter most go first, so that all
/// others can make up for them.
Feedback Feedback::of(ArrayRef<double> products, int64_t group) {
  int64_t n = std::lround(std::sqrt(products.size()));
  std::vector<double> diagonal(n), h(n * n);
  for (int64_t i = 0; i < n; ++i)
    diagonal[i] = products[i * n + i];
  Feedback feedback{largestFirst(diagonal, group), std::vector<float>(n * n),
                    std::vector<float>(n)};
  for (int64_t i = 0; i < n; ++i)
    for (int64_t k = 0; k <= i; ++k)
      h[i * n + k] = products[feedback.order[i] * n + feedback.order[k]];
  double largest = diagonal[feedback.order[0]];
  for (int64_t j = n - 1; j >= 0; --j) {
    const double *pivot = &h[j * n];
    if (!(pivot[j] > 0))
      continue;
    feedback.costs[j] = static_cast<float>(pivot[j] / largest);
    for (int64_t i = 0; i < j; ++i) {
      double share = pivot[i] / pivot[j];
      feedback.shares[j * n + i] = static_cast<float>(share);
      vectorized([=, row = &h[i * n]] {
        for (int64_t k = 0; k <= i; ++k)
          row[k] -= share * pivot[k];
      });
    }
  }
  return feedback;
}

RoundedMatrix roundWithFeedback(const Tensor &weights, ArrayRef<float> gains,
                                ArrayRef<Feedback> spans, int bits) {
  int64_t rows = weights.dim(0), columns = weights.dim(1);
  RoundedMatrix result{Tensor::empty(DType::I8, weights.shape()),
                       Tensor::empty(DType::F32, {rows, bits == 4 ? columns / kBlockSize : 1})};
  forEachBandOfLanes(weights, [&](int64_t first, int64_t count, MutableArrayRef<Lanes> band) {
    Lanes scales{};
    for (auto [column, gain] : llvm::zip(band, gains))
      for (auto [weight, peak] : llvm::zip(column, scales)) {
        weight *= gain;
        peak = std::max(peak, std::abs(weight));
      }
    if (bits == 8) {
      llvm::transform(scales, scales.begin(), channelScale);
      store<float>(scales, result.scales, first, count, 0);
    }
    std::vector<Lanes> errors(spans.front().order.size());
    std::array<Lanes, kBlockSize> real, targets, levels;
    int64_t offset = 0;
    for (const Feedback &span : spans) {
      int64_t n = std::ssize(span.order);
      for (int64_t at = 0; at < n; at += kBlockSize) {
        Run run{std::min(kBlockSize, n - at),
                real.data(),
                targets.data(),
                &errors[at],
                levels.data(),
                &span.shares[at * n + at],
                &span.costs[at],
                n};
        for (int64_t j = 0; j < run.count; ++j) {
          targets[j] = real[j] = band[offset + span.order[at + j]];
          addShares(targets[j], &span.shares[(at + j) * n], errors.data(), at);
        }
        if (bits == 4) {
          scales = run.bestScales(kWithFeedback);
          store<float>(scales, result.scales, first, count, (offset + span.order[at]) / kBlockSize);
          run.round(scales, -8, 7);
        } else {
          run.round(scales, -INT8_MAX, INT8_MAX);
        }
        for (int64_t j = 0; j < run.count; ++j)
          store<int8_t>(levels[j], result.levels, first, count, offset + span.order[at + j]);
      }
      offset += n;
    }
  });
  return result;
}

Tensor blockScales(const Tensor &weights) {
  Tensor scales = Tensor::empty(DType::F32, {weights.dim(0), weights.dim(1) / kBlockSize});
  forEachBandOfLanes(weights, [&](int64_t first, int64_t count, MutableArrayRef<Lanes> band) {
    std::array<Lanes, kBlockSize> errors, levels;
    for (int64_t block = 0; block < scales.dim(1); ++block) {
      const Lanes *real = &band[block * kBlockSize];
      Run run{kBlockSize, real, real, errors.data(), levels.data()};
      store<float>(run.bestScales(kWithoutFeedback), scales, first, count, block);
    }
  });
  return scales;
}

} // namespace lathe::quant
