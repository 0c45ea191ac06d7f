// TensorFlow's fused recurrent cells.
#include "formats/tf/lower/ops/Rows.h"

namespace lathe::tf {
namespace {

Val affine(Val x, Val h, Val weights, Val bias) {
  return matmul(concat({x, h}, 1), weights) + bias;
}

/// The results i, cs, f, o, ci, co and h. The node's last operands are the weights, the three
/// peepholes and the bias.
Vals lstmStep(const Node &n, Val x, Val cell, Val hidden) {
  int64_t weights = n.numOperands() - 5;
  bool isV2 = n.kind() == "BlockLSTMV2";
  Val gates = affine(x, hidden, n[weights], n[weights + 4]);
  auto gate = [&](int64_t place) {
    return sliceAxis(gates, 1, cell.size(1) * place, cell.size(1));
  };
  auto peeping = [&](Val sum, Val state, int64_t peephole) {
    return sigmoid(n.flag("use_peephole") ? sum + state * n[weights + peephole] : sum);
  };
  Val input = peeping(gate(0), cell, 1), candidate = tanh(gate(isV2 ? 2 : 1));
  Val forget = peeping(isV2 ? gate(1) : gate(2) + n.real("forget_bias", 1), cell, 2);
  Val next = candidate * input + cell * forget;
  if (double limit = n.real("cell_clip", isV2 ? 0 : 3); limit > 0)
    next = clamp(next, -limit, limit);
  Val output = peeping(gate(3), next, 3), squashed = tanh(next);
  return {input, next, forget, output, candidate, squashed, squashed * output};
}

/// The steps past the given length stay zero.
Vals lstmSequence(const Node &n) {
  Val xs = n.ranked(1, 3), cell = n.ranked(2, 2);
  Ints used;
  for (int64_t result : range(7))
    if (n.isResultUsed(result))
      used.push_back(result);
  Vals start = {cell, n[3]};
  start.append(used.size(), zeros(xs.dtype(), {xs.size(0), cell.size(0), cell.size(1)}));
  Vals end = forLoop(Size(n[0]), start, [&](Val time, ArrayRef<Val> state) {
    Vals step = lstmStep(n, pickAt(xs, 0, Size(time)), state[0], state[1]);
    Vals next = {step[1], step[6]};
    for (auto [result, history] : llvm::zip(used, state.drop_front(2)))
      next.push_back(updateSlice(history, expandAxes(step[result], {0}), {Size(time), 0, 0}));
    return next;
  });
  Vals results(7);
  for (auto [result, history] : llvm::zip(used, llvm::drop_begin(end, 2)))
    results[result] = history;
  return results;
}

Vals gruStep(const Node &n) {
  Val x = n[0], hidden = n.ranked(1, 2), gates = sigmoid(affine(x, hidden, n[2], n[4]));
  Size width = hidden.size(1);
  Val reset = sliceAxis(gates, 1, 0, width), update = sliceAxis(gates, 1, width, width);
  Val candidate = tanh(affine(x, hidden * reset, n[3], n[5]));
  return {reset, update, candidate, update * (hidden - candidate) + candidate};
}

} // namespace

Rows recurrentRows() {
  return {
      {"LSTMBlockCell", [](const Node &n) { return lstmStep(n, n[0], n[1], n[2]); }},
      {"BlockLSTM BlockLSTMV2", lstmSequence},
      {"GRUBlockCell", gruStep},
  };
}

} // namespace lathe::tf
