#include "tflite/write/Blocks.h"

#include "ir/Rewrite.h"
#include "tflite/write/Routes.h"

namespace lathe::tflite::writer {
namespace {

/// XNNPACK's blocks are multiples of this.
constexpr int64_t kBlockUnit = 32;

/// The levels [rows, columns] and the float16 scales [rows, blocks], or nothing.
Vals blocksOf(Val weights) {
  auto flat = weights.getDefiningOp<ReshapeOp>();
  auto op = flat ? flat.getInput().getDefiningOp<DequantizeOp>() : DequantizeOp();
  if (!op || weights.rank() != 2 || Val(op.getZeroPoint()).splat() != 0.0)
    return {};
  Tensor levels = Val(op.getInput()).constant(), scales = Val(op.getScale()).constant();
  if (!levels || !scales || levels.dtype() != DType::I8 || levels.rank() != 3 ||
      levels.dim(0) != weights.shape()[0] || levels.dim(2) % kBlockUnit != 0 ||
      scales.shape() != IntsRef{levels.dim(0), levels.dim(1), 1})
    return {};
  auto isHalf = [](float x) { return x > 0 && static_cast<float>(static_cast<Float16>(x)) == x; };
  if (!llvm::all_of(scales.toVector<float>(), isHalf) ||
      !llvm::all_of(levels.dense().values<int8_t>(), llvm::isInt<4>))
    return {};
  return {constant(levels.reshape(weights.shape())),
          constant(scales.cast(DType::F16).reshape(scales.shape().drop_back()))};
}

Replacement selectKernel(mlir::Operation *op) {
  if (auto layer = dyn_cast<DenseOp>(op)) {
    Vals blocks = blocksOf(layer.getWeights());
    if (blocks.empty())
      return {};
    Val x = layer.getInput(), y = layer.getResult(), bias = layer.getBias();
    Val rows = reshape(x, {x.sizes().sub(0, x.rank() - 1).product(), x.size(-1)});
    Val product =
        builtin(Code::FULLY_CONNECTED,
                {rows, blocks[0], bias ? bias : zeros(DType::F32, {y.shape().back()}), blocks[1]},
                Spec(DType::F32, {rows.dim(0), y.dim(-1)}))[0];
    return reshape(product, x.sizes().with(x.rank() - 1, y.shape().back()));
  }
  auto lookup = dyn_cast<GatherOp>(op);
  Vals blocks = lookup && lookup.getAxis() == 0 ? blocksOf(lookup.getInput()) : Vals();
  if (blocks.empty())
    return {};
  Val ids = lookup.getIndices(), list = reshape(cast(ids, DType::I32), {ids.sizes().product()});
  Val rows = builtin(Code::EMBEDDING_LOOKUP, {list, blocks[0], blocks[1]},
                     Spec(DType::F32, {list.dim(0), blocks[0].dim(1)}))[0];
  Sizes shape = ids.sizes();
  shape.push_back(blocks[0].size(1));
  return reshape(rows, shape);
}

/// Two levels to a byte, the first in the low half.
Tensor packed(const Tensor &levels) {
  return Tensor::deferred(DType::U8, levels.size() / 2, levels, [](ArrayRef<Tensor> sources) {
    Tensor dense = sources[0].dense(), bytes = Tensor::empty(DType::U8, dense.size() / 2);
    ArrayRef<int8_t> all = dense.values<int8_t>();
    for (auto [i, byte] : llvm::enumerate(bytes.values<uint8_t>()))
      byte = (all[2 * i] & 0xF) | (all[2 * i + 1] & 0xF) << 4;
    return bytes;
  });
}

} // namespace

void selectBlockKernels(mlir::ModuleOp program) { rewrite(program, selectKernel); }

void packBlocks(Subgraph &graph) {
  for (Operator &op : graph.operators) {
    bool isDense = op.code == Code::FULLY_CONNECTED && op.inputs.size() == 4;
    if (!isDense && op.code != Code::EMBEDDING_LOOKUP)
      continue;
    op.version = isDense ? 12 : 4;
    if (isDense)
      op.options = optionsOf(schema::CreateFullyConnectedOptions, &Operator::activation,
                             schema::FullyConnectedOptionsWeightsFormat::DEFAULT, false, true,
                             schema::TensorType::FLOAT32,
                             flatbuffers::Offset<flatbuffers::Vector<uint8_t>>());
    Id scales = op.inputs.pop_back_val();
    Slot &levels = graph[op.inputs[1]];
    if (levels.blockScales == kAbsent) {
      levels.data = packed(levels.data);
      levels.blockScales = scales;
    }
  }
}

} // namespace lathe::tflite::writer
