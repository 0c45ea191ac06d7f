#include "verify/Errors.h"

#include "ir/build/Build.h"

namespace lathe {

using Complex = std::complex<double>;

double errorOf(const Tensor &got, const Tensor &want) {
  if (got.shape() != want.shape())
    return kInfinity;
  double worst = 0;
  if (!isFloat(want.dtype()) && !isComplex(want.dtype())) {
    for (auto [a, b] : llvm::zip(got.toVector<int64_t>(), want.toVector<int64_t>()))
      worst = std::max<double>(worst, uint64_t(std::max(a, b)) - uint64_t(std::min(a, b)));
    return worst;
  }
  SmallVector<Complex, 6> wanted = want.toVector<Complex>();
  std::vector<double> sizes;
  for (Complex value : wanted)
    if (std::isnormal(std::abs(value)))
      sizes.push_back(std::abs(value));
  std::ranges::nth_element(sizes, sizes.begin() + std::ssize(sizes) / 2);
  double typical = sizes.empty() ? 1e-3 : sizes[sizes.size() / 2];
  for (auto [a, b] : llvm::zip(got.toVector<Complex>(), wanted)) {
    if (a == b || (std::isnan(std::abs(a)) && std::isnan(std::abs(b))))
      continue;
    double error = std::abs(a - b) / (std::abs(b) + typical);
    worst = std::isnan(error) ? kInfinity : std::max(worst, error);
  }
  return worst;
}

double noiseOf(const Tensor &got, const Tensor &want) {
  if (got.shape() != want.shape())
    return kInfinity;
  SmallVector<Complex, 6> wanted = want.toVector<Complex>();
  Complex origin = isInteger(want.dtype()) && !llvm::all_equal(wanted)
                       ? llvm::sum_of(wanted) / static_cast<double>(wanted.size())
                       : 0;
  // Squares of float64 may be past its range.
  double unit = std::numeric_limits<double>::min();
  for (Complex b : wanted)
    unit = std::isfinite(std::abs(b)) ? std::max(unit, std::abs(b)) : unit;
  double error = 0, size = 0;
  for (auto [a, b] : llvm::zip(got.toVector<Complex>(), wanted))
    if (std::isfinite(std::abs(b))) {
      error += std::norm((a - b) / unit);
      size += std::norm((b - origin) / unit);
    }
  return error == 0 ? 0 : std::isnan(error) ? kInfinity : std::sqrt(error / size);
}

double toleranceFor(DType dtype, double asked) {
  if (!isFloat(dtype) && !isComplex(dtype))
    return std::floor(asked);
  return std::max(asked, dtype == DType::F16    ? 10 * 0x1p-10
                         : dtype == DType::BF16 ? 10 * 0x1p-7
                                                : 0);
}

} // namespace lathe
