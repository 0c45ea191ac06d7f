// Connectionist temporal classification. `logits` are [time, batch, classes], and `lengths` says
// how many steps of each sequence count.
#pragma once

#include "formulas/Sparse.h"

namespace lathe {

struct CtcDecoding {
  /// For each path, the int64 labels [batch, longest].
  SmallVector<Sparse, 1> paths;
  /// [batch, paths].
  Val scores;
};

/// Takes the best class of each step. The score is minus the sum of their logits.
CtcDecoding decodeGreedily(Val logits, Val lengths, int64_t blank, bool mergesRepeats);
/// TensorFlow's prefix search, in which the last class is the blank. Scores are log-probabilities.
/// `mergesRepeats` merges equal labels that follow each other in the result too.
CtcDecoding decodeByBeams(Val logits, Val lengths, int64_t width, int64_t paths,
                          bool mergesRepeats);

/// Minus the log-probability of each row of `labels`, of which the first `counts` are real, and the
/// gradient of that for the logits.
Vals ctcLoss(Val logits, Val lengths, Val labels, Val counts, int64_t blank, bool mergesRepeats);

} // namespace lathe
