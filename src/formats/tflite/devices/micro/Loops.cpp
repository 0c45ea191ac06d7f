#include "formats/tflite/devices/micro/Loops.h"

#include "formats/tflite/graph/Recurrent.h"
#include "passes/ProgramPass.h"
#include "passes/loops/Loops.h"
#include "passes/loops/ReplaceEach.h"
#include "passes/loops/Sequences.h"
#include "passes/raise/Layers.h"

namespace lathe::tflite::writer::micro {
namespace {

bool isTextbookLstm(RecurrentLayer layer) {
  auto isFixed = [](const auto &operand) {
    return operand.first == "input" || RecurrentLayer::isState(operand.first) ||
           operand.second.constant();
  };
  layer.memoryClip = 0;
  layer.grids.clear();
  return layer.cell == Cell::Lstm && layer.timeAxis && layer.isPlain() && !layer["lengths"] &&
         llvm::all_of(layer.operands, isFixed);
}

/// Whether the state starts from zero, and the last memory is dropped.
bool keepsNothing(RecurrentOp op, const RecurrentLayer &layer) {
  int64_t result = layer.numOutputs();
  for (const auto &[role, x] : layer.operands)
    if (RecurrentLayer::isState(role))
      if (Val next = op.getResult(result++);
          x.splat() != 0.0 || (StringRef(role).ends_with("memory") && !next.use_empty()))
        return false;
  return layer.grids.empty() && layer["input"].dtype() == DType::F32;
}

/// The outputs of one direction, in the order of its steps.
Val runForwards(const RecurrentLayer &layer, StringRef own, bool backwards) {
  RecurrentLayer one = {
      .cell = Cell::Lstm, .timeAxis = layer.timeAxis, .memoryClip = layer.memoryClip};
  Val x = backwards ? reverse(layer["input"], *layer.timeAxis) : layer["input"];
  // One sample has the same bytes either way, and models have the batch first.
  bool isTurned = layer.timeAxis == 0 && x.dim(1) == 1;
  one.timeAxis = isTurned ? 1 : layer.timeAxis;
  one.add("input", isTurned ? reshape(x, {1, x.size(0), x.size(2)}) : x);
  for (StringRef gate : RecurrentLayer::gatesOf(Cell::Lstm)) {
    for (StringRef part : {"weights.", "recurrent."})
      one.add(part + gate, layer[own + part + gate]);
    Val bias = layer[own + "bias." + gate];
    one.add("bias." + gate, bias ? bias : zeros(DType::F32, {layer[own + "memory"].size(1)}));
  }
  for (StringRef role : kStateRoles)
    one.add(role, layer[own + role]);
  Val y = recurrent(one).front();
  return isTurned ? reshape(y, {y.size(1), 1, y.size(2)}) : y;
}

/// An LSTM as layers that go forwards and give only their outputs.
Replacement simplifyLstm(RecurrentOp op) {
  RecurrentLayer layer = RecurrentLayer::of(op);
  if (!isTextbookLstm(layer) || !keepsNothing(op, layer))
    return {};
  Vals results;
  llvm::StringMap<Val> lasts;
  for (StringRef own : {StringRef(), kBackward}) {
    if (!layer[own + "state"])
      continue;
    bool backwards = layer.backwards || own == kBackward;
    Val y = runForwards(layer, own, backwards);
    lasts[(own + "state").str()] = pickAt(y, *layer.timeAxis, y.size(*layer.timeAxis) - 1);
    results.push_back(backwards ? reverse(y, *layer.timeAxis) : y);
  }
  if (layer.merged)
    results = concat(results, -1);
  for (const auto &[role, x] : layer.operands)
    if (RecurrentLayer::isState(role))
      results.push_back(lasts.contains(role) ? lasts[role] : x);
  return results;
}

/// A loop that reads the rows of a product computes each as it needs it.
Replacement sinkProduct(GatherOp row) {
  auto all = row.getInput().getDefiningOp<DenseOp>();
  if (!all || !all->hasOneUse() || all->getBlock() == row->getBlock() || row.getAxis() != 0 ||
      Val(row.getIndices()).rank() != 0 || Val(all.getInput()).rank() < 2)
    return {};
  return dense(gather(all.getInput(), row.getIndices()), all.getWeights(), all.getBias());
}

void fuseLstms(mlir::Operation *root, bool isQuantized) {
  auto isWanted = [&](mlir::Operation *op) {
    return isa<RecurrentOp>(op) && hasKernel(llvm::cast<RecurrentOp>(op), isQuantized);
  };
  raiseRecurrentLayers(root, isWanted);
  eraseDeadOps(root);
  replaceEach(root, simplifyLstm);
  root->walk([](RecurrentOp op) {
    if (RecurrentLayer layer = RecurrentLayer::of(op);
        isTextbookLstm(layer) && keepsNothing(op, layer))
      startAnew(op);
  });
  llvm::DenseSet<mlir::Operation *> fused = findInPlaceState(llvm::cast<mlir::ModuleOp>(root));
  expandComposites(root, [&](mlir::Operation *op) {
    return !isa<RecurrentOp>(op) || (fused.contains(op) && isWanted(op));
  });
}

} // namespace

bool hasKernel(RecurrentOp op, bool isQuantized) {
  RecurrentLayer layer = RecurrentLayer::of(op);
  bool isHybrid = !layer.gridOf("input") && layer.gridOf("weights.cell");
  // With an offline plan, the interpreter finds the variable tensors of the first subgraph only.
  if (isHybrid || !isa<Function>(op->getParentOp()) || !layer["input"].isStatic() ||
      llvm::is_contained(layer["input"].shape(), 0))
    return false;
  if (isTextbookLstm(layer) && keepsNothing(op, layer))
    return true;
  return !isQuantized &&
         (layer.cell == Cell::Svdf || (isTextbookLstm(layer) && !layer.isBidirectional()));
}

void buildOptimizerForMemory(mlir::OpPassManager &passes, bool isQuantized, bool fusesLstms) {
  buildOptimizerThatSavesWork(passes, !isQuantized, /*unrolls=*/false);
  passes.addPass(createProgramPass("fit-loops", "Gives loops the forms that take the least memory",
                                   [=](mlir::Operation *root) {
                                     if (fusesLstms)
                                       fuseLstms(root, isQuantized);
                                     replaceEach(root, sinkProduct);
                                     unrollStackedLayers(root);
                                     unrollChangingLoops(root);
                                     groupQueryHeads(root);
                                   }));
  buildOptimizerThatSavesWork(passes, !isQuantized, /*unrolls=*/false);
}

} // namespace lathe::tflite::writer::micro
