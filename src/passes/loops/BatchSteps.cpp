// One product over many rows reads its weights once, where a product for each row reads them each
// time. So what does not depend on a loop's state is done before it, and what the state does not
// depend on is done after it.
#include "ir/rewrite/Rewrite.h"
#include "passes/loops/Batched.h"
#include "passes/loops/CountedLoop.h"
#include "passes/loops/Sequences.h"

namespace lathe {
namespace {

/// A tensor is kept for all steps only if its rows are short, or if it is small as a whole.
constexpr int64_t kMaxRowElements = 4 << 10, kMaxWholeElements = 1 << 20;

class StepBatcher {
public:
  explicit StepBatcher(CountedLoop &counted) : counted(counted) {}

  Vals run() {
    findEarlyOps();
    emitEarlyOps();
    Vals state = counted.firstState(), wanted = counted.nextState(), blanks;
    SmallVector<Output> outputs;
    for (const CountedLoop::Stack &stack : counted.stacks) {
      const Output &output = outputs.emplace_back(outputOf(stack));
      if (isEarly(output.kept))
        continue;
      wanted.push_back(output.kept);
      blanks.push_back(counted.blankFor({counted.count}, output.kept));
    }
    Vals ends = stackingLoop(counted.count, state, blanks, [&](Val index, ArrayRef<Val> now) {
      return counted.emitStep(index, now, wanted, [&](Val x) {
        return isReadInLoop(x) ? gather(sequences[x], index) : Val();
      });
    });
    ArrayRef<Val> filled = ArrayRef<Val>(ends).drop_front(state.size());
    Vals stacked;
    for (const Output &output : outputs) {
      if (!isEarly(output.kept))
        sequences[output.kept] = reshape(filled.consume_front(), shapeFor(output.kept));
      for (mlir::Operation *op : output.lateOps)
        emitForAllSteps(op);
      stacked.push_back(
          sequences[output.lateOps.empty() ? output.kept : output.lateOps.back()->getResult(0)]);
    }
    return counted.results(ends, stacked);
  }

private:
  /// The loop stacks `kept`, and `lateOps` make the stack's rows of it.
  struct Output {
    Val kept;
    SmallVector<mlir::Operation *> lateOps;
  };

  bool isEarly(Val x) const { return early.contains(x); }
  bool needsState(Val x) const { return !isEarly(x) && !counted.isOuter(x); }
  Sizes shapeFor(Val x) const { return join(Sizes{counted.count}, counted.sizesOf(x.dims())); }

  bool canKeep(Val x) const {
    int64_t elements = leastElements(x);
    return counted.knows(x.dims()) &&
           (elements <= kMaxRowElements ||
            (counted.count.isStatic() && elements <= kMaxWholeElements / counted.count.value()));
  }

  /// Convolutions, pools, mirrored pads and reversals can fail or crash on no rows.
  bool canMoveOut(mlir::Operation *op) const {
    if (counted.mayHaveNoSteps() && (op->hasTrait<OnImages>() || isa<PadOp, ReverseOp>(op)))
      return false;
    return canBatch(op, [&](Val x) { return !counted.isOuter(x); }) && canKeep(op->getResult(0));
  }

  /// [x, h] W + b = (x W1 + b) + h W2
  Val splitProduct(DenseOp op) const {
    auto joined = op.getInput().getDefiningOp<ConcatOp>();
    Val weights = op.getWeights(), bias = op.getBias();
    if (!joined || joined.getAxis() != Val(op.getInput()).rank() - 1 || !weights.constant() ||
        (bias && !counted.isOuter(bias)) || !canKeep(op.getResult()))
      return {};
    Vals parts(joined.getInputs());
    auto kindOfPart = [&](Val x) { return needsState(x); };
    const Val *border = std::ranges::find(parts, !needsState(parts[0]), kindOfPart);
    ArrayRef<Val> front(parts.begin(), border), back(border, parts.end());
    if (back.empty() || !llvm::all_equal(llvm::map_range(back, kindOfPart)) ||
        llvm::none_of(parts, [&](Val x) { return isEarly(x); }) ||
        llvm::any_of(parts, [](Val x) { return x.shape().back() == kUnknown; }))
      return {};
    int64_t start = 0;
    auto productOf = [&](ArrayRef<Val> some) {
      Val x = concat(some, -1);
      int64_t width = x.shape().back();
      return dense(x, sliceAxis(weights, 1, std::exchange(start, start + width), width),
                   needsState(some[0]) ? Val() : bias);
    };
    Val first = productOf(front);
    return first + productOf(back);
  }

  /// (x + h) + b = (x + b) + h
  Val regroupSum(BinaryOp op) const {
    Val inner = op.getLhs(), b = op.getRhs();
    if (needsState(b))
      std::swap(inner, b);
    BinaryOp sum = definedBy(inner, Binary::Add);
    if (op.getFunction() != Binary::Add || needsState(b) || !sum || !sum->hasOneUse())
      return {};
    Val x = sum.getLhs(), h = sum.getRhs();
    if (needsState(x))
      std::swap(x, h);
    return isEarly(x) && needsState(h) && canKeep(op.getResult()) ? (x + b) + h : Val();
  }

  void findEarlyOps() {
    for (mlir::Operation &op : llvm::make_early_inc_range(counted.body().without_terminator())) {
      mlir::Operation *previous = op.getPrevNode();
      Emitter before(&op);
      Val other = llvm::TypeSwitch<mlir::Operation *, Val>(&op)
                      .Case([&](DenseOp own) { return splitProduct(own); })
                      .Case([&](BinaryOp own) { return regroupSum(own); })
                      .Default(Val());
      if (other)
        op.getResult(0).replaceAllUsesWith(other);
      SmallVector<mlir::Operation *> ops;
      for (mlir::Operation *at = &op; at != previous; at = at->getPrevNode())
        ops.push_back(at);
      for (mlir::Operation *at : llvm::reverse(ops))
        classify(at);
      for (CountedLoop::Stack &stack : counted.stacks)
        stack.row = other && stack.row == op.getResult(0) ? other : stack.row;
    }
  }

  void classify(mlir::Operation *op) {
    if (isa<ConstantOp>(op))
      op->moveBefore(counted.loop);
    else if (counted.reads.contains(op) ||
             (llvm::any_of(op->getOperands(), [&](Val x) { return isEarly(x); }) &&
              llvm::none_of(op->getOperands(), [&](Val x) { return needsState(x); }) &&
              canMoveOut(op)))
      early.insert(op->getResult(0));
  }

  /// Cutting a row up in the loop is cheaper than fetching each piece.
  bool isReadInLoop(Val x) const {
    mlir::Operation *op = x.getDefiningOp();
    return isEarly(x) && (counted.reads.contains(op) || !isa<SliceOp>(op));
  }

  void emitForAllSteps(mlir::Operation *op) {
    Vals operands(op->getOperands());
    for (Val &x : operands)
      x = counted.isOuter(x) ? x : sequences.at(x);
    Val result = op->getResult(0), all = batched(op, operands, shapeFor(result));
    sequences[result] = all;
  }

  void emitEarlyOps() {
    for (Val x : early)
      if (counted.reads.contains(x.getDefiningOp()))
        sequences[x] = counted.sequenceOf(x.getDefiningOp());
      else
        emitForAllSteps(x.getDefiningOp());
  }

  /// Goes back from a stack's row along ops that serve nothing else, to the last product.
  Output outputOf(const CountedLoop::Stack &stack) const {
    Output output{stack.row};
    SmallVector<mlir::Operation *> chain;
    for (Val x = stack.row; needsState(x) && x.hasOneUse() && x.getDefiningOp();) {
      mlir::Operation *op = x.getDefiningOp();
      Vals open(op->getOperands());
      llvm::erase_if(open, [&](Val operand) { return !needsState(operand); });
      if (open.size() != 1 || !canMoveOut(op) || !canKeep(open[0]))
        break;
      chain.push_back(op);
      x = open[0];
      // Each step copies the whole stack, so it must not get much larger.
      if (op->hasTrait<SumsProducts>() && leastElements(x) <= 4 * leastElements(stack.row))
        output = {x, llvm::to_vector(llvm::reverse(chain))};
    }
    return output;
  }

  CountedLoop &counted;
  /// The values that depend on the sequences but not on the state.
  llvm::SetVector<mlir::Value> early;
  llvm::DenseMap<mlir::Value, Val> sequences;
};

/// A stack of which only the last row is read need not be filled.
void keepOnlyLastRow(CountedLoop &counted, const CountedLoop::Stack &stack) {
  auto [whole, axis, first, backwards] = stack.rows;
  if (!counted.count.isStatic())
    return;
  int64_t last = backwards ? first : first + counted.count.value() - 1;
  Val result = counted.loop.getResult(stack.slot);
  for (mlir::OpOperand &use : result.getUses()) {
    auto cut = dyn_cast<SliceOp>(use.getOwner());
    if (!cut || use.getOperandNumber() != 0 || Val(cut.getResult()).dim(axis) != 1 ||
        Val(cut.getStarts()).spec().elements()[axis] != last)
      return;
  }
  Val row = sliceAxis(whole, axis, last, 1);
  counted.loop->setOperand(stack.slot, row);
  mlir::OpOperand &next = counted.body().back().getOpOperand(stack.slot);
  mlir::Operation *write = next.get().getDefiningOp();
  next.set(stack.row);
  write->erase();
  for (mlir::Region &region : counted.loop->getRegions())
    region.getArgument(stack.slot).setType(row.getType());
  result.setType(row.getType());
  for (mlir::Operation *user : result.getUsers()) {
    Emitter before(user);
    auto cut = llvm::cast<SliceOp>(user);
    cut.getStartsMutable().set(Sizes(Val(cut.getStarts())).with(axis, 0).vector());
  }
}

} // namespace

bool batchLoopSteps(mlir::Operation *root) {
  auto shorten = [](CountedLoop &counted) -> Replacement {
    for (const CountedLoop::Stack &stack : counted.stacks)
      keepOnlyLastRow(counted, stack);
    return {};
  };
  replaceCountedLoops(root, shorten);
  return replaceCountedLoops(root, [](CountedLoop &counted) -> Replacement {
    if (counted.reads.empty() && counted.stacks.empty())
      return {};
    return StepBatcher(counted).run();
  });
}

} // namespace lathe
