#include "formats/tflite/graph/Blocks.h"

#include "formats/tflite/file/Storage.h"
#include "formats/tflite/legalize/Routes.h"
#include "ir/rewrite/Rewrite.h"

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
      levels.size() == 0 || levels.dim(0) != weights.shape()[0] ||
      levels.dim(2) % kBlockUnit != 0 || scales.shape() != IntsRef{levels.dim(0), levels.dim(1), 1})
    return {};
  Tensor halves = scales.cast(DType::F16);
  Tensor real = scales.cast(DType::F32).dense(), stored = levels.dense();
  // A level from -8 to 7 leaves the high half of this sum empty.
  uint8_t sums = 0;
  for (int8_t level : stored.values<int8_t>())
    sums |= level + 8;
  if (sums > 0xF || halves.cast(DType::F32).dense().bytes() != real.bytes() ||
      !llvm::all_of(real.values<float>(), [](float x) { return x > 0; }))
    return {};
  return {constant(levels.reshape(weights.shape())),
          constant(halves.reshape(scales.shape().drop_back()))};
}

Replacement selectKernel(mlir::Operation *op) {
  if (auto layer = dyn_cast<DenseOp>(op)) {
    Vals blocks = blocksOf(layer.getWeights());
    if (blocks.empty())
      return {};
    Val x = layer.getInput(), y = layer.getResult(), bias = layer.getBias();
    Val rows = reshape(x, {x.sizes().sub(0, x.rank() - 1).product(), x.size(-1)});
    Vals operands =
        bias ? Vals{rows, blocks[0], bias, blocks[1]} : Vals{rows, blocks[0], blocks[1]};
    Val product =
        builtin(Code::FULLY_CONNECTED, operands, Spec(DType::F32, {rows.dim(0), y.dim(-1)}))[0];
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

} // namespace

void selectBlockKernels(mlir::ModuleOp program) { rewrite(program, selectKernel); }

void packBlocks(Subgraph &graph) {
  for (Operator &op : graph.operators) {
    bool isDense = op.code == Code::FULLY_CONNECTED && op.inputs.back() != kAbsent &&
                   graph[op.inputs.back()].dtype == DType::F16;
    if (!isDense && op.code != Code::EMBEDDING_LOOKUP)
      continue;
    // Runtimes that know only lower versions would read the blocks wrongly.
    op.version = isDense ? 14 : 5;
    if (isDense)
      op.options = optionsOf(schema::CreateFullyConnectedOptions, &Operator::activation,
                             schema::FullyConnectedOptionsWeightsFormat::DEFAULT, false, true,
                             schema::TensorType::FLOAT32,
                             flatbuffers::Offset<flatbuffers::Vector<uint8_t>>());
    Id scales = op.inputs.pop_back_val();
    if (isDense)
      op.inputs.resize(3, kAbsent);
    Slot &levels = graph[op.inputs[1]];
    if (levels.blockScales == kAbsent) {
      levels.data = packed(levels.data, 4);
      levels.blockScales = scales;
    }
  }
}

} // namespace lathe::tflite::writer
