#include "formats/ncnn/write/Division.h"
#include "formats/ncnn/write/Routes.h"

namespace lathe::ncnn {
namespace {

Ints positionsOf(IntsRef layout, IntsRef axes) {
  return Ints(llvm::make_filter_range(range(std::ssize(layout)), [&](int64_t position) {
    return llvm::is_contained(axes, layout[position]);
  }));
}

Verdict judgeReduce(ReduceOp op, Ranges &ranges) {
  Combiner combiner = op.getCombiner();
  Val x = op.getInput();
  // ncnn multiplies a sum by the reciprocal of the count.
  if (combiner == Combiner::Mean && isFloat(x.dtype()))
    return legalIf(!x.isStatic() || !reachesDecision(op.getResult()));
  if (isFloat(x.dtype()) || combiner == Combiner::Max || combiner == Combiner::Min)
    return Verdict::legal();
  return combiner == Combiner::Sum ? judgeIntegers(op, ranges)
                                   : Verdict::refuse("ncnn computes in floats");
}

void writeReduce(ReduceOp op, Writer &writer) {
  constexpr ReductionCode kCodes[] = {ReductionCode::Sum, ReductionCode::Prod, ReductionCode::Max,
                                      ReductionCode::Min, ReductionCode::Mean};
  Val x = op.getInput();
  Combiner combiner = op.getCombiner();
  Ints layout = writer.layoutOf(x), positions = positionsOf(layout, op.getAxes());
  Blob blob = writer.blob(x, layout);
  Range range = writer.ranges.pastLayers(x);
  if (layout.size() == 3 && positions == Ints{1, 2} &&
      (combiner == Combiner::Mean || (combiner == Combiner::Max && !range.mayBeNan))) {
    blob = writer.add("Pooling", blob, {{0, combiner == Combiner::Mean}, {4, 1}});
    layout.truncate(1);
  } else if (!positions.empty()) {
    auto plain = [&](Term all) {
      return all.reduce(kCodes[static_cast<int>(combiner)], positions);
    };
    bool meetsStart = (combiner == Combiner::Max && range.low == -kInfinity) ||
                      (combiner == Combiner::Min && range.high == kInfinity);
    Term all{&writer, blob}, reduced = meetsStart ? all.extremeOfInfinities(plain) : plain(all);
    if ((combiner == Combiner::Max || combiner == Combiner::Min) && writer.ranges.of(x).mayBeNan)
      reduced = reduced.nanUnless(all.isNumber().reduce(ReductionCode::Min, positions));
    blob = reduced.blob;
  }
  Ints kept = otherAxes(op.getAxes(), x.rank());
  for (int64_t &axis : layout)
    if (!op.getKeepAxes())
      axis = llvm::is_contained(kept, axis) ? llvm::find(kept, axis) - kept.begin() : kUnit;
  writer.place(op.getResult(), blob, layout);
}

/// The least position that the extreme does not beat. NaN beats any number.
Verdict judgeArgReduce(ArgReduceOp op, Ranges &ranges) {
  Val x = op.getInput();
  int64_t axis = op.getAxis();
  Size size = x.size(axis);
  Val extreme = reduce(op.getCombiner(), x, axis, true);
  Val loses = op.getCombiner() == Combiner::Max ? less(x, extreme) : less(extreme, x);
  if (ranges.pastLayers(x).mayBeNan)
    loses = loses | (isNan(extreme) & ~isNan(x));
  Val places = looseMax(cast(loses, DType::I32) * (size - 1).val(), iota(size, axis, x.rank()));
  return Verdict::replace(reduce(Combiner::Min, places, axis));
}

/// Layers that work along one axis. `formula` takes the input and that axis's position in it.
void writeAlong(mlir::Operation *op, int64_t axis, Writer &writer,
                function_ref<Term(Term, int64_t)> formula) {
  Val x = op->getOperand(0);
  Ints layout = writer.layoutOf(x);
  layout = including(x, layout.size() == kBlobRank ? solidAxes(x, layout) : layout, axis);
  Term y = formula({&writer, writer.blob(x, layout)}, positionsOf(layout, axis).front());
  writer.place(op->getResult(0), y.blob, layout);
}

Verdict judgeSoftmax(SoftmaxOp op) {
  return legalIf(!op.getLogarithm() && Val(op.getInput()).shape()[op.getAxis()] != 1);
}

void writeSoftmax(SoftmaxOp op, Writer &writer) {
  bool isPlain =
      !isTestedForNan(op.getResult()) &&
      (writer.ranges.pastLayers(op.getInput()).isFinite() || feedsOnlyLayers(op.getResult()));
  writeAlong(op, op.getAxis(), writer, [&](Term x, int64_t position) {
    Term y = x.layer("Softmax", {{0, position}, {1, 1}});
    if (isPlain)
      return y;
    // The kernel gives numbers for a row that has a NaN, or whose greatest element is infinite.
    Term top =
        x.extremeOfInfinities([&](Term all) { return all.reduce(ReductionCode::Max, {position}); });
    return y.nanUnless((x - top).isNumber().reduce(ReductionCode::Min, {position}));
  });
}

Verdict judgeScan(ScanOp op, Ranges &ranges) {
  Val x = op.getInput();
  bool isExact = isFloat(x.dtype()) ||
                 (byteWidth(x.dtype()) >= 4 && ranges.of(op.getResult()).peak() <= kLargestExact);
  return legalIf(op.getCombiner() == Combiner::Sum && !op.getExclusive() && !op.getBackwards() &&
                 isExact && including(x, solidAxes(x), op.getAxis()).size() < kBlobRank);
}

void writeScan(ScanOp op, Writer &writer) {
  writeAlong(op, op.getAxis(), writer,
             [](Term x, int64_t position) { return x.layer("CumulativeSum", {{0, position}}); });
}

Verdict judgeNorm(NormOp op) {
  Val x = op.getInput();
  Ints inner = solidAxes(x, op.getAxes());
  size_t outer = solidAxes(x).size() - inner.size();
  bool isKnown = !llvm::is_contained(pick(x.shape(), inner), kUnknown);
  bool isInstance =
      op.getCentered() && inner.size() == 2 && outer == 1 &&
      llvm::count(x.shape(), kUnknown) == llvm::count(pick(x.shape(), inner), kUnknown);
  if (op.getCentered() && inner.size() == 3 && x.isStatic())
    return Verdict::legal();
  return legalIf(!inner.empty() &&
                 std::max<size_t>(outer, inner.size() > 1) + inner.size() < kBlobRank &&
                 (isKnown || isInstance));
}

/// For three axes, the first of which is taken for the channels of a group.
void writeGroupNorm(NormOp op, IntsRef layout, Writer &writer) {
  Val x = op.getInput();
  Ints shape = blobShape(x.shape(), layout);
  int64_t groups = elementCount(IntsRef(shape).drop_back(3));
  Ints image(IntsRef(shape).take_back(3));
  image.front() *= groups;
  Blob made = writer.add("GroupNorm", writer.blob(x, layout, image),
                         {{0, groups}, {1, image.front()}, {2, op.getEpsilon()}, {3, 0}});
  writer.place(op.getResult(), writer.reshaped(made, image, shape), layout);
}

/// The layers normalize a blob's innermost axes.
void writeNorm(NormOp op, Writer &writer) {
  Val x = op.getInput(), y = op.getResult();
  Ints layout = solidAxes(x, writer.layoutOf(x));
  auto isInner = [&](int64_t axis) { return llvm::is_contained(op.getAxes(), axis); };
  Ints inner(llvm::make_filter_range(layout, isInner));
  llvm::erase_if(layout, isInner);
  layout.append(inner);
  if (inner.size() == 3)
    return writeGroupNorm(op, layout, writer);
  if (inner.size() == 2 && layout.size() == 2)
    layout.insert(layout.begin(), kUnit);
  bool isInstance = op.getCentered() && inner.size() == 2 && layout.front() != kUnit &&
                    x.dim(layout.front()).isStatic();
  int64_t size = isInstance ? x.shape()[layout.front()] : elementCount(pick(x.shape(), inner));
  SmallVector<Weight> weights;
  if (isInstance || inner.size() == 1) {
    ScaleAndBias affine = fuseScaleAndBias(y, isInstance ? layout.front() : inner.front());
    // RMSNorm has no bias.
    if (affine.result != y && op.getCentered()) {
      weights = {{affine.scale}, {affine.bias}};
      y = affine.result;
    }
  }
  StringRef type = isInstance ? "InstanceNorm" : op.getCentered() ? "LayerNorm" : "RMSNorm";
  Params params = {{0, size}, {1, op.getEpsilon()}, {2, !weights.empty()}};
  writer.place(y, writer.add(type, writer.blob(x, layout), params, weights), layout);
}

} // namespace

void addReductions(Routes &routes) {
  routes.add(judgeReduce, writeReduce);
  routes.add(judgeArgReduce);
  routes.add(judgeSoftmax, writeSoftmax);
  routes.add(judgeScan, writeScan);
  routes.add(judgeNorm, writeNorm);
}

} // namespace lathe::ncnn
