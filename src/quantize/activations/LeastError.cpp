#include "quantize/activations/LeastError.h"

namespace lathe::quant {
namespace {

using Masses = std::vector<Statistics::Mass>;
using Ends = std::array<double, 2>;

/// The mean amount by which the few outermost of `masses` pass the next one.
double tailLength(auto &&masses) {
  constexpr double kFew = 6;
  double count = 0, sum = 0, next = 0;
  for (auto [x, own] : masses) {
    next = x;
    if (count + own > kFew)
      break;
    count += own;
    sum += own * x;
  }
  return count == 0 ? 0 : std::abs(sum / count - next);
}

/// Adds what the samples missed: as many values again would hold about one beyond each end. It
/// stands at three quantiles of an exponential tail. This matters for small tensors.
void addUnseen(Masses &masses, const Statistics &seen, const Demands &demands) {
  double below = tailLength(masses), above = tailLength(llvm::reverse(masses));
  for (double quantile : {0.2, 0.7, 2.1}) {
    if (seen.low < 0)
      masses.push_back({std::max(seen.low - quantile * below, demands.least), 1.0 / 3});
    if (seen.high > 0)
      masses.push_back({std::min(seen.high + quantile * above, demands.most), 1.0 / 3});
  }
}

/// The relative error of grids, summed over the curves.
class Errors {
public:
  Errors(const Masses &masses, ArrayRef<Curve> curves) {
    for (const Curve &curve : curves) {
      Reader reader{curve};
      double energy = 0;
      for (auto [x, count] : masses) {
        double y = curve(x), nudge = x / 256, slope = (curve(x + nudge) - y) / nudge;
        if (!std::isfinite(y * y + slope * slope))
          continue;
        reader.points.push_back({x, y, count, count * slope * slope});
        energy += count * y * y;
      }
      reader.weight = energy > 0 ? 1 / energy : 0;
      readers.push_back(std::move(reader));
    }
  }

  /// From clipping, and from rounding.
  std::pair<double, double> of(const Ends &ends, double step) const {
    double clipping = 0, rounding = 0;
    for (const Reader &reader : readers) {
      double first = reader.curve(ends[0]), last = reader.curve(ends[1]);
      for (const Point &point : reader.points) {
        double lost = point.x < ends[0] ? point.y - first : point.x > ends[1] ? point.y - last : 0;
        clipping += reader.weight * point.count * lost * lost;
        rounding += reader.weight * point.gain * std::min(step * step / 12, point.x * point.x);
      }
    }
    return {clipping, rounding};
  }

private:
  struct Point {
    double x, y, count, gain;
  };
  struct Reader {
    Curve curve;
    std::vector<Point> points;
    double weight = 0;
  };
  std::vector<Reader> readers;
};

} // namespace

double Curve::operator()(double x) const {
  x = std::clamp(x + shift, low, high);
  x *= x < 0 ? leak : 1;
  return function ? function(x) : x;
}

Grid leastErrorGrid(const Statistics &seen, DType dtype, const Demands &demands) {
  Masses masses = seen.masses();
  if (masses.empty())
    return seen.fullGrid(dtype);
  addUnseen(masses, seen, demands);
  Ends full{std::min(seen.low, 0.0F), std::max(seen.high, 0.0F)};
  for (auto [x, count] : masses)
    full = {std::min(full[0], x), std::max(full[1], x)};
  if (dtype == DType::I16) {
    // One bit of sixteen costs nothing beside 8-bit weights, and a clipped value costs much.
    constexpr double kHeadroom = 2;
    return Grid::covering(dtype, std::max(full[0] * kHeadroom, demands.least),
                          std::min(full[1] * kHeadroom, demands.most));
  }

  // Rounding errors cancel in the sums that follow, and those from clipping all have one sign.
  constexpr double kClippingCost = 2;
  constexpr double kShrink = 0.97, kMostShrunk = 1e-6;
  Errors errors(masses, demands.curves);
  Ends best = full;
  for (int end : {1, 0, 1}) {
    if (end == 1 && demands.keepsGreatest)
      continue;
    double least = std::numeric_limits<double>::infinity();
    Ends ends = best;
    for (double share = 1; share > kMostShrunk && full[end] != 0; share *= kShrink) {
      ends[end] = full[end] * share;
      auto [clipping, rounding] = errors.of(ends, Grid::covering(dtype, ends[0], ends[1]).scale);
      if (!(kClippingCost * clipping < least))
        break;
      if (double error = kClippingCost * clipping + rounding; error < least)
        std::tie(least, best) = std::pair(error, ends);
    }
  }
  return Grid::covering(dtype, best[0], best[1]);
}

double noiseOf(const Grid &grid, const Statistics &seen, const Demands &demands) {
  auto [clipping, rounding] =
      Errors(seen.masses(), demands.curves).of({grid.low(), grid.high()}, grid.scale);
  return clipping + rounding;
}

} // namespace lathe::quant
