// What each op does to padded tensors. An op may assume what the source would check: that sizes
// which must agree do, and that real indices are in range.
#include "formats/hlo/bounds/Intervals.h"
#include "formats/hlo/bounds/Padded.h"
#include "formulas/Arrays.h"
#include "formulas/Boxes.h"
#include "ir/analysis/Factors.h"
#include "ir/dialect/Ops.h"

namespace lathe::hlo {
namespace {

using Paddeds = SmallVector<Padded>;

struct Place {
  Padded *tensor;
  int64_t axis;

  const Size &size() const { return tensor->sizes[axis]; }
  int64_t bound() const { return tensor->bound(axis); }
  void resize(const Size &size, int64_t bound) const {
    *tensor = tensor->resized(axis, size, bound);
  }
};

/// Gives axes that are equally long one size and one bound.
void agree(ArrayRef<Place> places) {
  auto isBetter = [](Place a, Place b) {
    return std::pair(!a.size().isStatic(), a.bound()) < std::pair(!b.size().isStatic(), b.bound());
  };
  Place best = *llvm::min_element(places, isBetter);
  Size size = best.size();
  int64_t bound = best.bound();
  for (Place place : places)
    place.resize(size, bound);
}

/// An axis that is either 1 or `size` long, as the latter.
void stretch(Place place, const Size &size, int64_t bound) {
  *place.tensor = place.tensor->taken(place.axis, min(iota(bound), (place.size() - 1).val()), size);
}

/// NumPy's broadcasting of all but the last `skipped` axes. Static axes of 1 stay.
void broadcastOperands(mlir::Operation *op, MutableArrayRef<Padded> xs, int64_t skipped) {
  Val result = op->getResult(0);
  for (int64_t back : range(skipped + 1, result.rank() + 1)) {
    SmallVector<Place> whole, doubtful;
    for (auto [x, source] : llvm::zip(xs, op->getOperands()))
      if (Place place{&x, x.rank() - back}; place.axis >= 0 && !(place.size() == 1))
        (place.size().isStatic() || Val(source).dim(-back) == result.dim(-back) ? whole : doubtful)
            .push_back(place);
    if (!whole.empty())
      agree(whole);
    Size size = whole.empty() ? 1 : whole[0].size();
    int64_t bound = whole.empty() ? 0 : whole[0].bound();
    for (Place place : whole.empty() ? doubtful : SmallVector<Place>()) {
      size = Size(select(equal(size.val(), 1), place.size().val(), size.val()));
      bound = std::max(bound, place.bound());
    }
    for (Place place : doubtful)
      stretch(place, size, bound);
  }
}

Vals dataOf(ArrayRef<Padded> xs) { return llvm::map_to_vector<2>(xs, std::mem_fn(&Padded::data)); }

/// For an op that computes each index of a padded axis alone, or that sums products along it.
std::optional<Paddeds> alongFactors(Computation op, Paddeds xs) {
  Factors factors = op.getFactors();
  std::map<int64_t, SmallVector<Place>> places;
  for (auto [x, axes] : llvm::zip(xs, factors.operands))
    for (auto [axis, parts] : llvm::enumerate(axes))
      if (parts.size() == 1)
        places[parts[0]].push_back({&x, static_cast<int64_t>(axis)});
      else if (x.isPadded(axis))
        return {};
  std::map<int64_t, Size> sizes;
  for (const auto &[factor, shared] : places) {
    if (llvm::all_of(shared, [](Place place) { return place.size().isStatic(); }))
      continue;
    Factors::Kind kind = factors.factors[factor].kind;
    bool isSummed = kind == Factors::Kind::Reduced && op->hasTrait<SumsProducts>();
    if (kind != Factors::Kind::Parallel && !isSummed)
      return {};
    agree(shared);
    sizes.emplace(factor, shared[0].size());
    for (Place place : isSummed ? shared : SmallVector<Place>())
      place.tensor->data = place.tensor->masked(0, place.axis);
  }
  Paddeds results;
  for (auto [y, axes] : llvm::zip(reemit(op, dataOf(xs)), factors.results)) {
    if (!y.isStatic())
      return {};
    Padded &result = results.emplace_back(y);
    for (auto [size, parts] : llvm::zip(result.sizes, axes))
      if (parts.size() == 1 && sizes.contains(parts[0]))
        size = sizes.at(parts[0]);
  }
  return results;
}

Padded pointwise(mlir::Operation *op, Paddeds xs) {
  broadcastOperands(op, xs, 0);
  Padded y = reemit(op, dataOf(xs))[0];
  for (const Padded &x : xs)
    for (int64_t axis : range(x.rank()))
      if (x.isPadded(axis))
        y.sizes[y.rank() - x.rank() + axis] = x.sizes[axis];
  return y;
}

/// The sizes in a shape operand, but for those that the op's result is known to have.
Sizes sizesFor(mlir::Operation *op, const Padded &shape) {
  Sizes sizes(shape.data);
  for (auto [size, known] : llvm::zip(sizes, Val(op->getResult(0)).shape().take_back(sizes.size())))
    size = known == kUnknown ? size : known;
  return sizes;
}

Ints boundsOf(const Sizes &sizes) {
  return llvm::map_to_vector<6>(sizes, [](const Size &size) { return boundOf(size); });
}

Padded broadcasted(BroadcastOp op, Padded x, const Sizes &sizes) {
  int64_t added = sizes.size() - x.rank();
  Ints bounds;
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    Place place{&x, static_cast<int64_t>(axis) - added};
    bool isKept = place.axis >= 0 && !(place.size() == 1);
    bool isWhole = isKept && (place.size().isStatic() ||
                              Val(op.getInput()).dim(place.axis) == Val(op.getResult()).dim(axis));
    bounds.push_back(isWhole ? place.bound() : boundOf(size));
    if (isKept && !isWhole)
      stretch(place, size, bounds.back());
  }
  return {broadcast(x.data, bounds), sizes};
}

/// The sizes of the axes that are not 1.
Dims longDims(Val x) {
  return llvm::filter_to_vector<4>(x.dims(), [](const Dim &size) { return !(size == 1); });
}

/// Whether the real elements come first in row-major order.
bool isCompact(const Padded &x) {
  bool isInner = false;
  for (int64_t axis : range(x.rank())) {
    if (isInner && x.isPadded(axis))
      return false;
    isInner |= !(x.sizes[axis] == 1);
  }
  return true;
}

Padded reshaped(ReshapeOp op, const Padded &x, Sizes sizes) {
  Val source = op.getInput(), result = op.getResult();
  if (longDims(source) == longDims(result)) {
    Ints bounds;
    int64_t from = 0;
    for (auto [axis, size] : llvm::enumerate(sizes)) {
      while (from < x.rank() && source.dim(from) == 1)
        ++from;
      bool isNew = result.dim(axis) == 1;
      bounds.push_back(isNew ? 1 : x.bound(from));
      size = isNew ? 1 : x.sizes[from++];
    }
    return {reshape(x.data, bounds), sizes};
  }
  Size named = 1;
  int64_t fixed = 1, open = 0;
  for (const Size &size : sizes) {
    bool isFixed = size.isStatic() && size.value() >= 0;
    named = named * (intervalOf(size).low >= 0 ? size : Size(abs(size.val())));
    fixed *= isFixed ? size.value() : 1;
    open += !isFixed;
  }
  Ints bounds;
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    if (intervalOf(size).low < 0)
      size = Size(
          select(less(size.val(), 0), (x.sizes.product() / larger(named, 1)).val(), size.val()));
    std::optional<int64_t> limit;
    if (open == 1 && fixed > 0)
      limit = elementCount(x.data.shape()) / fixed;
    else
      for (int64_t from : range(x.rank()))
        limit = source.dim(from) == result.dim(axis) ? x.bound(from) : limit;
    bounds.push_back(size.isStatic() ? size.value() : boundOf(size, limit));
  }
  Val flat = flatten(x.data);
  Padded y(broadcast(scalarOf(DType::Bool, false), bounds), sizes);
  if (isCompact(x) && isCompact(y))
    return {reshape(fitted(flat, elementCount(bounds)), bounds), sizes};
  // Each element's position in row-major order, and from that its place in the padded source.
  Val position = scalarOf(DType::I32, 0), place = position;
  for (int64_t axis : range(y.rank()))
    position = position * sizes[axis].val() + y.places(axis);
  Ints strides = rowMajorStrides(x.data.shape());
  for (int64_t axis = x.rank() - 1; axis >= 0; --axis) {
    Val length = larger(x.sizes[axis], 1).val();
    place = place + rem(position, length) * strides[axis];
    position = position / length;
  }
  place = flatten(broadcast(place, bounds));
  return {reshape(Padded(flat).taken(0, place, place.size(0)).data, bounds), sizes};
}

Padded sliced(SliceOp op, Padded x, const Sizes &starts, const Sizes &sizes) {
  for (auto [axis, stride] : llvm::enumerate(op.getStrides())) {
    Size start = starts[axis], size = sizes[axis];
    if (intervalOf(size).low < 0)
      size = Size(
          select(less(size.val(), 0), ceilDiv(x.sizes[axis] - start, stride).val(), size.val()));
    auto first = static_cast<int64_t>(std::clamp<double>(intervalOf(start).low, 0, x.bound(axis)));
    int64_t bound = size.isStatic()
                        ? size.value()
                        : boundOf(size, llvm::divideCeil(x.bound(axis) - first, stride));
    if (start.isStatic() && start.value() >= 0 &&
        start.value() + (bound - 1) * stride < x.bound(axis) && bound > 0)
      x = {sliceAxis(x.data, axis, start, bound, stride), x.sizes.with(axis, size)};
    else
      x = x.taken(axis, iota(bound) * stride + start.val(), size);
  }
  return x;
}

/// Whether each position along an axis is one of `count` from `start` on.
Val isWithin(Val places, const Size &start, const Size &count) {
  return greaterEqual(places, start.val()) & less(places, (start + count).val());
}

Padded updated(const Padded &x, Padded update, const Sizes &starts) {
  Val isWritten = scalarOf(DType::Bool, true);
  Sizes corner = Ints(x.rank());
  for (int64_t axis : range(x.rank())) {
    Size count = update.sizes[axis],
         start = larger(smaller(starts[axis], x.sizes[axis] - count), 0);
    if (update.isStatic() && update.bound(axis) <= x.bound(axis)) {
      corner[axis] = start;
      continue;
    }
    isWritten = isWritten & isWithin(x.places(axis), start, count);
    update = update.taken(axis, iota(x.bound(axis)) - start.val(), x.sizes[axis]);
  }
  return {select(isWritten, updateSlice(x.data, update.data, corner), x.data), x.sizes};
}

Padded extended(PadMode mode, Padded x, Val fill, const Sizes &low, const Sizes &high, Val result) {
  for (int64_t axis : range(x.rank())) {
    if (low[axis] == 0 && high[axis] == 0)
      continue;
    Size count = x.sizes[axis], size = low[axis] + count + high[axis];
    size = result && result.shape()[axis] != kUnknown ? result.shape()[axis] : size;
    int64_t bound = boundOf(size);
    Val from = iota(bound) - low[axis].val();
    if (mode != PadMode::Constant) {
      int64_t edge = mode == PadMode::Symmetric;
      from = min(max(from, -from - edge), (count * 2 - 2 + edge).val() - from);
    }
    x = x.taken(axis, from, size);
    if (mode == PadMode::Constant)
      x.data = select(isWithin(x.places(axis), low[axis], count), x.data, fill);
  }
  return x;
}

Padded joined(Paddeds parts, int64_t axis) {
  for (int64_t other : otherAxes(axis, parts[0].rank()))
    agree(llvm::map_to_vector(parts, [&](Padded &part) { return Place{&part, other}; }));
  Padded y(concat(dataOf(parts), axis));
  Size offset = 0;
  // Each part moves up over the padding of those before it.
  for (const Padded &part : parts) {
    if (!offset.isStatic())
      y.data = updateSlice(y.data, part.data, Sizes(Ints(y.rank())).with(axis, offset));
    offset = offset + part.sizes[axis];
  }
  return {y.data, parts[0].sizes.with(axis, offset)};
}

Padded tiled(Padded x, const Sizes &multiples) {
  for (auto [axis, times] : llvm::enumerate(multiples))
    if (!(times == 1))
      x = x.taken(axis, rem(iota(x.bound(axis) * boundOf(times)), larger(x.sizes[axis], 1).val()),
                  x.sizes[axis] * times);
  return x;
}

Padded reversed(Padded x, IntsRef axes) {
  for (int64_t axis : axes)
    x = x.taken(axis, (x.sizes[axis] - 1).val() - iota(x.bound(axis)), x.sizes[axis]);
  return x;
}

/// With an element for padded indices to pick along each of `axes`.
Val pickable(const Padded &x, IntsRef axes) {
  Ints shape(x.data.shape());
  for (int64_t axis : axes)
    shape[axis] = std::max<int64_t>(shape[axis], 1);
  return fitted(x.data, shape);
}

Padded gathered(GatherOp op, Padded x, Padded indices) {
  int64_t axis = op.getAxis(), batch = op.getBatchAxes();
  for (int64_t shared : range(batch))
    agree({{&x, shared}, {&indices, shared}});
  return {gather(pickable(x, axis), indices.masked(0), axis, batch),
          join(x.sizes.sub(0, axis), indices.sizes.sub(batch), x.sizes.sub(axis + 1))};
}

int64_t depthOf(const Padded &indices) {
  LATHE_REQUIRE(!indices.isPadded(indices.rank() - 1),
                "the length of an index depends on the data");
  return indices.data.shape().back();
}

Padded gatheredByRows(const Padded &x, const Padded &indices) {
  int64_t depth = depthOf(indices);
  return {gatherNd(pickable(x, range(depth)), indices.masked(0)),
          join(indices.sizes.sub(0, indices.rank() - 1), x.sizes.sub(depth))};
}

/// An update whose index is past the real size lands in the padding, and so is dropped too.
Padded scattered(Combiner combiner, Padded x, Padded updates, Padded indices) {
  int64_t depth = depthOf(indices), rows = indices.rank() - 1;
  LATHE_REQUIRE(depth > 0, "its indices are empty");
  for (int64_t axis : range(updates.rank()))
    agree({{&updates, axis}, axis < rows ? Place{&indices, axis} : Place{&x, axis - rows + depth}});
  return {scatter(combiner, x.data, indices.masked(-1), updates.data), x.sizes};
}

Val neutralized(const Padded &x, Combiner combiner, IntsRef axes) {
  return x.masked(constant(identityOf(combiner, x.data.dtype())), axes);
}

Padded reduced(ReduceOp op, Padded x) {
  IntsRef axes = op.getAxes();
  Sizes sizes = x.sizes, counted = pick(x.sizes, axes);
  for (int64_t axis : axes)
    sizes[axis] = 1;
  if (!op.getKeepAxes())
    sizes = pick(sizes, otherAxes(axes, x.rank()));
  if (op.getCombiner() != Combiner::Mean)
    return {reemit(op, neutralized(x, op.getCombiner(), axes))[0], sizes};
  DType dtype = x.data.dtype(), wide = isInteger(dtype)        ? DType::I64
                                       : bitWidth(dtype) == 16 ? DType::F32
                                                               : dtype;
  Val sum = reduce(Combiner::Sum, cast(x.masked(0, axes), wide), axes, op.getKeepAxes());
  return {cast(sum / cast(larger(counted.product(), isInteger(dtype) ? 1 : 0).val(), wide), dtype),
          sizes};
}

/// The padding as what sorts last. The sort is stable, so it stays behind real elements like it.
Val sortable(const Padded &x, int64_t axis, bool descending) {
  if (isFloat(x.data.dtype()) && !descending)
    return x.masked(std::nan(""), axis);
  return neutralized(x, descending ? Combiner::Max : Combiner::Min, axis);
}

Paddeds withSizes(ArrayRef<Val> results, const Sizes &sizes) {
  return llvm::map_to_vector(results, [&](Val y) { return Padded(y, sizes); });
}

Paddeds greatest(Padded x, const Size &count) {
  int64_t last = x.rank() - 1,
          bound = count.isStatic() ? count.value() : boundOf(count, x.bound(last));
  x = x.resized(last, x.sizes[last], std::max(x.bound(last), bound));
  return withSizes(topK(sortable(x, last, true), bound), x.sizes.with(last, count));
}

/// The positions of the true elements of a vector.
Padded truePlaces(Val flags) {
  Val counts = cast(flags, DType::I32), places = iota(flags.size(0));
  Val targets = select(flags, scan(Combiner::Sum, counts, 0, true), -1);
  return {scatter(Combiner::Replace, zeros(DType::I32, flags.sizes()), expandAxes(targets, {1}),
                  places, {.distinct = true}),
          {Size(reduce(Combiner::Sum, counts, {0}))}};
}

Padded nonzeros(const Padded &x) {
  Padded flat = truePlaces(flatten(x.masked(false)));
  IntsRef shape = x.data.shape();
  Vals columns = zeros(DType::I32, {flat.bound(0), 0});
  for (auto [stride, size] : llvm::zip(rowMajorStrides(shape), shape))
    columns.push_back(
        expandAxes(rem(flat.data / std::max<int64_t>(stride, 1), std::max<int64_t>(size, 1)), {1}));
  return {cast(concat(columns, 1), DType::I64), {flat.sizes[0], x.rank()}};
}

/// After a stable sort, each run of equal elements begins with the one that appears first.
Paddeds distinct(const Padded &x) {
  int64_t bound = x.bound(0);
  Val places = iota(bound);
  if (bound == 0)
    return {x, Padded(places)};
  Vals sorted = sort(sortable(x, 0, false), 0);
  Val begins = notEqual(sorted[0], gather(sorted[0], max(places - 1, 0)));
  Val firsts = gather(sorted[1], scan(Combiner::Max, select(begins, places, 0), 0));
  firsts = scatter(Combiner::Replace, places, expandAxes(sorted[1], {1}), firsts,
                   {.inRange = true, .distinct = true});
  Val isFirst = Padded(equal(firsts, places), x.sizes).masked(false);
  Padded kept = truePlaces(isFirst);
  Val numbers = min(scan(Combiner::Sum, cast(isFirst, DType::I32), 0, true), bound - 1);
  return {Padded(gather(x.data, kept.data), kept.sizes), Padded(gather(numbers, firsts), x.sizes)};
}

Paddeds suppressed(SuppressBoxesOp op, Paddeds xs) {
  agree({{&xs[0], 0}, {&xs[1], 0}});
  xs[0].data = xs[0].masked(0);
  xs[1].data = xs[1].masked(-kInfinity);
  Vals kept = reemit(op, dataOf(xs));
  auto again = kept[0].getDefiningOp<SuppressBoxesOp>();
  if (!again)
    return {kept[0], kept[1]};
  kept = suppressPadded(again);
  again.erase();
  return withSizes({kept[0], kept[1]}, {Size(kept[2])});
}

/// With its padding spelled out, a window meets only real elements wherever its result is real.
std::optional<Paddeds> slid(Padded x, IntsRef extent, Window window, Val fill,
                            function_ref<Val(Val, const Window &)> layer) {
  if (x.isPadded(x.rank() - 1) || llvm::is_contained(extent, kUnknown))
    return {};
  Sizes low = Ints(x.rank()), high = low, sizes = x.sizes;
  for (int64_t axis : range(window.rank())) {
    Size size = x.sizes[axis + 1];
    int64_t stride = window.strides[axis], reach = window.reach(axis, extent[axis]);
    Size total = window.same ? larger(reach - 1 - (size + stride - 1) % stride, 0)
                             : window.low[axis] + window.high[axis];
    low[axis + 1] = window.same ? total / 2 : window.low[axis];
    high[axis + 1] = window.same ? (total + 1) / 2 : window.high[axis];
    sizes[axis + 1] = larger((size + total - reach + stride) / stride, 0);
  }
  x = extended(PadMode::Constant, x, fill, low, high, {});
  for (int64_t axis : range(window.rank()))
    x = x.resized(axis + 1, x.sizes[axis + 1],
                  std::max(x.bound(axis + 1), window.reach(axis, extent[axis])));
  Val y =
      layer(x.data, {window.strides, window.dilations, Ints(window.rank()), Ints(window.rank())});
  return Paddeds{{y, sizes.with(y.rank() - 1, y.size(-1))}};
}

std::optional<Paddeds> onWindows(Computation op, ArrayRef<Padded> xs) {
  const Padded &x = xs[0];
  if (!llvm::all_of(xs.drop_front(), std::mem_fn(&Padded::isStatic)))
    return {};
  if (auto layer = dyn_cast<ConvOp>(op.getOperation()))
    return slid(x, xs[1].data.shape().drop_front().drop_back(), Window::of(layer),
                scalarOf(x.data.dtype(), 0), [&](Val image, const Window &window) {
                  return conv(image, xs[1].data, window, layer.getGroups(),
                              xs.size() > 2 ? xs[2].data : Val());
                });
  if (auto layer = dyn_cast<PoolOp>(op.getOperation())) {
    Combiner combiner = layer.getCombiner();
    if (combiner == Combiner::Mean && Window::of(layer).isPadded())
      return {};
    Val fill =
        constant(identityOf(combiner == Combiner::Mean ? Combiner::Sum : combiner, x.data.dtype()));
    return slid(x, layer.getExtent(), Window::of(layer), fill,
                [&](Val image, const Window &window) {
                  return pool(combiner, image, layer.getExtent(), window);
                });
  }
  auto layer = dyn_cast<ConvTransposeOp>(op.getOperation());
  if (!layer || x.isPadded(x.rank() - 1))
    return {};
  Vals operands = dataOf(xs);
  operands[0] = x.masked(0);
  Padded y = reemit(op, operands)[0];
  y.sizes[0] = x.sizes[0];
  for (auto [axis, stride] : llvm::enumerate(layer.getStrides()))
    y.sizes[axis + 1] =
        larger(y.sizes[axis + 1] - (x.bound(axis + 1) - x.sizes[axis + 1]) * stride, 0);
  return Paddeds{y};
}

} // namespace

std::optional<Paddeds> emitPadded(mlir::Operation *op, ArrayRef<Padded> xs) {
  auto one = [](const Padded &y) { return Paddeds{y}; };
  if (op->hasTrait<Pointwise>())
    return one(pointwise(op, Paddeds(xs)));
  return llvm::TypeSwitch<mlir::Operation *, std::optional<Paddeds>>(op)
      .Case([&](ShapeOp) { return one(xs[0].sizes.vector()); })
      .Case([&](IotaOp) {
        Sizes sizes = sizesFor(op, xs[0]);
        return one({iota(boundOf(sizes[0])), sizes});
      })
      .Case([&](RandomOp) {
        Sizes sizes = sizesFor(op, xs[0]);
        return one({reemit(op, Sizes(boundsOf(sizes)).vector())[0], sizes});
      })
      .Case([&](BroadcastOp op) { return one(broadcasted(op, xs[0], sizesFor(op, xs[1]))); })
      .Case([&](ReshapeOp op) { return one(reshaped(op, xs[0], sizesFor(op, xs[1]))); })
      .Case([&](SliceOp op) { return one(sliced(op, xs[0], xs[1].data, sizesFor(op, xs[2]))); })
      .Case([&](UpdateSliceOp) { return one(updated(xs[0], xs[1], xs[2].data)); })
      .Case([&](PadOp op) {
        return one(
            extended(op.getMode(), xs[0], xs[1].data, xs[2].data, xs[3].data, op.getResult()));
      })
      .Case([&](ConcatOp op) { return one(joined(Paddeds(xs), op.getAxis())); })
      .Case([&](TileOp) { return one(tiled(xs[0], xs[1].data)); })
      .Case([&](ReverseOp op) { return one(reversed(xs[0], op.getAxes())); })
      .Case([&](GatherOp op) { return one(gathered(op, xs[0], xs[1])); })
      .Case([&](GatherNdOp) { return one(gatheredByRows(xs[0], xs[1])); })
      .Case([&](ScatterOp op) { return one(scattered(op.getCombiner(), xs[0], xs[1], xs[2])); })
      .Case([&](ReduceOp op) { return one(reduced(op, xs[0])); })
      .Case([&](ArgReduceOp op) {
        int64_t axis = op.getAxis();
        Padded x = xs[0].resized(axis, xs[0].sizes[axis], std::max<int64_t>(xs[0].bound(axis), 1));
        return one({reemit(op, neutralized(x, op.getCombiner(), axis))[0],
                    pick(x.sizes, otherAxes(axis, x.rank()))});
      })
      .Case([&](ScanOp op) {
        return withSizes(reemit(op, neutralized(xs[0], op.getCombiner(), op.getAxis())),
                         xs[0].sizes);
      })
      .Case([&](SortOp op) {
        return withSizes(reemit(op, sortable(xs[0], op.getAxis(), op.getDescending())),
                         xs[0].sizes);
      })
      .Case([&](TopKOp) { return greatest(xs[0], sizesFor(op, xs[1])[0]); })
      .Case([&](NonzeroOp) { return one(nonzeros(xs[0])); })
      .Case([&](UniqueOp) { return distinct(xs[0]); })
      .Case([&](SuppressBoxesOp op) { return suppressed(op, Paddeds(xs)); })
      .Case([&](MatMulOp op) {
        Paddeds pair(xs);
        broadcastOperands(op, pair, 2);
        return alongFactors(op, pair);
      })
      .Case([&](Computation op) {
        std::optional<Paddeds> results = alongFactors(op, Paddeds(xs));
        return results ? results : onWindows(op, xs);
      })
      .Default(std::nullopt);
}

} // namespace lathe::hlo
