// The fused LSTM, RNN and SVDF operators, whose state is in variable tensors. Their integer forms
// are computed in float, with the state rounded at each step.
#include "tflite/read/ops/Families.h"

namespace lathe::tflite::reading {

namespace {

Val activateCell(Val x, Activation activation) {
  if (activation == Activation::SIGN_BIT)
    return cast(less(bitcast(x, DType::I32), 0), x.dtype());
  return activation == Activation::TANH ? tanh(x) : activate(x, activation);
}

/// A limit of 0 is none.
Val clip(Val x, float limit) { return limit > 0 ? clamp(x, -limit, limit) : x; }

Val matrix(Node &n, int64_t index) { return ofRank(n.weights(index), 2, "weight matrix"); }

/// One direction through the input. Without a time axis, the input is a single step.
struct Pass {
  Val input, auxiliary;
  std::optional<int64_t> timeAxis;
  bool backwards = false;
  /// The first operand that holds weights, state, and weights for the auxiliary input.
  int64_t weights, state, auxiliaryWeights;

  /// The part of a gate that does not depend on the state, for all steps at once.
  Val drive(Node &n, int64_t gate, Val bias) const {
    Val sum = dense(ofRank(input, timeAxis ? 3 : 2, "input"), matrix(n, weights + gate), bias);
    return auxiliary ? sum + dense(auxiliary, matrix(n, auxiliaryWeights + gate)) : sum;
  }
};

int64_t timeAxisOf(bool isTimeMajor) { return isTimeMajor ? 0 : 1; }

/// Takes the drives of one step and the state, and gives the next state. The first is the output.
using Step = function_ref<Vals(ArrayRef<Val>, ArrayRef<Val>)>;

/// The outputs of all steps. `widths` has one size for each part of the state.
Val recur(Node &n, const Pass &pass, ArrayRef<Val> drives, const Sizes &widths, Step step) {
  Size batch = pass.input.size(pass.timeAxis == 0 ? 1 : 0);
  Vals state;
  for (auto [i, width] : llvm::enumerate(widths))
    state.push_back(reshape(n[pass.state + i], {batch, width}));

  Val outputs;
  if (!pass.timeAxis) {
    state = step(drives, state);
    outputs = state[0];
  } else {
    int64_t axis = *pass.timeAxis;
    Size length = pass.input.size(axis);
    state.push_back(zeros(state[0].dtype(), pass.input.sizes().with(2, widths[0])));
    state = forLoop(length, state, [&](Val count, ArrayRef<Val> carried) {
      Size time = pass.backwards ? length - 1 - Size(count) : Size(count);
      Vals now = llvm::map_to_vector(drives, [&](Val drive) { return pickAt(drive, axis, time); });
      Vals next = step(now, carried.drop_back());
      next.push_back(
          updateSlice(carried.back(), expandAxes(next[0], axis), Sizes{0, 0, 0}.with(axis, time)));
      return next;
    });
    outputs = state.pop_back_val();
  }
  for (auto [i, value] : llvm::enumerate(state))
    n.update(pass.state + i, value);
  return outputs;
}

Val rnn(Node &n, const Pass &pass, Activation activation) {
  Val recurrent = matrix(n, pass.weights + 1);
  return recur(n, pass, pass.drive(n, 0, n.weights(pass.weights + 2)), {recurrent.size(0)},
               [&](ArrayRef<Val> drives, ArrayRef<Val> state) {
                 return Vals(activateCell(drives[0] + dense(state[0], recurrent), activation));
               });
}

enum Gate { kInput, kForget, kCell, kOutput };
// Where each group of an LSTM's operands starts, counted from its first weights.
constexpr int64_t kRecurrent = 4, kPeepholes = 8, kBiases = 11, kProjection = 15, kNormScales = 19;
constexpr double kNormEpsilon = 1e-8;

template <typename Options> Val lstm(Node &n, const Pass &pass, const Options &options) {
  auto part = [&](int64_t offset) {
    return n.has(pass.weights + offset) ? n.weights(pass.weights + offset) : Val();
  };
  // Without an input gate, it is one minus the forget gate.
  int64_t first = n.has(pass.weights + kInput) ? kInput : kForget;
  constexpr bool mayNormalize = !std::is_same_v<Options, schema::BidirectionalSequenceLSTMOptions>;
  bool normalizes = mayNormalize && n.has(pass.weights + kNormScales + kForget);
  Vals drives;
  for (int64_t gate = first; gate <= kOutput; ++gate)
    drives.push_back(pass.drive(n, gate, normalizes ? Val() : part(kBiases + gate)));
  Val projection = part(kProjection);
  Size cells = drives[0].size(-1);
  Size width = projection ? ofRank(projection, 2, "projection").size(0) : cells;

  Activation activation = options.fused_activation_function();
  return recur(n, pass, drives, {width, cells}, [&](ArrayRef<Val> now, ArrayRef<Val> state) {
    auto sumFor = [&](Gate gate, Val cell) {
      Val recurrent = part(kRecurrent + gate);
      LATHE_REQUIRE(recurrent, "a gate has no recurrent weights");
      Val sum = now[gate - first] +
                (recurrent.rank() == 1 ? state[0] * recurrent : dense(state[0], recurrent));
      if (Val peephole = gate == kCell ? Val() : part(kPeepholes + std::min<int>(gate, kCell)))
        sum = sum + cell * peephole;
      if (!normalizes)
        return sum;
      return norm(sum, 1, kNormEpsilon, true) * ofRank(part(kNormScales + gate), 1, "norm scale") +
             ofRank(part(kBiases + gate), 1, "bias");
    };
    Val forget = sigmoid(sumFor(kForget, state[1]));
    Val input = first == kInput ? sigmoid(sumFor(kInput, state[1])) : 1 - forget;
    Val cell = forget * state[1] + input * activateCell(sumFor(kCell, {}), activation);
    cell = n.roundedAs(pass.state + 1, clip(cell, options.cell_clip()));
    Val output = sigmoid(sumFor(kOutput, cell)) * activateCell(cell, activation);
    if (projection)
      output = clip(dense(output, projection, part(kProjection + 1)), options.proj_clip());
    return Vals{n.roundedAs(pass.state, output), cell};
  });
}

/// The cell with one matrix for all gates. Its last two results are its intermediate values.
Vals basicLstm(Node &n) {
  Val joined = concat({n[0], n[1]}, -1);
  Val sums = dense(joined, matrix(n, 2), n.weights(3));
  Size cells = sums.size(-1) / 4;
  auto gate = [&](int64_t i) { return sliceAxis(sums, -1, cells * i, cells); };
  Val cell = sigmoid(gate(0)) * tanh(gate(1)) + sigmoid(gate(2)) * n[4];
  Val output = sigmoid(gate(3)) * tanh(cell);
  n.update(1, output);
  n.update(4, cell);
  return {output, cell, joined, sums};
}

/// An auxiliary input that has no weights is the backward pass's input. The RNN kernel passes
/// over it if the batch comes first.
template <typename Options, typename Run>
Vals bothWays(Node &n, Pass forward, Pass backward, int64_t auxiliary, bool isWeighted, Run run) {
  const auto &options = n.options<Options>();
  forward.timeAxis = backward.timeAxis = timeAxisOf(options.time_major());
  forward.input = backward.input = n[0];
  backward.backwards = true;
  constexpr bool isRnn = std::is_same_v<Options, schema::BidirectionalSequenceRNNOptions>;
  if (isWeighted)
    forward.auxiliary = backward.auxiliary = n[auxiliary];
  else if (n.has(auxiliary) && (options.time_major() || !isRnn))
    backward.input = n[auxiliary];
  Vals outputs = {run(forward, options), run(backward, options)};
  return options.merge_outputs() ? concat(outputs, -1) : outputs;
}

/// Each filter keeps its last responses, and weighs them over time. `rank` filters make a unit.
Vals svdf(Node &n) {
  const auto &options = n.options<schema::SVDFOptions>();
  LATHE_REQUIRE(options.rank() > 0, "its rank must be positive");
  Val x = ofRank(n[0], 2, "input"), overTime = matrix(n, 2);
  Size batch = x.size(0), filters = overTime.size(0), memory = overTime.size(1);
  Val kept = sliceAxis(reshape(n[4], {batch, filters, memory}), 2, 1, memory - 1);
  Val state = n.roundedAs(4, concat({kept, expandAxes(dense(x, matrix(n, 1)), 2)}, 2));
  n.update(4, state);
  Val terms = reshape(state * overTime, {batch, filters / options.rank(), memory * options.rank()});
  Val y = reduce(Combiner::Sum, terms, 2);
  if (Val bias = n.bias(3, 4, 2))
    y = y + bias;
  // The integer kernel applies no activation.
  return isFloat(n.resultType()) ? activateCell(y, options.fused_activation_function()) : y;
}

} // namespace

void addRecurrent(Lowerings &table) {
  table.builtin.insert({
      {Code::SVDF, svdf},
      {Code::RNN,
       [](Node &n) {
         return rnn(n, {.input = n[0], .weights = 1, .state = 4},
                    n.options<schema::RNNOptions>().fused_activation_function());
       }},
      {Code::UNIDIRECTIONAL_SEQUENCE_RNN,
       [](Node &n) {
         const auto &options = n.options<schema::SequenceRNNOptions>();
         int64_t time = timeAxisOf(options.time_major());
         return rnn(n, {.input = n[0], .timeAxis = time, .weights = 1, .state = 4},
                    options.fused_activation_function());
       }},
      {Code::BIDIRECTIONAL_SEQUENCE_RNN,
       [](Node &n) {
         return bothWays<schema::BidirectionalSequenceRNNOptions>(
             n, {.weights = 1, .state = 4, .auxiliaryWeights = 10},
             {.weights = 5, .state = 8, .auxiliaryWeights = 11}, 9, n.has(10),
             [&](const Pass &pass, const auto &options) {
               return rnn(n, pass, options.fused_activation_function());
             });
       }},
      {Code::LSTM,
       [](Node &n) -> Vals {
         const auto &options = n.options<schema::LSTMOptions>();
         if (options.kernel_type() == schema::LSTMKernelType::BASIC)
           return basicLstm(n);
         return lstm(n, {.input = n[0], .weights = 1, .state = 18}, options);
       }},
      {Code::UNIDIRECTIONAL_SEQUENCE_LSTM,
       [](Node &n) {
         const auto &options = n.options<schema::UnidirectionalSequenceLSTMOptions>();
         int64_t time = timeAxisOf(options.time_major());
         return lstm(n, {.input = n[0], .timeAxis = time, .weights = 1, .state = 18}, options);
       }},
      {Code::BIDIRECTIONAL_SEQUENCE_LSTM,
       [](Node &n) {
         return bothWays<schema::BidirectionalSequenceLSTMOptions>(
             n, {.weights = 1, .state = 35, .auxiliaryWeights = 40},
             {.weights = 18, .state = 37, .auxiliaryWeights = 44}, 39, n.has(40 + kForget),
             [&](const Pass &pass, const auto &options) { return lstm(n, pass, options); });
       }},
  });
}

} // namespace lathe::tflite::reading
