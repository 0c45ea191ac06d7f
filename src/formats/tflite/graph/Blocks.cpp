#include "formats/tflite/graph/Blocks.h"

#include "formats/tflite/file/Storage.h"
#include "formats/tflite/legalize/Routes.h"
#include "formulas/Levels.h"
#include "ir/rewrite/Fold.h"
#include "ir/rewrite/Rewrite.h"

namespace lathe::tflite::writer {
namespace {

/// XNNPACK's blocks are multiples of this.
constexpr int64_t kBlockUnit = 32;

/// LiteRT's blocks have positive float16 scales and no zero points. What is left of other blocks is
/// a number for each, which is added to all its weights.
struct Blocks {
  /// [rows, columns], and the others [rows, blocks]. `offsets` is null if all are zero.
  Val levels, scales, offsets;
};

Tensor computed(Val x) {
  Tensor values = constantValue(x);
  LATHE_REQUIRE(values, "its weights take too long to rearrange");
  return values;
}

/// A level from -8 to 7 leaves the high half of this sum empty.
bool hasFourBits(const Tensor &levels) {
  uint8_t sums = 0;
  levels.streamBytes([&](StringRef bytes) {
    for (char level : bytes)
      sums |= level + 8;
  });
  return sums <= 0xF;
}

std::optional<Blocks> blocksOf(Val weights) {
  auto flat = weights.getDefiningOp<ReshapeOp>();
  auto op = flat ? flat.getInput().getDefiningOp<DequantizeOp>() : DequantizeOp();
  if (!op || weights.rank() != 2 || !Val(op.getZeroPoint()).constant())
    return std::nullopt;
  Val levels = op.getInput(), scales = op.getScale();
  IntsRef shape = levels.shape();
  if (!levels.constant() || !scales.constant() || levels.dtype() != DType::I8 ||
      shape.size() != 3 || elementCount(shape) == 0 || shape[0] != weights.shape()[0] ||
      shape[2] % kBlockUnit != 0 || scales.shape() != IntsRef{shape[0], shape[1], 1})
    return std::nullopt;
  auto anywhere = [](Val holds) {
    return llvm::is_contained(computed(holds).toVector<uint8_t>(), 1);
  };
  Val halves = cast(abs(scales), DType::F16), zero = cast(op.getZeroPoint(), DType::F32);
  Val most = reduce(Combiner::Max, abs(scales), {1, 2}, true);
  if (!hasFourBits(levels.constant()) ||
      anywhere(~lessEqual(abs(cast(halves, DType::F32) - abs(scales)), most * 0x1p-10)))
    return std::nullopt;
  // s l = |s| ~l + |s| for a negative s.
  Val isNegative = less(scales, 0), offsets = select(isNegative, zero + 1, zero) * -scales;
  if (anywhere(isNegative | equal(halves, 0))) {
    levels = select(equal(halves, 0), 0, select(isNegative, ~levels, levels));
    halves = select(equal(halves, 0), 1, halves);
  }
  auto stored = [](Val x, IntsRef sizes) { return constant(computed(x).reshape(sizes)); };
  return Blocks{stored(levels, weights.shape()), stored(halves, shape.drop_back()),
                anywhere(notEqual(offsets, 0)) ? stored(offsets, shape.drop_back()) : Val()};
}

Replacement selectKernel(mlir::Operation *op) {
  if (auto layer = dyn_cast<DenseOp>(op)) {
    bool mayRound = roundsInputsOfBlocks(op->getParentOfType<mlir::ModuleOp>());
    auto blocks = mayRound ? blocksOf(layer.getWeights()) : std::nullopt;
    if (!blocks)
      return {};
    auto [levels, scales, offsets] = *blocks;
    Val x = layer.getInput(), y = layer.getResult(), bias = layer.getBias();
    Val rows = reshape(x, {x.sizes().sub(0, x.rank() - 1).product(), x.size(-1)});
    Vals operands = bias ? Vals{rows, levels, bias, scales} : Vals{rows, levels, scales};
    Val product =
        builtin(Code::FULLY_CONNECTED, operands, Spec(DType::F32, {rows.dim(0), y.dim(-1)}))[0];
    if (offsets) {
      Val split = reshape(rows, {rows.size(0), scales.size(1), levels.size(1) / scales.size(1)});
      product = product + dense(reduce(Combiner::Sum, split, 2), offsets);
    }
    return reshape(product, x.sizes().with(x.rank() - 1, y.shape().back()));
  }
  auto lookup = dyn_cast<GatherOp>(op);
  auto blocks = lookup && lookup.getAxis() == 0 ? blocksOf(lookup.getInput()) : std::nullopt;
  if (!blocks)
    return {};
  auto [levels, scales, offsets] = *blocks;
  Val ids = lookup.getIndices(), list = reshape(cast(ids, DType::I32), {ids.sizes().product()});
  Val rows = builtin(Code::EMBEDDING_LOOKUP, {list, levels, scales},
                     Spec(DType::F32, {list.dim(0), levels.dim(1)}))[0];
  if (offsets)
    rows = reshape(rows, {list.size(0), scales.size(1), levels.size(1) / scales.size(1)}) +
           expandAxes(gather(offsets, list), 2);
  return reshape(rows, join(ids.sizes(), Sizes{levels.size(1)}));
}

} // namespace

void selectBlockKernels(mlir::ModuleOp program) { rewrite(program, selectKernel); }

void packWidenedBlocks(Subgraph &graph) {
  for (Operator &op : graph.operators) {
    if (op.code != Code::CAST || graph[op.outputs[0]].dtype != DType::F32)
      continue;
    Slot levels = graph[op.inputs[0]];
    if (!levels.data || levels.dtype != DType::I8 || levels.shape.size() != 3 ||
        !hasFourBits(levels.data))
      continue;
    levels.data = packed(levels.data, 4);
    levels.packedAs = schema::TensorType::INT4;
    levels.quantization = {{1}, {0}};
    op = {Code::DEQUANTIZE, {graph.add(std::move(levels))}, op.outputs};
    op.version = 6;
  }
  graph.prune();
}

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
    // Scales belong to a tensor, so layers with the same levels may need one each.
    if (Slot levels = graph[op.inputs[1]]; levels.blockScales == kAbsent)
      graph[op.inputs[1]].data = packed(levels.data, 4);
    else if (levels.blockScales != scales)
      op.inputs[1] = graph.add(std::move(levels));
    graph[op.inputs[1]].blockScales = scales;
  }
}

} // namespace lathe::tflite::writer
