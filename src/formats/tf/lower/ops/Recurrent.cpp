// TensorFlow's fused recurrent cells, and their gradients.
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Gradients.h"

namespace lathe::tf {
namespace {

Val affine(Val x, Val h, Val weights, Val bias) {
  return matmul(concat({x, h}, 1), weights) + bias;
}

/// The results i, cs, f, o, ci, co and h. The node's last operands are the weights, the three
/// peepholes and the bias.
Vals lstmCell(const Node &n, Val x, Val memory, Val hidden) {
  int64_t weights = n.numOperands() - 5;
  bool isV2 = n.kind() == "BlockLSTMV2";
  Val sums = affine(x, hidden, n[weights], n[weights + 4]);
  auto sumFor = [&](StringRef gate, Val seen) {
    Val sum =
        gateOf(sums, {"input", isV2 ? "forget" : "cell", isV2 ? "cell" : "forget", "output"}, gate);
    sum = gate == "forget" && !isV2 ? sum + n.real("forget_bias", 1) : sum;
    int64_t peephole = gate == "input" ? 1 : gate == "forget" ? 2 : 3;
    return seen && n.flag("use_peephole") ? sum + seen * n[weights + peephole] : sum;
  };
  double limit = n.real("cell_clip", isV2 ? 0 : 3);
  LstmStep step = lstmStep(
      sumFor, memory, {.limit = [&](Val c) { return limit > 0 ? clamp(c, -limit, limit) : c; }});
  return {step.input,     step.memory,   step.forget, step.output,
          step.candidate, step.squashed, step.hidden};
}

/// The steps past the given length stay zero.
Vals lstmSequence(const Node &n) {
  Val xs = n.ranked(1, 3), memory = n.ranked(2, 2);
  Ints used = range(7);
  llvm::erase_if(used, [&](int64_t result) { return !n.isResultUsed(result); });
  Vals blanks(used.size(), zeros(xs.dtype(), {xs.size(0), memory.size(0), memory.size(1)}));
  Vals end = stackingLoop(Size(n[0]), {memory, n[3]}, blanks, [&](Val time, ArrayRef<Val> state) {
    Vals step = lstmCell(n, pickAt(xs, 0, Size(time)), state[0], state[1]);
    return Vals(pick(step, join(Ints{1, 6}, used)));
  });
  Vals results(7);
  for (auto [result, history] : llvm::zip(used, llvm::drop_begin(end, 2)))
    results[result] = history;
  return results;
}

Vals gruCell(const Node &n) {
  Val x = n[0], hidden = n.ranked(1, 2), sums = affine(x, hidden, n[2], n[4]);
  auto sumFor = [&](StringRef gate) { return gateOf(sums, {"reset", "update"}, gate); };
  GruStep step = gruStep(
      sumFor("reset"), sumFor("update"),
      [&](Val reset) { return affine(x, hidden * reset, n[3], n[5]); }, hidden);
  return {step.reset, step.update, step.candidate, step.hidden};
}

/// What the gradient ops of LSTMs share. From `first` on, their operands are x, the memory and the
/// hidden state before, the weights, three peepholes, the bias, and then i, cs, f, o, ci and co.
class LstmBackwards {
public:
  LstmBackwards(const Node &n, int64_t first) : n(n), first(first) {
    if (n.kind().ends_with("V2"))
      std::swap(order[1], order[2]);
    if (n.flag("use_peephole"))
      peepholes = {n[first + 4], n[first + 5], n[first + 6]};
  }

  /// The gradients of the earlier memory and of all sums. `at` takes the step's part of an operand.
  Vals step(function_ref<Val(Val)> at, Val before, Val ofMemory, Val ofHidden) const {
    auto saved = [&](int64_t place) { return at(n[first + 8 + place]); };
    LstmStep forward{saved(0), saved(2), saved(4), saved(3), saved(1), saved(5)};
    LstmGradients of(forward, before, peepholes, ofMemory, ofHidden);
    Vals gates = {of.input, of.candidate, of.forget, of.output};
    if (order[1] == "forget")
      std::swap(gates[1], gates[2]);
    return {of.memory, concat(gates, 1)};
  }

  Vals ofPeepholes(Val ofSums, Val before) const {
    auto summed = [&](StringRef gate, Val seen) {
      return peepholes.empty() ? zeros(seen.dtype(), {seen.size(-1)})
                               : reduce(Combiner::Sum, gateOf(ofSums, order, gate) * seen,
                                        range(seen.rank() - 1));
    };
    return {summed("input", before), summed("forget", before), summed("output", n[first + 9])};
  }

private:
  const Node &n;
  int64_t first;
  StringRef order[4] = {"input", "cell", "forget", "output"};
  Vals peepholes;
};

/// The two parts of a gradient for what `affine` joins.
Vals throughWeights(Val ofSums, Val weights, const Size &inputs) {
  Val both = matmul(ofSums, weights, false, true);
  return {sliceAxis(both, -1, 0, inputs), sliceAxis(both, -1, inputs, weights.size(0) - inputs)};
}

Vals lstmCellGradient(const Node &n) {
  LstmBackwards lstm(n, 0);
  Vals gradients = lstm.step(std::identity(), n[1], n[14], n[15]);
  return join(gradients, lstm.ofPeepholes(gradients[1], n[1]));
}

Vals lstmSequenceGradient(const Node &n) {
  LstmBackwards lstm(n, 1);
  Val xs = n.ranked(1, 3), weights = n.ranked(4, 2), none = zeros(xs.dtype(), n[2].sizes());
  auto earlier = [&](Val start, Val all) {
    return sliceAxis(concat({expandAxes(start, {0}), all}, 0), 0, 0, xs.size(0));
  };
  Val memories = earlier(n[2], n[10]),
      blank = zeros(xs.dtype(), xs.sizes().with(2, weights.size(1)));
  auto step = [&](Val time, ArrayRef<Val> later) -> Vals {
    auto at = [&](Val all) { return pickAt(all, 0, Size(time)); };
    Vals of = lstm.step(at, at(memories), later[0] + at(n[16]), later[1] + at(n[17]));
    return {of[0], throughWeights(of[1], weights, xs.size(2))[1], of[1]};
  };
  Vals end = stackingLoop(Size(n[0]), {none, none}, blank, step, /*backwards=*/true);
  Val ofSums = end[2];
  Val ofWeights =
      contract(concat({xs, earlier(n[3], n[15])}, 2), {0, 1, 2}, ofSums, {0, 1, 3}, {2, 3});
  return join(Vals{throughWeights(ofSums, weights, xs.size(2))[0], end[0], end[1], ofWeights},
              lstm.ofPeepholes(ofSums, memories), Vals(reduce(Combiner::Sum, ofSums, {0, 1})));
}

/// The gradients of x, of the earlier state, of the candidate's sum, and of those of the gates.
Vals gruCellGradient(const Node &n) {
  Val hidden = n.ranked(1, 2), reset = n[6], update = n[7], candidate = n[8], dy = n[9];
  Val ofCandidate = dy * (1 - update) * (1 - square(candidate));
  Vals second = throughWeights(ofCandidate, n[3], n[0].size(1));
  Val ofGates = concat(
      {second[1] * hidden * reset * (1 - reset), dy * (hidden - candidate) * update * (1 - update)},
      1);
  Vals first = throughWeights(ofGates, n[2], n[0].size(1));
  return {first[0] + second[0], first[1] + second[1] * reset + dy * update, ofCandidate, ofGates};
}

} // namespace

Rows recurrentRows() {
  return {
      {"LSTMBlockCell", [](const Node &n) { return lstmCell(n, n[0], n[1], n[2]); }},
      {"BlockLSTM BlockLSTMV2", lstmSequence},
      {"GRUBlockCell", gruCell},
      {"LSTMBlockCellGrad", lstmCellGradient},
      {"BlockLSTMGrad BlockLSTMGradV2", lstmSequenceGradient},
      {"GRUBlockCellGrad", gruCellGradient},
  };
}

} // namespace lathe::tf
