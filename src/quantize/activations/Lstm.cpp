#include "quantize/activations/Lstm.h"

#include "ir/build/Build.h"
#include "quantize/weights/Weights.h"

namespace lathe::quant {
namespace {

float peakOf(Val weights) {
  float peak = 0;
  for (float weight : weights.constant().toVector<float>())
    peak = std::max(peak, std::abs(weight));
  return peak;
}

} // namespace

Val quantizedLstm(RecurrentOp op, const Grid &input, const Grid &state, double peakMemory) {
  // Kernels take a power of two for the memory's range, and add biases in 32 bits.
  constexpr double kLeastMemory = 8, kMostMemory = 64;
  constexpr float kMostBias = 0x1p30F;
  constexpr int kInnerValues = 5;
  RecurrentLayer layer = RecurrentLayer::of(op);
  auto label = [&](const std::string &role, const Grid &grid) {
    layer.grids[role] = {Tensor::scalar(DType::F32, grid.scale),
                         Tensor::scalar(grid.dtype, grid.zeroPoint)};
  };
  auto store = [&](const std::string &role, const Grid &grid) {
    label(role, grid);
    Val real = layer[role];
    layer.add(role, grid.dtype == DType::I32 ? cast(round(real / grid.scale), DType::I32)
                                             : grid.store(real));
  };
  for (StringRef gate : RecurrentLayer::gatesOf(Cell::Lstm)) {
    auto role = [&](StringRef part) { return (part + "." + gate).str(); };
    float scale = std::max(channelScale(peakOf(layer[role("weights")])),
                           peakOf(layer[role("bias")]) / kMostBias / input.scale);
    store(role("weights"), {DType::I8, scale, 0});
    store(role("bias"), {DType::I32, scale * input.scale, 0});
    store(role("recurrent"), {DType::I8, channelScale(peakOf(layer[role("recurrent")])), 0});
  }
  double reach = std::exp2(std::ceil(std::log2(std::clamp(peakMemory, kLeastMemory, kMostMemory))));
  store("input", input);
  store("state", state);
  store("memory", {DType::I16, static_cast<float>(reach * 0x1p-15), 0});
  label("output", state);
  for (int inner = 0; inner < kInnerValues; ++inner)
    label(format("inner.{0}", inner), state);
  Val outputs = recurrent(layer).front();
  outputs.getDefiningOp()->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  return state.load(outputs);
}

} // namespace lathe::quant
