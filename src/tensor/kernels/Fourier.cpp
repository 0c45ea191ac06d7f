#include "tensor/kernels/Fourier.h"

#include <unsupported/Eigen/FFT>

namespace lathe {

Tensor fourierTransform(const Tensor &x, bool inverse) {
  using Complex = std::complex<double>;
  Tensor input = x.cast(DType::C128).dense();
  int64_t length = x.dim(-1);
  if (length <= 1)
    return input;
  Tensor result = Tensor::empty(DType::C128, x.shape());
  Eigen::FFT<double> plan;
  Complex *in = input.values<Complex>().data(), *out = result.values<Complex>().data();
  for (int64_t at = 0, end = x.size(); at < end; at += length)
    inverse ? plan.inv(out + at, in + at, length) : plan.fwd(out + at, in + at, length);
  return result;
}

} // namespace lathe
