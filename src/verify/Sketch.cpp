#include "verify/Sketch.h"

#include "ir/build/Build.h"

namespace lathe {
namespace {

/// A distance is then off by 3% as a rule.
constexpr int64_t kWidth = 512;
/// For one channel. A factor that is fitted to fewer elements would explain too much.
constexpr int64_t kChannelWidth = 32;

bool isOdd(float x) { return !(std::abs(x) < 1e15F); }

/// The finalizer of SplitMix64.
uint64_t scrambled(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

void project(ArrayRef<float> values, int64_t width, std::vector<float> &out) {
  bool fits = std::ssize(values) <= width;
  std::vector<double> sums(fits ? values.size() : width);
  for (auto [index, x] : llvm::enumerate(values)) {
    uint64_t hash = scrambled((index + 1) * 0x9e3779b97f4a7c15);
    sums[fits ? index : hash & (width - 1)] += isOdd(x) ? 0 : hash >> 63 ? -x : x;
  }
  llvm::append_range(out, sums);
}

/// The squared distance from `x` once each channel of `y` has its best factor, or any sum past
/// `most`.
double distanceAfterScaling(ArrayRef<float> x, ArrayRef<float> y, double most) {
  double sum = 0;
  for (size_t start = 0; start < x.size() && sum <= most; start += kChannelWidth) {
    double xx = 0, xy = 0, yy = 0;
    for (size_t i = start; i < start + kChannelWidth; ++i) {
      double a = x[i], b = y[i];
      xx += a * a;
      xy += a * b;
      yy += b * b;
    }
    sum += xy > 0 ? std::max(0.0, xx - xy * xy / yy) : xx;
  }
  return sum;
}

/// Axes that are sorted by size have one order in any layout, but for those of equal size. So the
/// channels are also tried at the end, and the axes as they lie, which is all that a reshape keeps.
SmallVector<Ints> ordersOf(IntsRef shape) {
  int64_t rank = std::ssize(shape);
  SmallVector<Ints> starts = {range(rank)};
  if (rank > 2)
    starts.push_back(movingAxis(rank, 1, -1));
  if (rank == 3)
    starts.push_back(movingAxis(rank, 0, -1));
  // Axes of size 1 come first in each, since their place means nothing.
  auto byKey = [&](IntsRef start, auto key) {
    Ints order(start), places = inversePermutation(start);
    std::ranges::sort(order, {}, [&](int64_t axis) {
      return std::pair(key(shape[axis]), shape[axis] == 1 ? axis : places[axis]);
    });
    return order;
  };
  SmallVector<Ints> orders = {byKey(range(rank), [](int64_t size) { return size > 1; })};
  for (const Ints &start : starts)
    if (Ints order = byKey(start, std::identity()); !llvm::is_contained(orders, order))
      orders.push_back(order);
  return orders;
}

} // namespace

Sketch::Sketch(const Tensor &tensor, bool mayRescale) : count(tensor.size()) {
  Tensor reals = tensor.cast(DType::F32).dense();
  for (float x : reals.values<float>()) {
    oddities += isOdd(x);
    norm += isOdd(x) ? 0 : static_cast<double>(x) * x;
  }
  norm = std::sqrt(norm);
  for (const Ints &order : ordersOf(tensor.shape()))
    project(reals.transpose(order).dense().values<float>(), kWidth, views.emplace_back());
  for (int64_t axis : range(mayRescale && count > 0 ? tensor.rank() : 0)) {
    int64_t channels = tensor.dim(axis), each = count / channels;
    if ((axis != 1 && axis + 1 != tensor.rank()) || each < kChannelWidth)
      continue;
    Tensor rows = reals.transpose(movingAxis(tensor.rank(), axis, 0)).dense();
    byChannel.emplace_back();
    for (int64_t channel = 0; channel < channels; ++channel)
      project(rows.values<float>().slice(channel * each, each), kChannelWidth, byChannel.back());
  }
}

double Sketch::errorOf(const Sketch &other, double limit) const {
  double room = std::isinf(limit) ? limit : limit * norm;
  if (count != other.count || oddities != other.oddities ||
      (byChannel.empty() && std::abs(norm - other.norm) > room))
    return kInfinity;
  double least = kInfinity, most = room * room;
  for (const std::vector<float> &x : views)
    for (const std::vector<float> &y : other.views) {
      double sum = 0;
      for (size_t i = 0; i < x.size() && sum <= most; ++i)
        sum += (static_cast<double>(x[i]) - y[i]) * (static_cast<double>(x[i]) - y[i]);
      if (sum <= most)
        least = most = sum;
    }
  for (const std::vector<float> &x : byChannel)
    for (const std::vector<float> &y : other.byChannel)
      if (x.size() == y.size())
        if (double sum = distanceAfterScaling(x, y, most); sum <= most)
          least = most = sum;
  return least == 0 ? 0 : std::sqrt(least) / norm;
}

} // namespace lathe
