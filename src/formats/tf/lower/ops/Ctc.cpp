#include "formulas/Ctc.h"
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Ragged.h"
#include "formulas/Segments.h"
#include "ir/build/Bounds.h"

namespace lathe::tf {
namespace {

/// The indices of all paths, their values, their shapes, and the scores.
Vals resultsOf(const CtcDecoding &decoding) {
  Vals results;
  for (Val Sparse::*part : {&Sparse::indices, &Sparse::values, &Sparse::shape})
    for (const Sparse &path : decoding.paths)
      results.push_back(path.*part);
  results.push_back(decoding.scores);
  return results;
}

Vals greedy(const Node &n) {
  return resultsOf(decodeGreedily(n.ranked(0, 3), n.ranked(1, 1), n.integer("blank_index", -1),
                                  n.flag("merge_repeated")));
}

Vals byBeams(const Node &n) {
  int64_t paths = n.numResults() / 3;
  requireFewToUnroll(paths, "paths");
  return resultsOf(decodeByBeams(n.ranked(0, 3), n.ranked(1, 1), n.integer("beam_width"), paths,
                                 n.flag("merge_repeated", true)));
}

/// The blank is the last class, and in V2 the first. A label that is no class ends its sequence.
Vals loss(const Node &n) {
  bool isV2 = n.kind().ends_with("V2");
  Val logits = n.ranked(0, 3), labels = n.ranked(2, 1), lengths = n.ranked(3, 1);
  Size batch = logits.size(1);
  Val rows = cast(pickAt(n.ranked(1, 2), 1, 0), DType::I32), turns = iota(labels.size(0));
  Val stays = less(labels, (logits.size(2) - !isV2).val());
  if (n.flag("preprocess_collapse_repeated")) {
    Val before = max(turns - 1, 0);
    stays = stays & (equal(turns, 0) | notEqual(gather(labels, before), labels) |
                     notEqual(gather(rows, before), rows));
  }
  Val counts = combineSegments(Combiner::Sum, cast(stays, DType::I32), rows, batch);
  Val places = scan(Combiner::Sum, cast(stays, DType::I32), 0, /*exclusive=*/true) -
               gather(splitsOfLengths(counts), rows);
  // No sequence can have more labels than steps.
  Size room = smaller(labels.size(0), logits.size(0));
  Val dense = scatter(Combiner::Replace, zeros(DType::I32, {batch, room}),
                      stack({rows, select(stays, places, -1)}, 1), labels);
  Vals results = ctcLoss(logits, lengths, dense, min(counts, room.val()), isV2 ? 0 : -1,
                         n.flag("ctc_merge_repeated", true));
  Val isSkipped = equal(lengths, 0);
  if (n.flag("ignore_longer_outputs_than_inputs"))
    isSkipped = isSkipped | greater(segmentSizes(rows, batch), lengths);
  return {select(isSkipped, 0, results[0]), select(expandAxes(isSkipped, {1}), 0, results[1])};
}

} // namespace

Rows ctcRows() {
  return {
      {"CTCGreedyDecoder", greedy},
      {"CTCBeamSearchDecoder", byBeams},
      {"CTCLoss CTCLossV2", loss},
  };
}

} // namespace lathe::tf
