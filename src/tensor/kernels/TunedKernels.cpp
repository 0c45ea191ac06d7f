// Eigen chooses its instructions as it is compiled, so the build compiles this file once for each
// level of processor, with another name for Eigen's namespace. It must use no other inline code:
// the linker might keep the wide copy for all.
#include "tensor/kernels/TunedKernels.h"

// Its loops for tiny products round by where the result lies in memory.
#define EIGEN_GEMM_TO_COEFFBASED_THRESHOLD 0
#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>

#ifndef LATHE_KERNELS
#define LATHE_KERNELS kBaseKernels
#endif

namespace lathe {
namespace {

using Rows = TunedKernels::Rows;
using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using In = Eigen::Map<const Eigen::ArrayXf>;

Eigen::Map<Matrix, 0, Eigen::OuterStride<>> matrix(Rows rows) {
  return {rows.data, rows.count, rows.length, Eigen::OuterStride<>(rows.stride)};
}

/// Eigen has other formulas for the elements before and after its whole vectors. Going through
/// aligned blocks gives an element the same result wherever it lies.
template <typename Formula>
void mapBlocks(float *out, const float *x, int64_t count, Formula formula) {
  constexpr int64_t kBlock = 32;
  Eigen::Array<float, kBlock, 1> block = Eigen::Array<float, kBlock, 1>::Zero();
  for (int64_t start = 0; start < count; start += kBlock) {
    int64_t size = count - start < kBlock ? count - start : kBlock;
    block.head(size) = In(x + start, size);
    formula(block);
    Eigen::Map<Eigen::ArrayXf>(out + start, size) = block.head(size);
  }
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

const TunedKernels LATHE_KERNELS = {
    [](Rows out, Rows a, Rows b) { matrix(out).noalias() += matrix(a) * matrix(b); },
    [](Rows out, Rows a, Rows b) { matrix(out).noalias() += matrix(a) * matrix(b).transpose(); },
    sigmoid,
    swish,
    gelu,
    geluTanh,
    softmax};

} // namespace lathe
