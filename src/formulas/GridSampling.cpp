#include "formulas/GridSampling.h"

#include "formulas/Arrays.h"

namespace lathe {
namespace {

constexpr DType kReal = DType::F32;

/// A whole place along one axis, and its weight, which is null for 1.
struct Tap {
  Val place, weight;
};
using Taps = SmallVector<Tap, 4>;

Taps tapsAround(Val place, GridMethod method) {
  if (method == GridMethod::Nearest)
    return {{round(place)}};
  Val first = floor(place), t = place - first;
  if (method == GridMethod::Linear)
    return {{first, 1 - t}, {first + 1, t}};
  constexpr double kSlope = -0.75;
  auto near = [](Val x) { return ((kSlope + 2) * x - (kSlope + 3)) * x * x + 1; };
  auto far = [](Val x) { return kSlope * (((x - 5) * x + 8) * x - 4); };
  return {
      {first - 1, far(t + 1)}, {first, near(t)}, {first + 1, near(1 - t)}, {first + 2, far(2 - t)}};
}

/// `x` held between 0 and `last`, where NaN counts as 0.
Val held(Val x, Val last) { return select(greater(x, 0), looseMin(x, last), 0); }

/// Combines the weighted pixels for each choice of a tap along each axis. The taps broadcast with
/// `numbers`, those of the images. If `hasZeros`, a tap may lie outside, and then reads zeros.
Val blend(Val images, Val numbers, SmallVector<Taps> axes, bool hasZeros,
          Combiner combiner = Combiner::Sum) {
  Ints rim(images.rank(), hasZeros);
  rim.front() = rim.back() = 0;
  images = pad(images, rim, rim);
  Taps all = {{numbers}};
  for (auto [axis, taps] : llvm::enumerate(axes)) {
    Size size = images.size(static_cast<int64_t>(axis) + 1);
    for (Tap &tap : taps)
      tap.place = cast(held(tap.place + hasZeros, (size - 1).val(kReal)), DType::I32);
    for (const Tap &outer : std::exchange(all, {}))
      for (const Tap &tap : taps)
        all.push_back({outer.place * size.val() + tap.place,
                       outer.weight ? outer.weight * tap.weight : tap.weight});
  }
  Val table = reshape(images, {images.count(range(images.rank() - 1)), images.size(-1)}), result;
  for (const Tap &tap : all) {
    Val term = gather(table, tap.place);
    term = tap.weight ? term * cast(expandAxes(tap.weight, -1), term.dtype()) : term;
    result = result ? combine(combiner, result, term) : term;
  }
  return result;
}

/// `x` mirrored until it lies between `low` and `high`.
Val mirrored(Val x, Val low, Val high) {
  Val span = high - low;
  return high - abs(floorMod(x - low, looseMax(2 * span, 1)) - span);
}

/// The places of the samples along one axis, as [regions, bins, samples], and whether each counts.
std::pair<Val, Val> samplesAlong(Val start, Val end, int64_t bins, Val counts, const Size &most) {
  Val numbers = cast(iota(most), kReal), step = (end - start) / bins;
  return {start + step * cast(iota(bins, 0, 2), kReal) + (numbers + 0.5) * step / counts,
          less(numbers, counts)};
}

} // namespace

Val sampleGrid(Val images, Val grid, GridMethod method, GridBorder border, bool alignCorners) {
  int64_t rank = images.rank() - 2;
  LATHE_REQUIRE(grid.dim(-1) == rank && rank <= 4, "{0} is no grid over {1} axes",
                typeText(grid.spec()), rank);
  SmallVector<Taps> axes;
  for (int64_t axis : range(rank)) {
    Val last = (images.size(axis + 1) - 1).val(kReal),
        edge = scalarOf(kReal, alignCorners ? 0 : 0.5);
    Val place = (cast(pickAt(grid, -1, rank - 1 - axis), kReal) + 1) * (last / 2 + edge) - edge;
    auto inside = [&](Val x) {
      return border == GridBorder::Reflect ? mirrored(x, -edge, last + edge) : x;
    };
    // A cubic's taps are brought inside one by one, and the others' place as a whole.
    bool byTaps = method == GridMethod::Cubic || border == GridBorder::Zeros;
    axes.push_back(tapsAround(byTaps ? place : held(inside(place), last), method));
    for (Tap &tap : axes.back())
      tap.place = byTaps ? inside(tap.place) : tap.place;
  }
  return blend(images, iota(images.size(0), 0, grid.rank() - 1), axes, border == GridBorder::Zeros);
}

Val affineGrid(Val matrices, const Sizes &sizes, bool alignCorners) {
  auto rank = static_cast<int64_t>(sizes.size());
  DType dtype = matrices.dtype();
  Vals columns;
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    Val places = cast(iota(sizes[axis], axis, rank), kReal), size = sizes[axis].val(kReal);
    places = alignCorners ? 2 * places / looseMax(size - 1, 1) - 1 : (2 * places + 1) / size - 1;
    columns.push_back(broadcast(cast(places, dtype), sizes));
  }
  columns.push_back(broadcast(scalarOf(dtype, 1), sizes));
  Val points = reshape(stack(columns, -1), {sizes.product(), rank + 1});
  return reshape(matmul(points, matrices, false, true),
                 join(Sizes{matrices.size(0)}, sizes, Sizes{rank}));
}

Val alignRegions(Val images, Val regions, Val numbers, const RegionAlignment &how) {
  LATHE_REQUIRE(how.height > 0 && how.width > 0, "it needs bins");
  regions = cast(regions, kReal) * how.scale - (how.isShifted ? 0.5 : 0);
  // The samples are [regions, rows, samples, columns, samples].
  SmallVector<Taps> axes;
  Val isTaken, isNear, total = scalarOf(kReal, 1);
  for (auto [axis, bins] : {std::pair(0, how.height), {1, how.width}}) {
    auto corner = [&](int64_t column) { return expandAxes(pickAt(regions, 1, column), {1, 2}); };
    auto placed = [&](Val x) {
      return expandAxes(raiseRank(x, 3), axis == 0 ? Ints{3, 4} : Ints{1, 2});
    };
    Val start = corner(1 - axis),
        end = how.isShifted ? corner(3 - axis) : looseMax(corner(3 - axis), start + 1);
    Val counts = how.samples > 0 ? scalarOf(kReal, how.samples) : relu(ceil((end - start) / bins));
    Size most(cast(reduce(Combiner::Max, padAxis(flatten(counts), 0, 0, 1, 1), 0), DType::I32));
    auto [places, counted] = samplesAlong(start, end, bins, counts, most);
    Val size = images.size(axis + 1).val(kReal),
        near = placed(greaterEqual(places, -1) & lessEqual(places, size));
    axes.push_back(tapsAround(placed(held(places, size - 1)), GridMethod::Linear));
    isTaken = isTaken ? isTaken & placed(counted) : placed(counted);
    isNear = isNear ? isNear & near : near;
    total = total * counts;
  }
  Combiner combiner = how.takesMax ? Combiner::Max : Combiner::Sum;
  Val values = blend(images, expandAxes(numbers, range(1, 5)), axes, false, combiner);
  values = select(expandAxes(isTaken, -1), select(expandAxes(isNear, -1), values, 0),
                  how.takesMax ? -kInfinity : 0);
  Val pooled = reduce(combiner, values, {2, 4});
  total = cast(expandAxes(total, -1), images.dtype());
  return how.takesMax ? select(greater(total, 0), pooled, 0) : pooled / looseMax(total, 1);
}

Val deformedConv(Val x, Val filter, Val offsets, Val mask, const Window &window, int64_t groups,
                 int64_t offsetGroups, Val bias) {
  int64_t rank = x.rank() - 2;
  Ints extent(filter.shape().slice(1, rank));
  LATHE_REQUIRE(offsetGroups > 0 && groups > 0 && rank <= 4 &&
                    !llvm::is_contained(extent, kUnknown),
                "it needs groups, and a filter of known size");
  int64_t taps = elementCount(extent);
  Size batch = x.size(0), channels = x.size(-1), each = channels / offsetGroups;
  // Each offset group is an image of its own. Places are [batch, result..., taps, offset groups].
  Sizes lead = offsets.sizes().sub(0, rank + 1);
  auto byTap = [&](Val values) {
    return moveAxis(reshape(values, join(lead, Sizes{offsetGroups, taps,
                                                     values.size(-1) / (offsetGroups * taps)})),
                    -3, -2);
  };
  Val images = moveAxis(reshape(x, join(x.sizes().with(-1, offsetGroups), Sizes{each})), -2, 1);
  images = reshape(images, x.sizes().with(0, batch * offsetGroups).with(-1, each));
  SmallVector<Taps> axes;
  for (int64_t axis : range(rank)) {
    Val within = reshape(broadcast(iota(extent[axis], axis, rank), extent), {taps, 1});
    Val plain = iota(lead[axis + 1], axis, rank + 2) * window.strides[axis] +
                (within * window.dilations[axis] - window.low[axis]);
    axes.push_back(tapsAround(cast(plain, kReal) + cast(pickAt(byTap(offsets), -1, axis), kReal),
                              GridMethod::Linear));
  }
  Val values =
      blend(images, iota(batch, 0, rank + 3) * offsetGroups + iota(offsetGroups), axes, true);
  values = reshape(mask ? values * byTap(mask) : values,
                   join(lead, Sizes{taps, groups, channels / groups}));
  return conv(reshape(moveAxis(values, -2, -3), join(lead, Sizes{channels * taps})),
              reshape(filter, join(Sizes{filter.size(0)}, Sizes(Ints(rank, 1)),
                                   Sizes{filter.size(-1) * taps})),
              Window::plain(rank), groups, bias);
}

} // namespace lathe
