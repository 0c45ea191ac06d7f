// TensorFlow's fused recurrent cells.
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Cells.h"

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

} // namespace

Rows recurrentRows() {
  return {
      {"LSTMBlockCell", [](const Node &n) { return lstmCell(n, n[0], n[1], n[2]); }},
      {"BlockLSTM BlockLSTMV2", lstmSequence},
      {"GRUBlockCell", gruCell},
  };
}

} // namespace lathe::tf
