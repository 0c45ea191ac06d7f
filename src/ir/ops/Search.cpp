// Ops whose results' sizes depend on the data: nonzero, unique and suppress_boxes.
#include "ir/analysis/Work.h"
#include "ir/ops/Kernels.h"

#include <queue>

namespace lathe {

Val nonzero(Val x) { return emit<NonzeroOp>(x.dtype() == DType::Bool ? x : notEqual(x, 0)); }

double NonzeroOp::getSteps(ArrayRef<Spec> operands, const Spec &result) {
  return placesIn(operands[0].sizes()) * kOrderingSteps * placesIn(operands[0].rank());
}

Specs NonzeroOp::infer(Shapes op) {
  requireType(op.getInput(), kBool, "the operand");
  return Spec(DType::I64, {Dim(), op.getInput().rank()});
}

Tensor NonzeroOp::evaluate(Args op, const Spec &) {
  Tensor x = op.getInput().dense();
  const bool *flag = x.values<bool>().data();
  Ints indices;
  forEachIndex(x.shape(), [&](IntsRef index) {
    if (*flag++)
      llvm::append_range(indices, index);
  });
  return Tensor::of<int64_t>(indices, {llvm::count(x.values<bool>(), true), x.rank()});
}

Vals unique(Val x) { return emitAll<UniqueOp>(2, x); }

Specs UniqueOp::infer(Shapes op) {
  Spec x = op.getInput();
  requireType(x, kOrdered, "the operand");
  requireRank(x, 1, "the operand");
  return {Spec(x.dtype, Dim()), Spec(DType::I32, x.shape)};
}

Tensors UniqueOp::evaluate(Args op, const Spec &) {
  Tensor x = op.getInput();
  Ints firsts;
  SmallVector<int32_t> places;
  auto number = [&]<typename T>(const SmallVector<T, 6> &values) {
    std::map<T, int32_t> seen;
    for (auto [index, value] : llvm::enumerate(values)) {
      auto next = static_cast<int32_t>(firsts.size());
      // No NaN equals another.
      places.push_back(value != value ? next : seen.try_emplace(value, next).first->second);
      if (places.back() == next)
        firsts.push_back(index);
    }
  };
  isFloat(x.dtype()) ? number(x.toVector<double>()) : number(x.toVector<int64_t>());
  return {takeAlong(x, 0, firsts), Tensor::of<int32_t>(places)};
}

Vals suppressBoxes(Val boxes, Val scores, Val maxCount, Val maxOverlap, Val minScore, Val sigma) {
  return emitAll<SuppressBoxesOp>(2, boxes, scores, maxCount, maxOverlap, minScore, sigma);
}

double SuppressBoxesOp::getSteps(ArrayRef<Spec> operands, const Spec &result) {
  return placesIn(operands[0].sizes()) * placesIn(operands[0].dim(0).value());
}

Specs SuppressBoxesOp::infer(Shapes op) {
  Spec boxes = op.getBoxes(), scores = op.getScores();
  requireRank(boxes, 2, "the boxes");
  requireRank(scores, 1, "the scores");
  unify(boxes.dim(1), 4, "a box's size and 4");
  unify(boxes.dim(0), scores.dim(0), "the counts of boxes and scores");
  for (auto [index, operand] : llvm::enumerate(op.getOperands())) {
    requireType(operand, index == 2 ? kInteger : kFloat, "an operand");
    if (index >= 2)
      requireRank(operand, 0, "a threshold");
  }
  return {Spec(DType::I32, Dim()), Spec(scores.dtype, Dim())};
}

/// Intersection over union. A box is two opposite corners, in either order.
static float overlapOf(const float *a, const float *b) {
  auto area = [](const float *box) { return std::abs((box[2] - box[0]) * (box[3] - box[1])); };
  float shared = 1;
  for (int axis : {0, 1}) {
    auto [aLow, aHigh] = std::minmax(a[axis], a[axis + 2]);
    auto [bLow, bHigh] = std::minmax(b[axis], b[axis + 2]);
    shared *= std::max(std::min(aHigh, bHigh) - std::max(aLow, bLow), 0.0F);
  }
  return area(a) <= 0 || area(b) <= 0 ? 0 : shared / (area(a) + area(b) - shared);
}

Tensors SuppressBoxesOp::evaluate(Args op, const Spec &) {
  struct Candidate {
    float score;
    int32_t index;
    /// How many of the kept boxes have already lowered the score.
    size_t met = 0;
    bool operator<(const Candidate &other) const {
      return score < other.score || (score == other.score && index > other.index);
    }
  };
  auto boxes = op.getBoxes().toVector<float>();
  float maxOverlap = op.getMaxOverlap().toVector<float>()[0],
        sigma = op.getSigma().toVector<float>()[0];
  float minScore = op.getMinScore().toVector<float>()[0];
  std::priority_queue<Candidate> queue;
  for (auto [index, score] : llvm::enumerate(op.getScores().toVector<float>()))
    if (score > minScore)
      queue.push({score, static_cast<int32_t>(index)});

  SmallVector<int32_t> kept;
  SmallVector<float> scores;
  for (int64_t most = op.getMaxCount().toVector<int64_t>()[0];
       std::ssize(kept) < most && !queue.empty();) {
    Candidate next = queue.top();
    queue.pop();
    float before = next.score;
    bool isSuppressed = false;
    for (int64_t other : llvm::reverse(ArrayRef(kept).drop_front(next.met))) {
      float overlap = overlapOf(&boxes[4 * int64_t{next.index}], &boxes[4 * other]);
      if (sigma > 0)
        next.score *= std::exp(-0.5F / sigma * overlap * overlap);
      isSuppressed = sigma > 0 ? next.score <= minScore : overlap > maxOverlap;
      if (isSuppressed)
        break;
    }
    next.met = kept.size();
    if (!isSuppressed && next.score == before) {
      kept.push_back(next.index);
      scores.push_back(next.score);
    } else if (!isSuppressed && next.score > minScore) {
      queue.push(next);
    }
  }
  return {Tensor::of<int32_t>(kept), Tensor::of<float>(scores).cast(op.getScores().dtype())};
}

} // namespace lathe
