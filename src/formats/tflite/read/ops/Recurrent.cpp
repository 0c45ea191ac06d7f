// The fused LSTM, RNN and SVDF operators, whose state is in variable tensors.
#include "formats/tflite/read/ops/Families.h"
#include "formats/tflite/schema/RecurrentOperators.h"
#include "formulas/Cells.h"

namespace lathe::tflite::reading {

namespace {

/// The cell with one matrix for all gates. Its last two results are its intermediate values.
Vals basicLstm(Node &n) {
  Val joined = concat({n[0], n[1]}, -1);
  Val sums = dense(joined, ofRank(n.weights(2), 2, "weight matrix"), n.weights(3));
  auto sumFor = [&](StringRef gate, Val) {
    return gateOf(sums, {"input", "cell", "forget", "output"}, gate);
  };
  LstmStep step = lstmStep(sumFor, n[4]);
  n.update(1, step.hidden);
  n.update(4, step.memory);
  return {step.hidden, step.memory, joined, sums};
}

template <typename Options> RecurrentLayer layerWith(const Node &n) {
  const auto &options = n.options<Options>();
  Activation activation = options.fused_activation_function();
  LATHE_REQUIRE(activation >= Activation::MIN && activation <= Activation::MAX,
                "its fused activation is unknown");
  RecurrentLayer layer = {.activation = static_cast<Squash>(activation),
                          .asymmetric = options.asymmetric_quantize_inputs()};
  if constexpr (requires { options.time_major(); })
    layer.timeAxis = options.time_major() ? 0 : 1;
  if constexpr (requires { options.cell_clip(); }) {
    layer.memoryClip = options.cell_clip();
    layer.projectionClip = options.proj_clip();
  }
  if constexpr (requires { options.merge_outputs(); })
    layer.merged = options.merge_outputs();
  if constexpr (requires { options.rank(); })
    layer.rank = options.rank();
  return layer;
}

RecurrentLayer layerFor(const Node &n, Code code) {
  switch (code) {
  case Code::SVDF:
    return layerWith<schema::SVDFOptions>(n);
  case Code::RNN:
    return layerWith<schema::RNNOptions>(n);
  case Code::UNIDIRECTIONAL_SEQUENCE_RNN:
    return layerWith<schema::SequenceRNNOptions>(n);
  case Code::BIDIRECTIONAL_SEQUENCE_RNN:
    return layerWith<schema::BidirectionalSequenceRNNOptions>(n);
  case Code::LSTM:
    return layerWith<schema::LSTMOptions>(n);
  case Code::UNIDIRECTIONAL_SEQUENCE_LSTM:
    return layerWith<schema::UnidirectionalSequenceLSTMOptions>(n);
  default:
    return layerWith<schema::BidirectionalSequenceLSTMOptions>(n);
  }
}

/// The role of each operand that the kernel reads, and else nothing.
std::vector<std::string> rolesIn(const Node &n, const RecurrentOperator &kind, bool isTimeMajor) {
  auto has = [&](const std::string &role) {
    auto found = llvm::find(kind.roles, role);
    return found != kind.roles.end() && n.has(found - kind.roles.begin());
  };
  std::vector<std::string> roles;
  for (StringRef role : kind.roles) {
    std::string own = role.consume_front("backward.") ? "backward." : "";
    if (!has(own + role.str()) || (role.ends_with(".input") && !has(own + "weights.input")) ||
        (role.starts_with("norm.") && !has("norm.forget")) ||
        (role == "projection_bias" && !has(own + "projection")))
      roles.emplace_back();
    else if (role == "auxiliary" && !has("auxiliary.cell"))
      // The RNN kernel passes over it if the batch comes first.
      roles.emplace_back(isTimeMajor || kind.cell == Cell::Lstm ? "backward.input" : "");
    else
      roles.push_back(own + role.str());
  }
  return roles;
}

/// Integers with one scale stay as they are stored.
void addOperand(RecurrentLayer &layer, const std::string &role, Val real, Val stored) {
  if (auto op = real.getDefiningOp<DequantizeOp>(); op && real != stored) {
    RecurrentLayer::Grid grid = {Val(op.getScale()).constant(), Val(op.getZeroPoint()).constant()};
    if (grid.scale.rank() == 0) {
      layer.grids[role] = grid;
      real = op.getInput();
    }
  }
  // Kernels ask only that state has the right number of elements.
  if (RecurrentLayer::isState(role) && real.rank() != 2) {
    Val input = ofRank(layer["input"], layer.timeAxis ? 3 : 2, "input");
    real = reshape(real, {input.size(layer.timeAxis == 0 ? 1 : 0), -1});
  }
  layer.operands.emplace_back(role, real);
}

/// Only the kernels with an integer input have a use for intermediate tensors.
void addIntegerGrids(RecurrentLayer &layer, const Node &n) {
  auto add = [&](const std::string &role, const TensorRef &tensor) {
    std::optional<Encoding> encoding = n.encodingOf(tensor);
    bool isUniform = encoding && encoding->scale.rank() == 0;
    layer.grids[role] = {isUniform ? encoding->scale : Tensor::scalar(DType::F32, 0),
                         isUniform ? encoding->zeroPoint : Tensor::scalar(DType::I16, 0)};
    return isUniform;
  };
  LATHE_REQUIRE(add("output", n.result()), "its input is quantized, and its result is not");
  constexpr int64_t kMostIntermediates = 12;
  LATHE_REQUIRE(lengthOf(n.op.intermediates()) <= kMostIntermediates,
                "it has more than {0} intermediate tensors", kMostIntermediates);
  for (auto [index, tensor] : llvm::enumerate(intsOf(n.op.intermediates())))
    add(innerRole(static_cast<int64_t>(index)), {*n.result().subgraph, tensor});
}

Vals readLayer(Node &n, const RecurrentOperator &kind) {
  if (kind.code == Code::LSTM &&
      n.options<schema::LSTMOptions>().kernel_type() == schema::LSTMKernelType::BASIC)
    return basicLstm(n);
  RecurrentLayer layer = layerFor(n, kind.code);
  layer.cell = kind.cell;
  Ints states;
  for (auto [position, role] : llvm::enumerate(rolesIn(n, kind, layer.timeAxis == 0))) {
    auto index = static_cast<int64_t>(position);
    if (role.empty())
      continue;
    if (RecurrentLayer::isState(role))
      states.push_back(index);
    Val real = kind.cell == Cell::Svdf && role == "bias.cell"     ? n.bias(index, 4, 2)
               : role == "input" || RecurrentLayer::isState(role) ? n[index]
                                                                  : n.weights(index);
    addOperand(layer, role, real, n.stored(index));
  }
  if (layer.gridOf("input")) {
    addIntegerGrids(layer, n);
    // The integer kernel applies no activation.
    layer.activation = kind.cell == Cell::Svdf ? Squash::None : layer.activation;
  }
  Vals results = recurrent(layer);
  for (auto [index, next] : llvm::zip(states, llvm::drop_begin(results, layer.numOutputs())))
    n.update(index, next);
  results.truncate(layer.numOutputs());
  return results;
}

} // namespace

void addRecurrent(Lowerings &table) {
  for (const RecurrentOperator &kind : recurrentOperators())
    table.builtin[kind.code] = [&kind](Node &n) { return readLayer(n, kind); };
}

} // namespace lathe::tflite::reading
