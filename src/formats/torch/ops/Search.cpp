// Ops that sort, search, count and suppress.
#include "formulas/Search.h"
#include "formats/torch/ops/Rows.h"
#include "formulas/Arrays.h"
#include "formulas/Indexing.h"
#include "formulas/Segments.h"

namespace lathe::torch {
namespace {

Vals best(const Node &n) {
  int64_t axis = n.axis();
  Val x = moveAxis(n[0], axis, -1);
  auto turned = [&](Val y) { return n.flag("largest") ? y : isFloat(y.dtype()) ? -y : ~y; };
  Vals found = topK(turned(x), n.size("k"));
  return {moveAxis(turned(found[0]), -1, axis), moveAxis(found[1], -1, axis)};
}

Vals sorted(const Node &n) { return sort(n[0], n.axis(), n.flag("descending")); }

/// The element with `rank` smaller ones along `axis`, and its place.
Vals ranked(const Node &n, Val x, int64_t axis, const Size &rank) {
  bool keeps = n.flag("keepdim");
  return llvm::map_to_vector(sort(x, axis), [&](Val y) {
    return keeps ? sliceAxis(y, axis, rank, 1) : pickAt(y, axis, rank);
  });
}

/// The lower of the two in the middle, or else the first NaN.
Vals median(const Node &n) {
  Val x = n.has("dim") ? n[0] : flatten(n[0]);
  int64_t axis = n.has("dim") ? n.axis() : 0;
  Vals found = ranked(n, x, axis, (x.size(axis) - 1) / 2);
  if (!isFloat(n.dtype))
    return found;
  Val isOdd = reshape(reduce(Combiner::Max, isNan(x), axis), found[0].sizes());
  Val first = reshape(argReduce(Combiner::Max, cast(isNan(x), DType::I32), axis), found[0].sizes());
  return {select(isOdd, std::nan(""), found[0]),
          select(isOdd, cast(first, found[1].dtype()), found[1])};
}

/// A NaN comes after all numbers.
Val inserted(const Node &n) {
  bool isBuckets = n.call.op == "bucketize";
  DType dtype = promotedType(n);
  Val rows = cast(n[isBuckets], dtype), values = cast(n[!isBuckets], dtype);
  if (n.has("sorter"))
    rows = gatherElements(rows, n["sorter"], rows.rank() - 1);
  bool isRight = n.flag("right");
  isRight |= n.has("side") && n.choice("side", {"left", "right"});
  Size count = rows.sizes().sub(0, rows.rank() - 1).product();
  Val y = insertionPoints(reshape(rows, {count, rows.size(-1)}),
                          reshape(values, {count, values.sizes().product() / larger(count, 1)}),
                          isRight ? Binary::LessEqual : Binary::Less);
  y = reshape(y, values.sizes());
  return isFloat(dtype) ? select(isNan(values), rows.size(-1).val(), y) : y;
}

Val contained(const Node &n) {
  DType dtype = promotedType(n);
  Val y = reduce(Combiner::Max,
                 equal(expandAxes(cast(n[0], dtype), -1), flatten(cast(n[1], dtype))), -1);
  return n.flag("invert") ? ~y : y;
}

/// The sorted values, the place of each element among them, and their counts.
Vals distinct(const Node &n) {
  Vals found = unique(flatten(n[0])), ordered = sort(found[0], 0);
  Val places = gather(sort(ordered[1], 0)[1], found[1]);
  return {ordered[0], n.flag("return_inverse") ? reshape(places, n[0].sizes()) : Val(),
          n.flag("return_counts") ? segmentSizes(places, ordered[0].size(0)) : Val()};
}

Val counts(const Node &n) {
  Size bins = larger(segmentCount(n[0]), n.size("minlength"));
  return n.has("weights") ? combineSegments(Combiner::Sum, n.typed("weights"), n[0], bins)
                          : segmentSizes(n[0], bins);
}

/// Equal bounds stand for those of the data, and a value outside the bounds is not counted.
Val histogramOf(const Node &n) {
  Val x = cast(flatten(n[0]), isFloat(n.dtype) ? n.dtype : DType::F32);
  Size bins = n.size("bins");
  bool isOpen = n.real("min") == n.real("max");
  Val low = isOpen ? reduce(Combiner::Min, x, 0) : cast(n["min"], x.dtype()),
      high = isOpen ? reduce(Combiner::Max, x, 0) : cast(n["max"], x.dtype());
  Val margin = cast(equal(low, high), x.dtype());
  low = low - margin, high = high + margin;
  Val count = bins.val(x.dtype()), bin = min(floor((x - low) * count / (high - low)), count - 1);
  bin = select(greaterEqual(x, low) & lessEqual(x, high), bin, -1);
  return reduce(Combiner::Sum,
                cast(equal(expandAxes(bin, 1), cast(iota(bins), x.dtype())), x.dtype()), 0);
}

/// A box whose corners are out of order meets no other, and every score counts.
Val suppressed(const Node &n) {
  Val boxes = cast(n[0], DType::F32), scores = cast(n[1], DType::F32),
      low = sliceAxis(boxes, 1, 0, 2);
  auto number = [](double value) { return scalarOf(DType::F32, value); };
  return suppressBoxes(concat({low, max(low, sliceAxis(boxes, 1, 2, 2))}, 1),
                       max(scores, std::numeric_limits<float>::lowest()), scores.size(0).val(),
                       number(n.real(2)), number(-kInfinity), number(0))[0];
}

} // namespace

Rows searchRows() {
  return {
      {"topk", best},
      {"sort", sorted},
      {"argsort", [](const Node &n) { return sorted(n)[1]; }},
      {"kthvalue", [](const Node &n) { return ranked(n, n[0], n.axis(), n.size("k") - 1); }},
      {"median", median},
      {"bucketize searchsorted", inserted},
      {"isin", contained},
      {"_unique2", distinct},
      {"bincount", counts},
      {"torchvision.nms", suppressed},
      {"histc", histogramOf},
      {"msort", [](const Node &n) { return sort(n[0], 0)[0]; }},
  };
}

} // namespace lathe::torch
