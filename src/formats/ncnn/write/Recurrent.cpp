#include "formats/ncnn/write/Recurrent.h"

#include "formats/ncnn/Cells.h"
#include "formats/ncnn/write/Routes.h"
#include "ir/rewrite/Fold.h"
#include "passes/loops/Loops.h"
#include "passes/loops/ReplaceEach.h"
#include "passes/loops/Sequences.h"
#include "passes/raise/Layers.h"

namespace lathe::ncnn {

bool mayBeRecurrentLayer(mlir::Operation *op) {
  if (!isa<RecurrentOp>(op))
    return false;
  RecurrentLayer layer = RecurrentLayer::of(llvm::cast<RecurrentOp>(op));
  return layer.isPlain() && layer.timeAxis && !layer.resetsFirst && !layer.merged &&
         !layer["lengths"] && layer["input"].dtype() == DType::F32 &&
         llvm::all_of(layer.operands, [](const auto &one) {
           return one.first == "input" || RecurrentLayer::isState(one.first) ||
                  constantValue(one.second);
         });
}

static bool hasLayer(mlir::Operation *op) {
  RecurrentLayer layer = RecurrentLayer::of(llvm::cast<RecurrentOp>(op));
  return mayBeRecurrentLayer(op) && layer["input"].dim(1 - *layer.timeAxis) == 1;
}

static Replacement splitDirections(RecurrentOp op) {
  RecurrentLayer both = RecurrentLayer::of(op), forwards = both, backwards = both;
  if (!both.isBidirectional())
    return {};
  llvm::erase_if(forwards.operands,
                 [](const auto &one) { return one.first.starts_with(kBackward); });
  backwards.operands = {{"input", both["input"]}};
  backwards.backwards = true;
  for (StringRef role : llvm::make_first_range(both.operands))
    if (role.starts_with(kBackward))
      backwards.add(role.drop_front(kBackward.size()), both[role]);
  Vals ways[] = {recurrent(forwards), recurrent(backwards)}, results = {ways[0][0], ways[1][0]};
  size_t taken[] = {0, 0};
  for (StringRef role : llvm::make_first_range(both.operands))
    if (size_t way = role.starts_with(kBackward); RecurrentLayer::isState(role))
      results.push_back(ways[way][++taken[way]]);
  return results;
}

static void writeRecurrent(RecurrentOp op, Writer &writer) {
  RecurrentLayer layer = RecurrentLayer::of(op);
  const CellLayer &kind = *std::ranges::find(kCellLayers, layer.cell, &CellLayer::cell);
  Tensor bias = layer.joined("bias", kind.gates);
  if (Val inner = layer["recurrent_bias"]; layer.cell == Cell::Gru) {
    Tensor last = inner ? constantValue(inner) : Tensor::zeros(DType::F32, bias.size() / 3);
    bias = Tensor::of<float>(join(bias.toVector<float>(), last.toVector<float>()));
  }
  Weight weights[] = {{layer.joined("weights", kind.gates), true},
                      {bias, true},
                      {layer.joined("recurrent", kind.gates), true}};
  Ints sequence = {*layer.timeAxis, 2}, row = {0, 1};
  SmallVector<Blob> blobs = {writer.blob(layer["input"], sequence)};
  for (StringRef role : kStateRoles)
    if (Val state = layer[role])
      blobs.push_back(writer.blob(state, row));
  Val y = op.getResult(0);
  Params params = {{0, y.shape()[2]}, {1, weights[0].values.size()}, {2, layer.backwards}};
  writer.place(y, writer.add(kind.type, blobs, params, weights), sequence);
  Vals states(op.getResults().drop_front());
  // The results have the order of the operands, and the layer gives its state first.
  auto first = llvm::find_if(layer.operands,
                             [](const auto &one) { return RecurrentLayer::isState(one.first); });
  if (first->first != kStateRoles[0])
    std::ranges::reverse(states);
  for (Val state : states)
    writer.place(state, writer.addTop(), row);
}

void unrollWithRecurrentLayers(Function function) {
  expandComposites(function, hasLayer);
  replaceEach(function, splitDirections);
  raiseRecurrentLayers(function, hasLayer);
  batchLoopSteps(function);
  unrollAllLoops(function);
}

void addRecurrent(Routes &routes) { routes.add(always<RecurrentOp>, writeRecurrent); }

} // namespace lathe::ncnn
