#include "formats/ncnn/write/Recurrent.h"

#include "formats/ncnn/Cells.h"
#include "formats/ncnn/write/Routes.h"
#include "ir/rewrite/Fold.h"
#include "passes/loops/Loops.h"
#include "passes/raise/Layers.h"

namespace lathe::ncnn {

static bool hasLayer(mlir::Operation *op) {
  RecurrentLayer layer = RecurrentLayer::of(llvm::cast<RecurrentOp>(op));
  return layer["input"].dim(1) == 1 && !layer.resetsFirst;
}

static void writeRecurrent(RecurrentOp op, Writer &writer) {
  RecurrentLayer layer = RecurrentLayer::of(op);
  const CellLayer &kind = *std::ranges::find(kCellLayers, layer.cell, &CellLayer::cell);
  Tensor bias = layer.joined("bias", kind.gates);
  if (Val inner = layer["recurrent_bias"])
    bias = Tensor::of<float>(join(bias.toVector<float>(), constantValue(inner).toVector<float>()));
  Weight weights[] = {{layer.joined("weights", kind.gates), true},
                      {bias, true},
                      {layer.joined("recurrent", kind.gates), true}};
  Ints sequence = {0, 2}, row = {0, 1};
  SmallVector<Blob> blobs = {writer.blob(layer["input"], sequence)};
  for (StringRef role : kStateRoles)
    if (Val state = layer[role])
      blobs.push_back(writer.blob(state, row));
  Val y = op.getResult(0);
  Params params = {{0, y.shape()[2]}, {1, weights[0].values.size()}, {2, layer.backwards}};
  writer.place(y, writer.add(kind.type, blobs, params, weights), sequence);
  for (Val state : op.getResults().drop_front())
    writer.place(state, writer.addTop(), row);
}

void unrollWithRecurrentLayers(Function function) {
  raiseRecurrentLayers(function, hasLayer);
  unrollAllLoops(function);
}

void addRecurrent(Routes &routes) { routes.add(always<RecurrentOp>, writeRecurrent); }

} // namespace lathe::ncnn
