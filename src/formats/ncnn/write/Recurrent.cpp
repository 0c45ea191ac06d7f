#include "formats/ncnn/write/Recurrent.h"

#include "formats/ncnn/write/Cells.h"
#include "formats/ncnn/write/Routes.h"
#include "ir/rewrite/Rewrite.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "passes/loops/Loops.h"
#include "passes/loops/Rehearsal.h"
#include "support/Names.h"

namespace lathe::ncnn {
namespace {

bool isRecurrent(CustomOp op) {
  return op && (op.getKind() == kLstm || op.getKind() == kGru) &&
         isa<mlir::ArrayAttr>(op.getOptions());
}

/// The size of the outermost axis that is not 1, if that is the only one in `axes`. Otherwise 0.
int64_t outermostSize(Val x, IntsRef axes) {
  Ints solid = solidAxes(x);
  return !solid.empty() && solidAxes(x, axes) == Ints{solid[0]} ? x.shape()[solid[0]] : 0;
}

/// What `x` is the reversal of, in `steps` equal parts. Otherwise null.
Val unreversed(Val x, int64_t steps) {
  auto op = unshaped(x).getDefiningOp<ReverseOp>();
  bool isReversal = op && x.isStatic() && outermostSize(op.getInput(), op.getAxes()) == steps;
  return isReversal ? reshape(op.getInput(), x.sizes()) : Val();
}

/// The tensor that `parts` are all the outermost slices of, in order, in the shape `shape`.
Val rejoined(ArrayRef<Val> parts, const Sizes &shape) {
  Val whole;
  for (auto [index, part] : llvm::enumerate(parts)) {
    auto cut = unshaped(part).getDefiningOp<SliceOp>();
    if (!cut || (whole && cut.getInput() != whole))
      return {};
    whole = cut.getInput();
    if (!whole.isStatic() || solidAxes(whole).empty())
      return {};
    int64_t axis = solidAxes(whole).front();
    Ints starts(whole.rank()), sizes(whole.shape());
    starts[axis] = static_cast<int64_t>(index);
    if (std::exchange(sizes[axis], 1) != parts.size() || Val(cut.getStarts()).ints() != starts ||
        Val(cut.getResult()).shape() != IntsRef(sizes))
      return {};
  }
  return reshape(whole, shape);
}

Replacement undoUnrolling(mlir::Operation *op) {
  Val y = op->getNumResults() == 1 ? op->getResult(0) : Val();
  if (auto joined = dyn_cast<ConcatOp>(op); joined && outermostSize(y, joined.getAxis()))
    return rejoined(Vals(joined.getInputs()), y.sizes());
  if (auto reversed = dyn_cast<ReverseOp>(op); reversed && outermostSize(y, reversed.getAxes()))
    return unreversed(reversed.getInput(), outermostSize(y, reversed.getAxes()));
  return {};
}

/// The step that takes its state from `step`. Only the last one's memory can be seen from outside.
CustomOp nextStep(CustomOp step) {
  for (mlir::Operation *user : step.getResult(1).getUsers()) {
    auto next = dyn_cast<CustomOp>(user);
    if (next && next.getOptions() == step.getOptions() &&
        llvm::equal(next.getInputs().drop_front(), step.getResults().drop_front()) &&
        (step.getKind() == kGru || step.getResult(2).hasOneUse()))
      return next;
  }
  return nullptr;
}

void joinSteps(MutableArrayRef<CustomOp> steps) {
  Emitter emitter(steps.back());
  int64_t count = std::ssize(steps);
  Vals rows(llvm::map_to_vector(steps, [](CustomOp step) { return Val(step.getOperand(0)); }));
  Val input = rejoined(rows, {count, rows[0].size(1)});
  input = input ? input : concat(rows, 0);
  Val forwards = unreversed(input, count);

  SmallVector<mlir::Attribute> options(
      llvm::cast<mlir::ArrayAttr>(steps[0].getOptions()).getValue());
  options.back() = emitter.builder.getBoolAttr(static_cast<bool>(forwards));
  Vals operands(steps[0].getInputs());
  operands.front() = forwards ? forwards : input;
  Specs specs(operands.size(), operands[1].spec());
  specs.front().shape.front() = count;
  Vals results = custom(steps[0].getKind(), operands, specs, emitter.builder.getArrayAttr(options));
  Val outputs = forwards ? reverse(results[0], 0) : results[0];
  if (steps[0].getKind() == kLstm)
    steps.back().getResult(2).replaceAllUsesWith(results[2]);
  for (auto [index, step] : llvm::enumerate(steps))
    step.getResult(1).replaceAllUsesWith(sliceAxis(outputs, 0, index, 1));
  for (CustomOp step : llvm::reverse(steps))
    step.erase();
}

void writeRecurrent(CustomOp op, Writer &writer) {
  auto options = llvm::cast<mlir::ArrayAttr>(op.getOptions()).getValue();
  auto weights = llvm::map_to_vector(
      options.drop_back(), [](mlir::Attribute values) { return Weight{toTensor(values), true}; });
  Ints layout = {0, 1};
  auto blobs = llvm::map_to_vector(op.getInputs(), [&](Val x) { return writer.blob(x, layout); });
  Params params = {{0, Val(op.getResult(0)).shape()[1]},
                   {1, weights[0].values.size()},
                   {2, llvm::cast<mlir::BoolAttr>(options.back()).getValue()}};
  writer.place(op.getResult(0), writer.add(op.getKind(), blobs, params, weights), layout);
  writer.net.layers.back().needs.multiplications =
      static_cast<double>(Val(op.getResult(0)).shape()[0] *
                          (weights.front().values.size() + weights.back().values.size()));
  for (Val state : op.getResults().drop_front())
    writer.place(state, writer.addTop(), layout);
}

} // namespace

void unrollWithRecurrentLayers(Function function) {
  function.walk([](CustomOp op) {
    LATHE_REQUIRE(!isRecurrent(op), "ncnn has no custom op {0}", quoted(op.getKind()));
  });
  for (WhileOp loop : function.getOps<WhileOp>())
    if (tripCount(loop))
      raiseCells(loop);
  eraseDeadOps(function);
  unrollAllLoops(function);
  eraseDeadOps(function);

  llvm::DenseSet<mlir::Operation *> taken;
  SmallVector<SmallVector<CustomOp>> runs;
  for (CustomOp first : function.getOps<CustomOp>())
    if (isRecurrent(first) && !taken.contains(first)) {
      runs.emplace_back();
      for (CustomOp step = first; step && taken.insert(step).second; step = nextStep(step))
        runs.back().push_back(step);
    }
  for (SmallVector<CustomOp> &run : runs)
    joinSteps(run);
  mlir::sortTopologically(&function.front());
  rewrite(function, undoUnrolling);
}

void addRecurrent(Routes &routes) {
  routes.add(+[](CustomOp op) { return legalIf(isRecurrent(op)); }, writeRecurrent);
}

} // namespace lathe::ncnn
