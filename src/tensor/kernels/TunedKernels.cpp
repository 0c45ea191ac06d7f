// Eigen chooses its instructions as it is compiled, so the build compiles this file once for each
// level of processor, with another name for Eigen's namespace. It must use no other inline code:
// the linker might keep the wide copy for all.
#include "tensor/kernels/TunedKernels.h"

#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>

#ifndef LATHE_KERNELS
#define LATHE_KERNELS kBaseKernels
#endif

namespace lathe {
namespace {

using Rows = TunedKernels::Rows;
using Patches = TunedKernels::Patches;
using Taps = TunedKernels::Taps;
using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Vector = Eigen::RowVectorXf;
using In = Eigen::Map<const Eigen::ArrayXf>;

Eigen::Map<Matrix, 0, Eigen::OuterStride<>> matrix(Rows rows) {
  return {rows.data, rows.count, rows.length, Eigen::OuterStride<>(rows.stride)};
}

using Lanes [[gnu::vector_size(32), gnu::aligned(4)]] = float;
constexpr int64_t kLanes = 8, kRows = TunedKernels::kTileRows;
constexpr int64_t kColumns = TunedKernels::kTileColumns, kVectors = kColumns / kLanes;

/// Inlined, its many addresses would each be kept up from tile to tile, which costs as much as a
/// shallow tile does.
template <int64_t Count, int64_t Vectors>
[[gnu::noinline]] void multiplyTile(float *to, int64_t toStride, const float *from,
                                    int64_t fromStride, const Patches &a, const float *panel) {
#pragma clang fp contract(fast)
  Lanes sums[Count][Vectors] = {};
  for (const TunedKernels::Run *run = a.runs; run != a.runs + a.runCount; ++run) {
    const float *rows[Count];
    for (int64_t i = 0; i < Count; ++i)
      rows[i] = a.data + a.starts[i] + run->offset;
#pragma clang loop unroll_count(2)
    for (int64_t k = 0; k < run->size; ++k, panel += kColumns)
#pragma unroll
      for (int64_t i = 0; i < Count; ++i)
        for (int64_t j = 0; j < Vectors; ++j)
          sums[i][j] += rows[i][k] * reinterpret_cast<const Lanes *>(panel)[j];
  }
#pragma unroll
  for (int64_t i = 0; i < Count; ++i, to += toStride, from += fromStride)
    for (int64_t j = 0; j < Vectors; ++j)
      reinterpret_cast<Lanes *>(to)[j] = reinterpret_cast<const Lanes *>(from)[j] + sums[i][j];
}

/// For the last columns, if they are no whole number of vectors.
template <int64_t Count>
[[gnu::noinline]] void multiplyRest(Rows out, Rows before, const Patches &a, const float *panel) {
  static constexpr float kZeros[kColumns] = {};
  float tile[Count][kColumns];
  auto multiply = out.length > kLanes ? multiplyTile<Count, kVectors> : multiplyTile<Count, 1>;
  multiply(tile[0], kColumns, kZeros, 0, a, panel);
  for (int64_t i = 0; i < Count; ++i)
#pragma clang loop vectorize(disable)
    for (int64_t j = 0; j < out.length; ++j)
      out.data[i * out.stride + j] = before.data[i * before.stride + j] + tile[i][j];
}

/// `Count` rows at a time, and then fewer.
template <int64_t Count>
void multiplyPanels(Rows out, Rows before, Patches a, const float *b, int64_t depth) {
  for (; out.count >= Count; out.count -= Count, a.starts += Count) {
    for (int64_t left = 0; left < out.length; left += kColumns) {
      int64_t columns = out.length - left;
      float *to = out.data + left, *from = before.data + left;
      if (columns >= kColumns)
        multiplyTile<Count, kVectors>(to, out.stride, from, before.stride, a, b + left * depth);
      else if (columns == kLanes)
        multiplyTile<Count, 1>(to, out.stride, from, before.stride, a, b + left * depth);
      else
        multiplyRest<Count>({to, Count, columns, out.stride}, {from, Count, columns, before.stride},
                            a, b + left * depth);
    }
    out.data += Count * out.stride;
    before.data += Count * before.stride;
  }
  if constexpr (Count > 1)
    multiplyPanels<Count - 1>(out, before, a, b, depth);
}

/// For `Places` places from `place` on, and from channel `at` on for as long as `Count` vectors of
/// type T are left.
template <int64_t Places, typename T, int64_t Count>
[[gnu::always_inline]] inline void multiplySome(int64_t place, int64_t &at, Rows out,
                                                const float *bias, Taps a, const float *filter) {
#pragma clang fp contract(fast)
  constexpr int64_t kSize = std::is_same_v<T, Lanes> ? kLanes : 1;
  for (; at + Count * kSize <= out.length; at += Count * kSize) {
    T sums[Places][Count];
    for (int64_t i = 0; i < Places; ++i)
      __builtin_memcpy(sums[i], bias + at, sizeof(sums[i]));
    for (int64_t tap = 0; tap < a.count; ++tap)
#pragma unroll
      for (int64_t j = 0; j < Count; ++j) {
        T x, weight;
        __builtin_memcpy(&weight, filter + tap * out.length + at + j * kSize, sizeof(T));
#pragma unroll
        for (int64_t i = 0; i < Places; ++i) {
          __builtin_memcpy(&x, a.starts[tap] + (place + i) * a.step + at + j * kSize, sizeof(T));
          sums[i][j] += x * weight;
        }
      }
#pragma unroll
    for (int64_t i = 0; i < Places; ++i)
      __builtin_memcpy(out.data + (place + i) * out.stride + at, sums[i], sizeof(sums[i]));
  }
}

template <int64_t Places, int64_t Count>
void multiplyPlaces(int64_t &place, Rows out, const float *bias, Taps a, const float *filter) {
  for (; place + Places <= out.count; place += Places) {
    int64_t at = 0;
    multiplySome<Places, Lanes, Count>(place, at, out, bias, a, filter);
    multiplySome<Places, Lanes, 1>(place, at, out, bias, a, filter);
    multiplySome<Places, float, 1>(place, at, out, bias, a, filter);
  }
}

void multiplyChannels(Rows out, const float *bias, Taps a, const float *filter) {
  int64_t place = 0;
  // With one tap there is nothing to share, and memory is read fastest in order.
  if (a.count > 1)
    multiplyPlaces<4, 2>(place, out, bias, a, filter);
  multiplyPlaces<1, 4>(place, out, bias, a, filter);
}

/// Eigen has other formulas for the elements before and after its whole vectors. Going through
/// aligned blocks gives an element the same result wherever it lies.
template <typename Formula>
void mapBlocks(float *out, const float *x, int64_t count, Formula formula) {
  constexpr int64_t kBlock = 32;
  using Block = Eigen::Array<float, kBlock, 1>;
  for (; count >= kBlock; count -= kBlock, x += kBlock, out += kBlock) {
    Block block = Block::Map(x);
    formula(block);
    Block::Map(out) = block;
  }
  if (count == 0)
    return;
  Block block = Block::Zero();
  block.head(count) = In(x, count);
  formula(block);
  Eigen::ArrayXf::Map(out, count) = block.head(count);
}

void sigmoid(float *out, const float *in, int64_t count) {
  mapBlocks(out, in, count, [](auto &x) { x = 1 / (1 + (-x).exp()); });
}

void swish(float *out, const float *in, int64_t count) {
  mapBlocks(out, in, count, [](auto &x) { x = x / (1 + (-x).exp()); });
}

void gelu(float *out, const float *in, int64_t count) {
  // Eigen's erf stops just short of -1, which a large x would magnify.
  mapBlocks(out, in, count, [](auto &x) {
    auto weight = (1 + (x * 0.70710678F).erf()).eval();
    x = x * (x < -5.5F).select(0.0F, weight).eval() * 0.5F;
  });
}

void geluTanh(float *out, const float *in, int64_t count) {
  mapBlocks(out, in, count,
            [](auto &x) { x = x / (1 + (-1.59576912F * (x + 0.044715F * x * x * x)).exp()); });
}

void softmax(float *out, const float *in, int64_t count) {
  float top = In(in, count).maxCoeff();
  // Eigen's exp stops at a subnormal number, and never reaches the 0 that a mask asks for.
  static constexpr float kLeast = -87;
  mapBlocks(out, in, count, [top](auto &x) {
    x -= top;
    auto powers = (x < kLeast).select(kLeast, x).eval().exp().eval();
    x = (x < kLeast).select(0.0F, powers);
  });
  double sum = 0;
  for (int64_t i = 0; i < count; ++i)
    sum += out[i];
  Eigen::Map<Eigen::ArrayXf>(out, count) /= static_cast<float>(sum);
}

} // namespace

const TunedKernels LATHE_KERNELS = {multiplyPanels<kRows>,
                                    [](float *out, const float *a, Rows b) {
                                      Vector::Map(out, b.length).noalias() +=
                                          Vector::Map(a, b.count) * matrix(b);
                                    },
                                    [](float *out, const float *a, Rows b) {
                                      Vector::Map(out, b.count).noalias() +=
                                          Vector::Map(a, b.length) * matrix(b).transpose();
                                    },
                                    multiplyChannels,
                                    sigmoid,
                                    swish,
                                    gelu,
                                    geluTanh,
                                    softmax};

} // namespace lathe
