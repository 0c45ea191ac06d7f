// The accelerator fills the channels up to a multiple of four, and computes on the spare lanes too.
// Sums and products mask those by multiplying with zero, so 0 / 0 in one makes NaN of the result.
#include "formats/tflite/devices/gpu/Routes.h"

namespace lathe::tflite::writer::gpu {
namespace {

using enum schema::BuiltinOperator;

bool isProduct(Code code) {
  return llvm::is_contained({BATCH_MATMUL, CONV_2D, FULLY_CONNECTED, TRANSPOSE_CONV}, code);
}

bool mixesLanes(const Operator &op, const Subgraph &graph) {
  return isProduct(op.code) || (llvm::is_contained({SUM, MEAN, REDUCE_PROD}, op.code) &&
                                graph[op.inputs[1]].data.toVector<int64_t>().back() == 3);
}

/// Whether the spare lanes of the result are finite if those of the computed operands are.
bool keepsFinite(const Operator &op, const Subgraph &graph) {
  if (llvm::is_contained({DIV, EXP, LOG, POW, RSQRT, SQRT, ATAN2, SLICE, STRIDED_SLICE}, op.code))
    return false;
  if (op.code == GATHER || op.code == DEPTHWISE_CONV_2D)
    return true;
  // The accelerator's float16 makes an infinity of these.
  return llvm::none_of(op.inputs, [&](Id id) {
    return id != kAbsent && graph[id].data && graph[id].dtype == DType::F32 &&
           !llvm::all_of(graph[id].data.toVector<float>(),
                         [](float value) { return std::abs(value) <= kLargestHalf; });
  });
}

} // namespace

void clearSpareLanes(Subgraph &graph) {
  llvm::DenseSet<Id> suspects;
  llvm::DenseMap<Id, Id> cleared;
  // The spare lanes of a constant condition are false.
  auto clear = [&](Id id) {
    Slot slot = graph[id];
    Tensor mask = Tensor::scalar(DType::Bool, true).broadcast({1, 1, 1, slot.shape.back()});
    Ids inputs = {graph.addConstant(mask, slot.name + "/lanes"), id,
                  graph.addConstant(Tensor::zeros(DType::F32, 1), "zero")};
    return graph.operators.emplace_back(Operator{SELECT_V2, inputs, {graph.add(slot)}}).outputs[0];
  };
  for (Operator &op : std::exchange(graph.operators, {})) {
    for (Id &id : op.inputs)
      if (suspects.contains(id) && graph[id].shape.back() % 4 != 0 && mixesLanes(op, graph)) {
        if (!cleared.contains(id))
          cleared[id] = clear(id);
        id = cleared[id];
      }
    bool readsSuspect = llvm::any_of(op.inputs, [&](Id id) { return suspects.contains(id); });
    if (graph[op.outputs[0]].dtype == DType::F32 && !isProduct(op.code) &&
        (readsSuspect || !keepsFinite(op, graph)))
      suspects.insert(op.outputs[0]);
    graph.operators.push_back(std::move(op));
  }
}

} // namespace lathe::tflite::writer::gpu
