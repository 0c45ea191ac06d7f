// Sorting, distinct values, overlapping boxes and n-grams.
#include "formulas/Search.h"

#include "formats/onnx/read/ops/Rows.h"
#include "formulas/Cells.h"
#include "formulas/Segments.h"
#include "ir/build/Bounds.h"

namespace lathe::onnx {
namespace {

Vals top(const Node &n) {
  int64_t axis = n.axis(n[0].rank(), -1);
  auto turned = [&](Val x) { return n.flag("largest", true) ? x : isFloat(x.dtype()) ? -x : ~x; };
  Vals found =
      topK(turned(moveAxis(n[0], axis, -1)), n.has(1) ? n.sizes(1).product() : n.integer("k"));
  return {moveAxis(turned(found[0]), -1, axis), cast(moveAxis(found[1], -1, axis), DType::I64)};
}

/// The order of distinct rows, in which the first place where two differ decides.
Val orderOfRows(Val rows) {
  Val others = expandAxes(rows, 1), places = iota(rows.size(1)), none = rows.size(1).val();
  auto first = [&](Val holds) { return reduce(Combiner::Min, select(holds, places, none), 2); };
  return sort(countTrue(less(first(less(rows, others)), first(less(others, rows)))), 0)[1];
}

Vals distinct(const Node &n) {
  Val x = n.has("axis") ? n[0] : flatten(n[0]);
  int64_t axis = n.axis(x.rank(), 0);
  Vals found = x.rank() == 1 ? unique(x) : uniqueSlices(x, axis);
  Val values = found[0], places = found[1];
  Size count = values.size(axis);
  if (n.flag("sorted", true)) {
    Val rows = reshape(moveAxis(values, axis, 0), {count, x.count(otherAxes(axis, x.rank()))});
    Val order = x.rank() == 1 ? sort(values, 0)[1] : orderOfRows(rows);
    values = gather(values, order, axis);
    places = gather(sort(order, 0)[1], places);
  }
  Val firsts = combineSegments(Combiner::Min, iota(x.size(axis)), places, count);
  return {values, cast(firsts, DType::I64), cast(places, DType::I64),
          cast(segmentSizes(places, count), DType::I64)};
}

/// Rows of an image, a class and a box.
Val suppressed(const Node &n) {
  Val boxes = cast(n.ranked(0, 3), DType::F32), scores = cast(n.ranked(1, 3), DType::F32);
  if (n.flag("center_point_box")) {
    Val middles = sliceAxis(boxes, 2, 0, 2), halves = sliceAxis(boxes, 2, 2, 2) / 2;
    boxes = concat({middles - halves, middles + halves}, 2);
  }
  auto threshold = [&](size_t index, double otherwise) {
    return n.has(index) ? n.scalar(index) : scalarOf(DType::F32, otherwise);
  };
  Size classes = scores.size(1), lists = scores.size(0) * classes;
  Size most = n.has(2) ? larger(n.sizes(2).product(), 0) : 0;
  most = smaller(most, scores.size(2));
  auto keptIn = [&](Val list) {
    Val image = list / classes.val(), label = list - image * classes.val();
    Val kept = suppressBoxes(gather(boxes, image), gather(gather(scores, image), label), most.val(),
                             threshold(3, 0), threshold(4, -kInfinity), scalarOf(DType::F32, 0))[0];
    return Vals{image, label, kept};
  };
  if (lists == 1)
    return cast(padAxis(expandAxes(keptIn(scalarOf(DType::I32, 0))[2], 1), 1, 2, 0), DType::I64);
  Val all = stackingLoop(lists, {}, zeros(DType::I32, {lists, most}), [&](Val list, ArrayRef<Val>) {
    return Vals(padRows(keptIn(list)[2], most, -1));
  })[0];
  Val places = cast(flatten(nonzero(greaterEqual(flatten(all), 0))), DType::I32);
  Val list = places / larger(most, 1).val();
  return cast(
      stack({list / classes.val(), floorMod(list, classes.val()), gather(flatten(all), places)}, 1),
      DType::I64);
}

Val termWeights(const Node &n) {
  LATHE_REQUIRE(!n.has("pool_strings"), "it counts strings");
  Val x = cast(raiseRank(n[0], 2), DType::I64);
  Ints pool = n.longs("pool_int64s"), starts = n.ints("ngram_counts"),
       columns = n.ints("ngram_indexes");
  LATHE_REQUIRE(!columns.empty() && llvm::is_sorted(starts) && !starts.empty() && starts[0] >= 0 &&
                    starts.back() <= std::ssize(pool),
                "its pool of n-grams is malformed");
  starts.push_back(std::ssize(pool));
  Vals counts;
  for (int64_t length : range(1, std::ssize(starts))) {
    int64_t grams = (starts[length] - starts[length - 1]) / length;
    Val wanted =
        reshape(intsConstant(IntsRef(pool).slice(starts[length - 1], grams * length), DType::I64),
                {grams, length});
    Val sum = zeros(DType::F32, {x.size(0), grams});
    int64_t gaps = length == 1 ? 1 : n.integer("max_skip_count") + 1;
    requireFewToUnroll(gaps * length, "gaps in n-grams");
    if (length >= n.integer("min_gram_length") && length <= n.integer("max_gram_length") &&
        grams > 0)
      for (int64_t step = 1; step <= gaps; ++step) {
        Val windows = gather(
            x, iota(larger(x.size(1) - (length - 1) * step, 0), 0, 3) + iota(length) * step, 1);
        sum = sum + reduce(Combiner::Sum,
                           cast(reduce(Combiner::Min, equal(windows, wanted), 3), DType::F32), 1);
      }
    counts.push_back(sum);
  }
  Val y = combineSegments(Combiner::Sum, moveAxis(concat(counts, 1), 0, 1), intsConstant(columns),
                          *llvm::max_element(columns) + 1);
  y = moveAxis(y, 0, 1);
  int64_t mode = n.choice("mode", {"TF", "IDF", "TFIDF"});
  y = mode == 1 ? clamp(y, 0, 1) : y;
  if (mode > 0 && n.has("weights"))
    y = y * constant(Tensor::of<double>(n.reals("weights")).cast(DType::F32));
  return n[0].rank() == 1 ? squeeze(y, 0) : y;
}

} // namespace

Rows searchRows() {
  return {{"TopK", top},
          {"Unique", distinct},
          {"NonMaxSuppression", suppressed},
          {"TfIdfVectorizer", termWeights}};
}

} // namespace lathe::onnx
