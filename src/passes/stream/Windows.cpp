// Ops that pad, cut, or slide along the sequence, and keep the rows that they need.
#include "passes/stream/Step.h"

#include "ir/rewrite/Fold.h"

namespace lathe::stream {

static Ints numbersIn(Val x) {
  Tensor values = constantValue(x);
  LATHE_REQUIRE(values, "its amounts must be known at compile time");
  return Ints(ArrayRef<int64_t>(values.toVector<int64_t>()));
}

bool Step::followAlong(mlir::Operation *op) {
  auto flowing = llvm::make_filter_range(op->getOperands(), [&](Val x) { return flowOf(x); });
  if (!llvm::hasSingleElement(flowing) || !Val(op->getResult(0)).isStatic())
    return false;
  Val x = *flowing.begin(), y = op->getResult(0);
  Flow flow = *flowOf(x);
  if (!flow.now || flow.tracks[0].outer != 1)
    return false;
  int64_t axis = flow.tracks[0].axis;
  auto both = [&](function_ref<Val(Val)> change) {
    flow.now = change(flow.now);
    flow.before = flow.before ? change(flow.before) : Val();
  };
  if (auto joined = dyn_cast<ConcatOp>(op)) {
    Vals parts = mlir::ValueRange(joined.getInputs());
    parts.erase(llvm::find(parts, x), parts.end());
    Val start = parts.empty() ? sliceAxis(flow.now, axis, 0, 0) : concat(parts, axis);
    return define(y, behind(flow, start, y.shape()[axis] - x.shape()[axis] - start.shape()[axis]),
                  op),
           true;
  }
  if (x != op->getOperand(0))
    return false;
  if (auto padding = dyn_cast<PadOp>(op); padding && padding.getMode() == PadMode::Constant) {
    Ints low = numbersIn(padding.getLow()), high = numbersIn(padding.getHigh());
    both([&](Val rows) {
      return pad(rows, Sizes(low).with(axis, 0), Sizes(high).with(axis, 0), padding.getFill());
    });
    return define(y, padded(flow, low[axis], high[axis], padding.getFill()), op), true;
  }
  if (auto cut = dyn_cast<SliceOp>(op)) {
    Ints starts = numbersIn(cut.getStarts()), strides(cut.getStrides());
    int64_t first = std::exchange(starts[axis], 0), stride = std::exchange(strides[axis], 1);
    both([&](Val rows) {
      return slice(rows, starts, y.sizes().with(axis, rows.size(axis)), strides);
    });
    int64_t lead = flow.tracks[0].lead -= first;
    flow.before = lead > 0 ? sliceAxis(flow.before, axis, first, lead) : Val();
    slide(op, flow, 1, stride,
          [&](Val rows, int64_t count) { return sliceAxis(rows, axis, 0, count, stride); });
    return true;
  }
  return llvm::TypeSwitch<mlir::Operation *, bool>(op)
      .Case<ConvOp, PoolOp>([&](auto) { return followSliding(op, flow); })
      .Case([&](ConvTransposeOp layer) { return followSpreading(layer, flow); })
      .Case([&](GatherOp frames) { return followFrames(frames, flow); })
      .Case([&](ResizeOp larger) { return followRepeats(larger, flow); })
      .Case([&](ScanOp running) { return followScan(running, flow); })
      .Default(false);
}

/// With the rows `start` in front, and `after` more behind, which no step reaches.
Flow Step::behind(Flow flow, Val start, int64_t after) {
  Track &track = flow.tracks[0];
  int64_t count = start.shape()[track.axis], lead = track.lead + count;
  if (track.lead < 0 && count > 0) {
    // The rows that mean nothing are where the last of `start` belong.
    Val numbers = rowsOf(Rows::Now, track)->positions;
    Val own = start.splat() ? scalarOf(start.dtype(), *start.splat())
                            : gather(start, min(max(numbers + count, 0), count - 1), track.axis);
    flow.now =
        select(expandAxes(less(numbers, 0), range(1, start.rank() - track.axis)), own, flow.now);
  }
  flow.before = lead <= 0     ? Val()
                : flow.before ? concat({start, flow.before}, track.axis)
                              : sliceAxis(start, track.axis, 0, lead);
  // Rows that the source has cut off its end would stand in the place of the padding.
  if (after > 0)
    LATHE_REQUIRE(track.lead + track.rows * plan.length / rows <= track.length,
                  "it pads the end of a sequence that was cut short");
  track.lead = lead;
  track.length += count + after;
  return flow;
}

Flow Step::padded(const Flow &flow, int64_t low, int64_t high, Val fill) {
  return behind(flow, broadcast(fill, flow.now.sizes().with(flow.tracks[0].axis, low)), high);
}

/// Row i of the result is made of `reach` rows from i `stride` on. `windows` gives so many rows of
/// the result from such rows.
void Step::slide(mlir::Operation *op, const Flow &flow, int64_t reach, int64_t stride,
                 function_ref<Val(Val, int64_t)> windows) {
  Track track = flow.tracks[0];
  LATHE_REQUIRE(track.rows % stride == 0, "it has a stride\nnote: give --steps a multiple of {0}",
                rows * (stride / std::gcd(stride, track.rows)));
  int64_t lead = llvm::divideFloorSigned(track.lead - reach, stride) + 1,
          count = track.rows / stride;
  int64_t back = track.lead - lead * stride;
  auto of = [&](Val all, int64_t first, int64_t wanted) {
    return windows(sliceAxis(all, track.axis, first, (wanted - 1) * stride + reach), wanted);
  };
  Val now = of(withRecent(flow, back), std::max<int64_t>(-back, 0), count), y = op->getResult(0);
  define(y,
         {{{track, y.shape()[track.axis], count, lead}},
          now,
          lead > 0 ? of(flow.before, 0, lead) : Val(),
          flow.blamed},
         op);
}

bool Step::followSliding(mlir::Operation *op, const Flow &flow) {
  auto layer = dyn_cast<ConvOp>(op);
  auto pooling = dyn_cast<PoolOp>(op);
  Window window = layer ? Window::of(layer) : Window::of(pooling);
  int64_t at = flow.tracks[0].axis - 1;
  if (at < 0 || at >= window.rank())
    return false;
  Ints extent(layer ? Val(layer.getFilter()).shape().slice(1, window.rank()) : pooling.getExtent());
  if (window.same)
    window = window.withSamePadding(
        ArrayRef<Dim>(Val(op->getOperand(0)).dims()).slice(1, window.rank()), extent);
  int64_t low = std::exchange(window.low[at], 0), high = std::exchange(window.high[at], 0);
  bool isMean = pooling && pooling.getCombiner() == Combiner::Mean;
  DType dtype = flow.now.dtype();
  Val fill =
      layer || isMean ? scalarOf(dtype, 0) : constant(identityOf(pooling.getCombiner(), dtype));
  slide(op, padded(flow, low, high, fill), window.reach(at, extent[at]), window.strides[at],
        [&](Val x, int64_t) {
          return layer ? conv(x, layer.getFilter(), window, layer.getGroups(), layer.getBias())
                       : pool(pooling.getCombiner(), x, extent, window);
        });
  if (!isMean || low == 0)
    return true;
  // The padding takes no part in a mean.
  Flow &result = flows[op->getResult(0)];
  auto corrected = [&](Val y, Rows::Kind kind) {
    Val lacking = max(low - rowsOf(kind, result.tracks[0])->positions * window.strides[at], 0);
    Val taps = max(extent[at] - (lacking + (window.dilations[at] - 1)) / window.dilations[at], 1);
    return y * expandAxes(static_cast<double>(extent[at]) / cast(taps, dtype),
                          range(1, y.rank() - at - 1));
  };
  result.now = corrected(result.now, Rows::Now);
  result.before = result.before ? corrected(result.before, Rows::Before) : Val();
  return true;
}

bool Step::followSpreading(ConvTransposeOp op, Flow flow) {
  Window window = Window::of(op);
  Track &track = flow.tracks[0];
  int64_t at = track.axis - 1;
  if (at < 0 || at >= window.rank() || window.low[at] < 0)
    return false;
  int64_t stride = window.strides[at],
          reach = window.reach(at, Val(op.getFilter()).shape()[track.axis]);
  int64_t back = (reach - 1) / stride, low = window.low[at];
  int64_t lead = track.lead = std::min<int64_t>(track.lead, 0);
  flow.now = this->at(op.getInput(), {{track, rowsOf(Rows::Now, track)}});
  flow.before = Val();
  Val x = withRecent(padded(flow, back, reach - 1, scalarOf(flow.now.dtype(), 0)), back),
      y = op.getResult();
  window.low[at] = back * stride;
  window.high[at] = reach - stride;
  define(y,
         {{{track, y.shape()[track.axis], track.rows * stride, lead * stride - low}},
          convTranspose(x, op.getFilter(), window, op.getGroups(), op.getBias()),
          {},
          flow.blamed},
         op);
  return true;
}

/// Indices whose every row is the one before plus a stride cut the sequence into frames.
bool Step::followFrames(GatherOp op, const Flow &flow) {
  Val indices = op.getIndices();
  int64_t axis = op.getAxis();
  if (axis != flow.tracks[0].axis || op.getBatchAxes() > 0 || !constantValue(indices))
    return false;
  if (indices.rank() == 0)
    return summarize(op), true;
  Ints all = numbersIn(indices);
  int64_t width = elementCount(indices.shape().drop_front());
  int64_t stride = std::ssize(all) > width ? all[width] - all[0] : 1;
  for (int64_t at : range(width, std::ssize(all)))
    if (all[at] != all[at - width] + stride)
      return false;
  IntsRef first = IntsRef(all).take_front(width);
  if (stride <= 0 || width == 0)
    return false;
  slide(op, flow, *llvm::max_element(first) + 1, stride, [&](Val rows, int64_t count) {
    return gather(
        rows,
        reshape(iota(count, 0, 2) * stride + intsConstant(first), indices.sizes().with(0, count)),
        axis);
  });
  return true;
}

/// Enlarging to the nearest row by a whole factor repeats each.
bool Step::followRepeats(ResizeOp op, const Flow &flow) {
  Track track = flow.tracks[0];
  Val y = op.getResult();
  int64_t length = y.shape()[track.axis], times = length / track.length;
  if (op.getInterpolation() != Interpolation::Nearest ||
      op.getCoordinates() == Coordinates::AlignCorners || length % track.length)
    return false;
  track.lead = std::min<int64_t>(track.lead, 0);
  Val x = at(op.getInput(), {{track, rowsOf(Rows::Now, track)}});
  Val now = resize(x, y.sizes().with(track.axis, track.rows * times).sub(1, 3),
                   Interpolation::Nearest, op.getCoordinates());
  define(y, {{{track, length, track.rows * times, track.lead * times}}, now, {}, flow.blamed});
  return true;
}

bool Step::followScan(ScanOp op, const Flow &flow) {
  if (op.getBackwards())
    return false;
  Track track = flow.tracks[0];
  track.lead = std::min<int64_t>(track.lead, 0);
  Val x = at(op.getInput(), {{track, rowsOf(Rows::Now, track)}}), y;
  Val neutral = constant(identityOf(op.getCombiner(), x.dtype()));
  if (track.lead < 0)
    x = select(
        expandAxes(less(rowsOf(Rows::Now, track)->positions, 0), range(1, x.rank() - track.axis)),
        neutral, x);
  memory.carry(
      "total", broadcast(neutral, x.sizes().with(track.axis, 1)), [&](ArrayRef<Val> old) -> Vals {
        Val totals = combine(op.getCombiner(),
                             track.rows == 1 ? x : scan(op.getCombiner(), x, track.axis), old[0]);
        y = op.getExclusive()
                ? concat({old[0], sliceAxis(totals, track.axis, 0, track.rows - 1)}, track.axis)
                : totals;
        return sliceAxis(totals, track.axis, track.rows - 1, 1);
      });
  define(op.getResult(), {{track}, y, {}, flow.blamed});
  return true;
}

} // namespace lathe::stream
