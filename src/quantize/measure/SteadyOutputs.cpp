#include "quantize/measure/SteadyOutputs.h"

#include "ir/analysis/Contains.h"
#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"

namespace lathe::quant {
namespace {

/// The choices of a function, and what is judged in their place.
class Cut {
public:
  explicit Cut(Function function) {
    llvm::DenseSet<mlir::Value> random;
    for (mlir::Operation &op : function.front().without_terminator()) {
      bool isRandom = op.getNumRegions() > 0 && contains<RandomOp>(&op);
      op.walk([&](mlir::Operation *inner) {
        for (mlir::Value x : inner->getOperands())
          isRandom |= random.contains(x);
      });
      if (isRandom)
        random.insert_range(op.getResults());
      else if (isa<RandomOp>(op))
        choices.append(Vals(op.getResults()));
      else if (op.hasTrait<Orders>() || op.hasTrait<SizesFromData>())
        addChooser(&op);
    }
    for (auto [port, y] : llvm::zip(outputsOf(function), function.front().back().getOperands()))
      if (!random.contains(y))
        judge(port.name, y);
  }

  void judge(std::string name, Val value) {
    names.push_back(std::move(name));
    judged.push_back(value);
  }

  std::vector<std::string> names;
  Vals judged, choices;

private:
  /// An offset that all scores share, or a mask far below the best, would hide that their order is
  /// lost.
  void judgeOrder(mlir::Operation *op, Combiner combiner, int64_t axis) {
    Val scores = op->getOperand(0);
    if (!isFloat(scores.dtype()))
      return;
    Emitter before(op);
    Val best = reduce(combiner, scores, {axis}, /*keepAxes=*/true);
    for (Val part : {best, scores - best})
      judge(sourceName(scores.getLoc()), part);
  }

  void addChooser(mlir::Operation *op) {
    followed.insert(op);
    // Sorted values change no more than the scores do.
    choices.append(Vals(op->getResults().drop_front(isa<SortOp, TopKOp>(op) ? 1 : 0)));
    llvm::TypeSwitch<mlir::Operation *>(op)
        .Case([&](ArgReduceOp best) { judgeOrder(op, best.getCombiner(), best.getAxis()); })
        .Case([&](SortOp sort) {
          judgeOrder(op, sort.getDescending() ? Combiner::Max : Combiner::Min, sort.getAxis());
        })
        .Case([&](TopKOp top) { judgeOrder(op, Combiner::Max, Val(top.getInput()).rank() - 1); });
    // Masks and keys for sorting are made from scores too.
    for (Vals work(op->getOperands()); !work.empty();) {
      Val x = work.pop_back_val();
      auto source = x.getDefiningOp<Computation>();
      if (isFloat(x.dtype())) {
        judge(sourceName(x.getLoc()), x);
      } else if (source && !isa<ShapeOp>(source) && followed.insert(source).second) {
        Vals operands(source->getOperands());
        if (llvm::any_of(operands, [](Val operand) { return isFloat(operand.dtype()); }))
          choices.push_back(x);
        work.append(operands);
      }
    }
  }

  llvm::DenseSet<mlir::Operation *> followed;
};

} // namespace

SteadyProgram withSteadyOutputs(mlir::ModuleOp program, Choices choices) {
  SteadyProgram steady{program.clone(), {}};
  for (Function function : steady.program->getOps<Function>()) {
    Cut cut(function);
    steady.choices.push_back(cut.choices.size());
    if (choices == Choices::Made)
      for (Val choice : cut.choices)
        cut.judge(sourceName(choice.getLoc()), choice);
    setOutputs(function, cut.names, cut.judged);
    if (choices == Choices::Given)
      for (Val choice : cut.choices)
        choice.replaceAllUsesWith(addInputs(function, Port{"choice", choice.spec()}).front());
  }
  eraseDeadOps(*steady.program);
  return steady;
}

} // namespace lathe::quant
